"""A run that is cut off leaves no damage."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from helpers import ROOT, process, wait_for

NET = ROOT / "examples/diagnosis.yaml"


def started(*args, **options):
    return subprocess.Popen([sys.executable, "-m", "pgmcount", *map(str, args)], stderr=subprocess.PIPE, **options)


def test_a_closed_pipe_ends_quietly():
    with started("sample", NET, "-n", "1e10", "--seed", 0, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.stderr.read(), child.wait(60)) == (b"", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_nothing(tmp_path, number):
    def heed():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job starts deaf to it

    with started("sample", NET, "-n", "1e10", "--seed", 0, "-o", tmp_path / "a.csv.gz", preexec_fn=heed) as child:
        wait_for(lambda: any(path.stat().st_size > 1000 for path in tmp_path.iterdir()))
        child.send_signal(number)
        assert b"Traceback" not in child.stderr.read()
    assert (child.returncode, os.listdir(tmp_path)) == (128 + number, [])


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.npz"])
def test_a_full_disk_keeps_the_old_file(tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 17, 1 << 17))

    (tmp_path / name).write_text("old")
    done = process("sample", NET, "-n", "2e6", "--seed", 0, "-o", tmp_path / name, preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n")) == (2, 2), done.stderr
    assert "cannot write" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
