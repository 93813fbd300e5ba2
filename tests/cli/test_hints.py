"""The help and the hints lead a newcomer to the right next step."""

import subprocess
import sys


def test_the_list_of_commands_has_whole_sentences(run):
    commands = run("--help").stdout.split("Commands:")[1]
    assert "..." not in commands
    assert "say whether the data were enough." in " ".join(commands.split())


def test_an_array_in_the_place_of_a_node_is_called_an_array(run):
    done = run("sample", "examples/chain.yaml", "-n", 1, "--do", "x=0")
    assert done.returncode == 2
    assert "It is an array" in done.stderr and "'x[1]'" in done.stderr


def test_an_intervention_is_not_offered_as_the_same_as_evidence(run, tmp_path):
    (tmp_path / "loss.yaml").write_text("nodes: {Loss: {family: gaussian}}")
    done = run("sample", tmp_path / "loss.yaml", "-n", 1, "--given", "Loss=3")
    assert done.returncode == 2
    assert "`predict`" in done.stderr


def test_a_file_that_ends_early_is_not_taken_for_an_abort(tmp_path):
    program = (
        "import pickle; from pgmcount import cli; from pgmcount.report.diagrams import drawing;"
        "drawing.to_dot = lambda scene: pickle.loads(b''); cli.main()"
    )
    (tmp_path / "a.yaml").write_text("nodes: {a: {states: 2}}")
    done = subprocess.run([sys.executable, "-c", program, "draw", tmp_path / "a.yaml"], capture_output=True, text=True)
    assert done.returncode == 70
    assert "ended too early" in done.stderr
