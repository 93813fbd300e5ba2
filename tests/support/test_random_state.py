"""The library draws nothing from the caller's `random`."""

import subprocess
import sys

from helpers import ROOT

# It runs in a process of its own, since some libraries draw when they are first imported.
PROGRAM = """
import random
state = random.getstate()
import pgmcount
str(pgmcount.analyse(pgmcount.load("examples/chain.yaml")))
net = pgmcount.load("examples/diagnosis.yaml")
str(pgmcount.fit(net, pgmcount.sample(net, 50, seed=1)))
str(pgmcount.effective_dimension(net))
assert random.getstate() == state
"""


def test_the_global_random_state_is_left_alone():
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT, check=True)
