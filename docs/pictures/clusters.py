"""Draws clusters.png, by the two commands that end sticks.md."""

import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
network = [HERE / "../../examples/dirichlet-process.yaml", "--set", "alpha=1"]
command = [sys.executable, "-m", "pgmcount"]
with tempfile.TemporaryDirectory() as folder:
    rows = Path(folder) / "rows.csv"
    subprocess.run([*command, "sample", *network, "-n", "500", "--seed", "5", "-o", rows], check=True)
    subprocess.run([*command, "fit", *network, rows, "--plot", HERE / "clusters.png"], check=True)
