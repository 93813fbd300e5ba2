"""Rows as people save them."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import example, network

import pgmcount
from pgmcount import PgmcountError, fit, sample


def frame(**columns):
    return pd.DataFrame(columns)


def fit_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    net = network(Code={"states": ["01", "1", "NA", "é"]}, Size={"family": "gaussian"})
    return fit(net, tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Code,Size\n01,1.5\nNA,2.5\né,2\n1,\n", "utf-8"),
        ("Size and code\r\n\r\nid;size;CODE;\r\n1;1,5;01;\r\n;;;\r\n2;2,5;na;\r\n3;2;É;\r\n4;NA;1;\r\n", "utf-8-sig"),
        ('Code\tSize\r"01"\t1.5\rNA \t2.5\rCode\tSize\ré\t2\r1\r', "utf-16"),
        ('sep=,\nCode, Size\n01, "1,5"\nNA, "2,5"\né, 2\n?, 7', "latin-1"),
    ],
)
def test_data_as_people_save_them(tmp_path, text, encoding):
    fitted = fit_text(tmp_path, text, encoding)
    assert (fitted.rows, fitted.incomplete_rows, fitted.network.values("Size")["means"][0]) == (3, 1, 2)
    assert np.allclose(fitted.network.table("Code"), [1 / 3, 0, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('Code,Size,Note\n\n01,1,"two\nlines"\nNAA,2,\n1,3,', 5, "Did you mean 'NA'"),
        ("Code,Size\n01,1,5", 2, "3 cells"),
        ("Code;Size\n01;1,5\n01;1.500", 3, "decimal point"),
        ('Code,Size\n01,"1,500"\n01,7', None, "fifteen hundred"),
        ("Code,Size\n01,1.5\n01,1e999", 3, "no number"),
        ("Code,Sise\n01,1", 1, "Did you mean 'Sise'"),
        ("Code,Size,Size\n01,1,2", 1, "two columns"),
        ('Code,Size,Note\n01,1,"open\n01,2,', 2, "quote"),
    ],
)
def test_faulty_data_have_their_line(tmp_path, text, line, words):
    with pytest.raises(PgmcountError, match=words) as caught:
        fit_text(tmp_path, text)
    assert caught.value.line == line


def test_every_kind_of_data_gives_the_same_fit(run, tmp_path):
    path, net = "examples/ordinal-regression.yaml", example("ordinal-regression")
    rows, fitted = sample(net, 300, seed=1), []
    for name in ("a.csv.gz", "a.parquet"):
        run("sample", path, "-n", 300, "--seed", 1, "-o", tmp_path / name)
        done = run("fit", path, tmp_path / name, "--format", "json", "-o", tmp_path / "fitted.yaml")
        fitted.append(json.loads(done.stdout)["log_likelihood"])
    fitted += [
        fit(pgmcount.load(tmp_path / "fitted.yaml"), data).log_likelihood
        for data in (rows.to_pandas(), rows.to_arrow())
    ]
    assert np.allclose(fitted, fit(net, rows).log_likelihood)


def test_numpys_text_files_and_their_like(tmp_path):
    net, path = network(A={"states": 2}, B={"states": [1, 1000]}), tmp_path / "a.txt"
    for separator in " ,":
        np.savetxt(path, [[0, 1000, 1]], delimiter=separator, header=separator.join("ABC"))
        assert [fit(net, path).network.table(name).tolist() for name in "AB"] == [[1, 0], [0, 1]]
    for text, words in (("A B C\n0 1 0\n  1 1\n", "2 cells"), ('A,B\n0,"1,000"', "no state")):
        path.write_text(text)
        with pytest.raises(PgmcountError, match=words):
            fit(net, path)


def test_every_part_below_a_folder_is_read(tmp_path):
    frame(A=[True, False, True], group=[1, 2, 2]).to_parquet(tmp_path / "all", partition_cols=["group"])
    assert np.allclose(fit(network(A={"states": 2}), tmp_path / "all").network.table("A"), [1 / 3, 2 / 3])
    with pytest.raises(PgmcountError, match="cells of A"):
        fit(network(A={"states": 2}), frame(A=[[0], [1]]))
