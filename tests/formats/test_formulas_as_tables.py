"""Other programs' formats have no formulas, and get their tables."""

import numpy as np
import pytest
from helpers import WRITTEN, assert_same_tables, example
from helpers.peers import peer

import pgmcount
from pgmcount import PgmcountError, PgmcountWarning


@pytest.fixture
def net():
    return pgmcount.sample(example("substitution"), 0, seed=0).network


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITTEN if suffix != "yaml"])
def test_formulas_become_tables_with_a_note(net, suffix, tmp_path):
    with pytest.warns(PgmcountWarning) as notes:
        pgmcount.save(net, tmp_path / f"tree.{suffix}")
    said = "\n".join(str(note.message) for note in notes)
    assert "species[s] (formula)" in said
    assert "does not keep: named parameters" in said
    assert_same_tables(pgmcount.load(tmp_path / f"tree.{suffix}"), net)


def test_pgmpy_gets_the_published_table(net):
    peer("pgmpy")
    with pytest.warns(PgmcountWarning):
        table = pgmcount.to_pgmpy(net).get_cpds("species[2]").get_values().T
    kept = np.exp(-net.array("length")[1])
    np.testing.assert_allclose(table, kept * np.eye(4) + (1 - kept) * net.array("frequency"))


def test_arrays_without_values_give_no_tables(tmp_path):
    with pytest.raises(PgmcountError, match="no values"):
        pgmcount.save(example("substitution"), tmp_path / "tree.bif")
