"""The guide's examples, the example project and the wheel, as a user meets them."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from harness import ROOT, git


def test_every_example_of_the_guide_runs(project):
    guide = (ROOT / "docs" / "writing-claims.md").read_text()
    before, _, rest = guide.partition("## On the work that you already have")
    # The claims of that section need files of their own, and are run in examples/.
    guide = before + rest.partition("\n## ")[2]
    blocks = re.findall(r"```python\n(.*?)```", guide, re.S)
    project.write("\n\n".join(blocks), "test_models.py", prelude="")
    run = project.run()
    assert run.code == 0
    assert len(run.claims) == "".join(blocks).count("def test_") > 5
    assert set(run.verdicts.values()) == {"supported", "refuted", "measured"}


def test_the_wrong_programs_get_the_messages_shown_and_the_right_ones_verify(project):
    page = (ROOT / "docs" / "trials.md").read_text().partition("## The repeat")[0]
    project.write("\n\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), prelude="")
    wrong = project.run("-k", "wrong").claims.values()
    shown = [" ".join(text.split()) for text in re.findall(r"```text\n(.*?)```", page, re.S)]
    assert all(text in claim["message"] for text, claim in zip(shown, wrong, strict=True))
    right = project.run("-k", "right", "-o", "claims_verify=strict")
    assert (right.code, list(right.verdicts.values())) == (0, ["supported"] * 2)


@pytest.mark.parametrize("example", ["baseline", "script", "table", "results_table"])
def test_an_example_project_needs_no_torch(project, example):
    shutil.copytree(ROOT / "examples" / example, project.path, dirs_exist_ok=True)
    project.write("import sys\ndef pytest_unconfigure():\n    assert 'torch' not in sys.modules",
                  "conftest.py", prelude="")  # fmt: skip
    run = project.run()
    assert (run.code, set(run.verdicts.values())) == (0, {"supported"})


def test_the_example_gate(project):
    shutil.copytree(ROOT / "examples" / "gate", project.path, dirs_exist_ok=True)
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.path, *words)
    assert project.run().code == 0
    model = project.path / "model.py"
    model.write_text(model.read_text().replace("NEIGHBOURS = 25", "NEIGHBOURS = 1"))
    assert project.run().verdicts == {"no_worse_than_main": "refuted"}


def test_the_reference_lists_every_option_and_field():
    from pytest_claims import record, settings

    reference = (ROOT / "docs" / "reference.md").read_text()
    structs = [record.Run, record.ClaimEntry, record.Check, record.Trials, record.Environment]
    structs += [record.Rows, record.Condition, record.Selection, record.TableEntry, record.Cell]
    names = {field for struct in structs for field in struct.__struct_fields__}
    names |= {f"claims_{name}" for name in settings.KINDS}
    assert not {name for name in names if f"`{name}`" not in reference}


@pytest.fixture
def wheel(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    (built,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(built) as archive:
        archive.extractall(tmp_path / "site-packages")
    return tmp_path / "site-packages"


def test_the_wheel_carries_the_claims(project, wheel, monkeypatch):
    pytest.importorskip("torch")
    assert (wheel / "pytest_claims" / "py.typed").exists()
    monkeypatch.setenv("PYTHONPATH", str(wheel))
    selection = ("-k", "accuracy_misleads or harder", "--strict-markers")
    run = project.run("--pyargs", "trainlab_claims", *selection, fresh=True)
    claim = run.claims["accuracy_misleads"]
    assert (len(run.claims), claim["verdict"]) == (1, "supported")
    assert claim["key"] == "test_metrics::test_accuracy_misleads"
    assert "Left out 2 claims: marked slow." in run.text
    assert project.paste(claim["command"]).evidence == run.evidence
