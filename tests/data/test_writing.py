"""Sampled rows in each kind of file and frame."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from helpers import ROOT, example

import pgmcount
from pgmcount.sampling import sample as sampling

NET = ROOT / "examples/diagnosis.yaml"


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "npz"])
@pytest.mark.parametrize("n", [0, 2500])
def test_every_file_holds_the_same_rows(run, tmp_path, monkeypatch, suffix, n):
    monkeypatch.setattr(sampling, "_BLOCK_ROWS", 2048)
    path, out = tmp_path / "net.yaml", tmp_path / f"rows.{suffix}"
    path.write_text("nodes: {z: {states: [p, q]}, y: {family: gaussian, parents: z, dimensions: 2}, w: {states: 300}}")
    assert run("sample", path, "-n", n, "--draws", 2, "--seed", 4, "-o", out).returncode == 0
    rows = pgmcount.sample(pgmcount.load(path), n, 4, draws=2)
    named = suffix != "npz"
    if "csv" in suffix:
        written = pd.read_csv(out, converters={"y.2": float})
    else:
        written = pd.read_parquet(out) if named else np.load(out)
    assert list(written) == [".draw", "z", "y.1", "y.2", "w"]
    assert list(written["z"]) == list(np.array(["p", "q"])[rows["z"]] if named else rows["z"])
    assert [int(state) for state in written["w"]] == rows["w"].tolist()
    assert list(written["y.2"]) == rows["y"][:, 1].tolist()
    assert list(written[".draw"]) == [0] * n + [1] * n


def test_frames_have_named_states_and_the_seed(run, tmp_path):
    net = example("diagnosis")
    rows = pgmcount.sample(net, 50, 9)
    assert tuple(rows.to_pandas()["Fever"].cat.categories) == net.states("Fever")
    assert rows.to_arrow()["Fever"].to_pylist() == [net.states("Fever")[k] for k in rows["Fever"]]
    run("sample", NET, "-n", 50, "--seed", 9, "-o", tmp_path / "a.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "a.parquet")
    assert table.schema.metadata[b"pgmcount.seed"] == b"9"
    assert pyarrow.types.is_dictionary(table["Fever"].type)


@pytest.mark.parametrize("rows", [1, 70, 3000])
def test_the_columns_of_plates_are_written_like_any_others(rows, run, tmp_path):
    nodes = {
        "first": {"states": ["a,b", "c"]},
        "x[i]": {"for": "i = 1..101", "states": ["lo", "mid", "hi"], "parents": "x[i-1]", "share": True},
        "g[i]": {"for": "i = 1..35", "family": "gaussian", "parents": "x[i]", "share": True},
        "y[i]": {"for": "i = 1..40", "states": "5..6", "parents": "x[i]", "share": True},
    }
    net = pgmcount.from_dict({"nodes": nodes})
    pgmcount.save(net, tmp_path / "net.yaml")
    header, *lines = csv.reader(io.StringIO(run("sample", tmp_path / "net.yaml", "-n", rows, "--seed", 3).stdout))
    expected = pgmcount.sample(net, rows, 3)
    assert header == list(expected)
    for name, cells in zip(header, zip(*lines, strict=True), strict=True):
        if states := net.states(name):
            assert list(cells) == [states[position] for position in expected[name]]
        else:
            assert list(map(float, cells)) == expected[name][:, 0].tolist()
