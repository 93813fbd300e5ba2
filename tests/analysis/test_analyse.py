"""The figures that an analysis gives beside the count."""

from helpers import network, plate

from pgmcount import analyse


def test_baselines_ignore_fixed_and_keep_sharing():
    report = analyse(network({"M": 4}, **{"x[i]": plate(3, "x[i-1]", share=True, fixed=True)}))
    assert (report.parameters.value, report.baselines.shared.value, report.baselines.tables.value) == (0, 8, 20)
