"""Networks from networkx graphs."""

import networkx
import pytest
from helpers import example

import pgmcount
from pgmcount import PgmcountError


def test_networkx():
    net = example("diagnosis")
    tables = pgmcount.analyse(pgmcount.from_networkx(net.graph())).baselines.tables
    assert tables.value == pgmcount.analyse(net).baselines.tables.value
    grid = networkx.DiGraph([((0, 0), (0, 1)), ("w[g]", (0, 1))])
    assert pgmcount.from_networkx(grid, states=3).parents("(0, 1)") == ("(0, 0)", "w[g]")
    with pytest.raises(PgmcountError, match="cycle"):
        pgmcount.from_networkx(networkx.DiGraph([(1, 2), (2, 1)]), states=2)
