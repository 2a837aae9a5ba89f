"""The example projects and the wheel, as a user meets them."""

import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import pytest

from harness import ROOT, git

# Not importorskip: pytester forgets what a test imports, and torch can be imported only once.
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")


@pytest.mark.parametrize(
    "example", ["baseline", "script", "table", "results_table", "test_set", "benchmark"]
)
def test_an_example_project_needs_no_torch(project, example):
    shutil.copytree(ROOT / "examples" / example, project.path, dirs_exist_ok=True)
    project.write("import sys\ndef pytest_unconfigure():\n    assert 'torch' not in sys.modules",
                  "conftest.py", prelude="")  # fmt: skip
    run = project.run()
    assert (run.code, set(run.verdicts.values())) == (0, {"supported"})


@needs_torch
def test_the_batched_example_gives_the_values_of_single_seeds(project):
    shutil.copytree(ROOT / "examples/batched", project.path, dirs_exist_ok=True)
    single = """
        from network import train_one
        def test_singly(claim):
            claim.measure(trial(train_one, rate=0.3), seeds=4)
    """
    project.write(single)
    run = project.run()
    assert (run.code, run.verdicts["a_larger_step_gets_further"]) == (0, "supported")
    batched = run.claims["a_larger_step_gets_further"]["checks"][1]["values"]
    # A batch sums in another order, which may tip one of the 500 test images.
    assert run.values("singly") == pytest.approx(batched[:4], abs=1.5 / 500)


def test_the_example_gate(project):
    shutil.copytree(ROOT / "examples" / "gate", project.path, dirs_exist_ok=True)
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.path, *words)
    assert project.run().code == 0
    model = project.path / "model.py"
    model.write_text(model.read_text().replace("NEIGHBOURS = 25", "NEIGHBOURS = 1"))
    assert project.run().verdicts == {"no_worse_than_main": "refuted"}


@pytest.fixture
def wheel(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    (built,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(built) as archive:
        archive.extractall(tmp_path / "site-packages")
    return tmp_path / "site-packages"


@needs_torch
def test_the_wheel_carries_the_claims(project, wheel, monkeypatch):
    assert (wheel / "pytest_claims" / "py.typed").exists()
    monkeypatch.setenv("PYTHONPATH", str(wheel))
    selection = ("-k", "accuracy_misleads or harder", "--strict-markers")
    run = project.run("--pyargs", "trainlab_claims", *selection, fresh=True)
    claim = run.claims["accuracy_misleads"]
    assert (len(run.claims), claim["verdict"]) == (1, "supported")
    assert claim["key"] == "test_metrics::test_accuracy_misleads"
    assert "Left out 2 claims: marked slow." in run.text
    assert claim["command"].startswith("pytest --pyargs trainlab_claims.test_metrics::test_acc")
