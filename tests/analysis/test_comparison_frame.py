"""The names in a comparison, and its DataFrame."""

import pytest
from helpers import example

from pgmcount import compare, sample


def names_of(nets):
    return [compared.name.removeprefix(nets[0].name) for compared in compare(nets).networks]


def test_namesakes_go_by_their_reductions_then_their_sizes_then_a_number():
    full = example("full-joint").bind(K=3, M=10)
    reduced = [full, full.localise(1), full.localise(1).share().bind(M=4), full.parameterise("sigmoid")]
    assert names_of(reduced) == ["", " (localised to 1)", " (localised to 1, shared)", " (tables as sigmoid)"]
    assert names_of([full, full.bind(K=2)]) == [" (K = 3)", " (K = 2)"]
    assert names_of([full, full]) == [" (1)", " (2)"]


def test_counts_stay_exact_in_a_frame():
    pytest.importorskip("pandas")
    full = example("full-joint").bind(K=3, M=10)
    frame = compare({"full": full, "chain": full.localise(1)}, over={"M": [2, 50]}).to_pandas()
    counts = frame.pivot(index="M", columns="network", values="parameters")
    assert list(counts["full"]) == [3**2 - 1, 3**50 - 1]
    assert list(counts["chain"]) == [2 + 6, 2 + 6 * 49]

    frame = compare({"set": full.bind(M=39), "unset": full.bind(M=None)}).to_pandas()
    assert int(frame["parameters"][0]) == 3**39 - 1  # more digits than a float has
    assert list(frame["parameters"].isna()) == [False, True]
    assert frame["formula"][1] == "K**M - 1"


def test_a_frame_of_scores_marks_the_best():
    pytest.importorskip("pandas")
    net = example("diagnosis")
    frame = compare({"none": net.localise(0), "true": net}, data=sample(net, 500, 1)).to_pandas()
    assert list(frame["network"][frame["best"]]) == ["true"]
    assert frame["bic"].idxmin() == 1
