import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT
from helpers.peers import peer
from hypothesis import HealthCheck, settings

# The tests start many processes, which would otherwise each compile their imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# The same examples on every run. HYPOTHESIS_PROFILE=thorough searches for new ones.
untimed = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=40, **untimed)
settings.register_profile("thorough", max_examples=int(os.environ.get("EXAMPLES", "1000")), **untimed)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def classic():
    """The path of a classic network, from the copies that ship with pgmpy."""
    folder = Path(peer("pgmpy").__file__).parent
    return lambda name: next(folder.rglob(f"{name}.bif.gz"))


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command in this process, from the project's folder."""
    from pgmcount.cli import main

    def run(*args, columns=80, folder=ROOT):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.setenv("PGMCOUNT_DEBUG", "1")
        monkeypatch.delenv("FORCE_COLOR", raising=False)
        monkeypatch.setattr(sys, "argv", ["pgmcount", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(args, stop.value.code or 0, *capsys.readouterr())

    return run
