"""--claims-replay, and the commands that a red claim prints."""

import re
import sys
from types import SimpleNamespace

import pytest

from harness import HOLDS
from pytest_claims.plugin import options

AWKWARD = """
def fails(*, seed):
    log_call(seed)
    local_variable = 1000 + seed
    assert seed != 3
    return seed

@pytest.mark.parametrize("name", ["a b'c $(touch hacked) `touch hacked`; *"])
def test_error(claim, name):
    claim.greater(trial(fails), 0)
"""


def test_replay_prints_each_value_and_leaves_the_reports_alone(project):
    project.write("""
        def double(*, seed):
            log_call(seed, "PYTEST_XDIST_WORKER" in os.environ)
            return {"twice": 2 * seed}

        def test_it(claim):
            claim.less(trial(double)["twice"], -100)
            claim.usually(trial(double)["twice"] > 80, share=0.5)
    """)
    before = project.run().record
    (project.path / "calls.log").unlink()
    run = project.run("--claims-replay=41", "-n", "2", "--claims-reuse", agree=False)
    assert project.calls() == ["41 False"]
    assert "double() = {'twice': 82}" in run.text
    assert "less: double()['twice'] - -100 = 182.0" in run.text
    assert "usually: (double()['twice'] > 80) = 1.0" in run.text
    assert (run.code, run.record) == (0, before)
    assert "1 skipped" in run.text


def test_printed_commands_can_be_pasted(project):
    project.write(AWKWARD + HOLDS, "my claims/test_it.py")
    first = project.run()
    replay, repeat = (
        re.search(f"{w} it with: (.*)", first.output)[1] for w in ("Replay", "Repeat")
    )
    (project.path / "calls.log").unlink()
    assert project.paste(replay).code == 1
    assert project.calls() == ["3"]
    repeated = project.paste(repeat).evidence
    assert len(repeated) == 1
    assert repeated.items() <= first.evidence.items()
    assert not (project.path / "hacked").exists()


def test_the_repeat_command_carries_block_and_limits(project):
    project.write("def test_it(claim):\n    claim.greater(trial(normal, mean=0.1), 0)")
    first = project.run("--claims-seed=random", "--claims-max-seeds=9", "--claims-alpha=0.002")
    again = project.paste(first.claims["it"]["command"])
    assert again.record["run"]["id"] != first.record["run"]["id"]
    assert (
        again.claims["it"]["checks"][0]["interval"] == first.claims["it"]["checks"][0]["interval"]
    )


def test_pdb_stops_inside_the_experiment(project):
    project.write(AWKWARD)
    command = (sys.executable, "-m", "pytest", "--claims-replay=3", "--pdb")
    result = project.pytester.run(*command, stdin=b"p local_variable\ncontinue\n")
    assert "(Pdb) 1003" in str(result.stdout)


def test_on_windows_a_restart_for_the_hash_seed_is_waited_for(project, monkeypatch):
    project.write("def test_it():\n    assert os.environ['PYTHONHASHSEED'] != '7'")
    windows = SimpleNamespace(platform="win32", executable=sys.executable, exit=sys.exit)
    monkeypatch.setattr(options, "sys", windows)
    given = SimpleNamespace(claims_hash_seed="7", args=["-q"])
    with pytest.raises(SystemExit, match="1"):
        options.restart_for_hash_seed(
            SimpleNamespace(known_args_namespace=given, invocation_params=given)
        )
