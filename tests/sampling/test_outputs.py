import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import distributed
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from helpers import ROOT, example, process

import pgmcount
from pgmcount.sampling import api, parts

NET = ROOT / "examples/diagnosis.yaml"


def started(*args, **options):
    return subprocess.Popen([sys.executable, "-m", "pgmcount", *map(str, args)], stderr=subprocess.PIPE, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "npz"])
@pytest.mark.parametrize("n", [0, 2500])
def test_every_file_holds_the_same_rows(run, tmp_path, monkeypatch, suffix, n):
    monkeypatch.setattr(api, "_BLOCK_ROWS", 2048)
    path, out = tmp_path / "net.yaml", tmp_path / f"rows.{suffix}"
    path.write_text("nodes: {z: {states: [p, q]}, y: {family: gaussian, parents: z, dimensions: 2}, w: {states: 300}}")
    assert run("sample", path, "-n", n, "--draws", 2, "--seed", 4, "-o", out).returncode == 0
    rows = pgmcount.sample(pgmcount.load(path), n, 4, draws=2)
    named = suffix != "npz"
    if "csv" in suffix:
        found = pd.read_csv(out, converters={"y.2": float})
    else:
        found = pd.read_parquet(out) if named else np.load(out)
    assert list(found) == [".draw", "z", "y.1", "y.2", "w"]
    assert list(found["z"]) == list(np.array(["p", "q"])[rows["z"]] if named else rows["z"])
    assert [int(state) for state in found["w"]] == rows["w"].tolist()
    assert list(found["y.2"]) == rows["y"][:, 1].tolist()
    assert list(found[".draw"]) == [0] * n + [1] * n


def test_frames_have_named_states_and_the_seed(run, tmp_path):
    net = example("diagnosis")
    rows = pgmcount.sample(net, 50, 9)
    assert tuple(rows.to_pandas()["Fever"].cat.categories) == net.states("Fever")
    assert rows.to_arrow()["Fever"].to_pylist() == [net.states("Fever")[k] for k in rows["Fever"]]
    run("sample", NET, "-n", 50, "--seed", 9, "-o", tmp_path / "a.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "a.parquet")
    assert table.schema.metadata[b"pgmcount.seed"] == b"9"
    assert pyarrow.types.is_dictionary(table["Fever"].type)


def test_threads_change_no_row():
    one, three = (pgmcount.sample(example("diagnosis"), 100_003, 1, threads=threads) for threads in (1, 3))
    assert all(np.array_equal(one[name], three[name]) for name in one)


def test_a_closed_pipe_ends_quietly():
    with started("sample", NET, "-n", "1e10", "--seed", 0, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.stderr.read(), child.wait(60)) == (b"", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_nothing(tmp_path, number):
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  A background job starts deaf to it.
    with started("sample", NET, "-n", "1e10", "--seed", 0, "-o", tmp_path / "a.csv.gz", preexec_fn=heed) as child:
        wait_for(lambda: any(path.stat().st_size > 1000 for path in tmp_path.iterdir()))
        child.send_signal(number)
        assert b"Traceback" not in child.stderr.read()
    assert (child.returncode, os.listdir(tmp_path)) == (128 + number, [])


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.npz"])
def test_a_full_disk_keeps_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 17, 1 << 17))  # noqa: E731
    done = process("sample", NET, "-n", "2e6", "--seed", 0, "-o", tmp_path / name, preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n")) == (2, 2), done.stderr
    assert "cannot write" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def assert_holds_the_rows(folder, n, seed):
    expected = pgmcount.sample(example("diagnosis"), n, seed).to_pandas()
    assert pd.read_parquet(folder).equals(expected)


def test_a_cluster_outlives_a_worker_and_resumes(run, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 50_000)
    folder = tmp_path / "rows"
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        command = "sample", NET, "-n", "1e6", "--scheduler", cluster.scheduler_address, "-o", folder

        def stop_a_worker():
            wait_for(lambda: len(list(folder.glob("part-*"))) > 5)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            return len(list(folder.glob("part-*")))

        with ThreadPoolExecutor() as pool:
            stopped_at = pool.submit(stop_a_worker)
            assert run(*command, "--seed", 3).returncode == 0
        assert stopped_at.result() < len(list(folder.glob("part-*")))
        assert_holds_the_rows(folder, 10**6, 3)

        (folder / "part-00007.parquet").unlink()
        kept = (folder / "part-00008.parquet").stat().st_mtime_ns
        assert "there already" in run(*command).stderr
        assert (folder / "part-00008.parquet").stat().st_mtime_ns == kept
        assert_holds_the_rows(folder, 10**6, 3)

        assert "another seed" in run(*command, "--seed", 4).stderr
        assert "another network" in run(*command, "--prior", "dirichlet: 2").stderr


def test_workers_start_a_local_cluster(tmp_path):
    done = process("sample", NET, "-n", 1000, "--seed", 3, "--workers", 1, "-o", tmp_path / "rows")
    assert (done.returncode, done.stderr) == (0, "")
    assert_holds_the_rows(tmp_path / "rows", 1000, 3)
