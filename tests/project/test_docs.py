"""The guide's examples, the example project and the wheel, as a user meets them."""

import re
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import pytest

from harness import ROOT, git

GUIDE = (ROOT / "docs/writing-claims.md").read_text(encoding="utf-8")
# Not importorskip: pytester forgets what a test imports, and torch can be imported only once.
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
ADDING = "## Adding a claim to the lesson"


def blocks_of(text):
    """Each code block's language, the file that it belongs in if it names one, and its text."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.S | re.M)


def follow(project, text):
    """Save the blocks as a reader would. Gives the outputs and the commands among them."""
    shown = {"text": [], "sh": []}
    project.pytester.makeini("[pytest]")  # a reader has the defaults
    for language, name, content in blocks_of(text):
        if language in shown:
            shown[language].append(content)
        else:
            default = {"python": "test_models.py", "csv": "results.csv"}.get(language)
            with (project.path / (name or default)).open("a", encoding="utf-8") as file:
                file.write(f"{content}\n")
    return [" ".join(each.split()) for each in shown["text"]], "".join(shown["sh"]).splitlines()


def test_every_block_of_the_guide_runs(project):
    outputs, (install,) = follow(project, GUIDE.partition(ADDING)[0])
    offline = ["--dry-run", "--no-index", "--no-build-isolation", "--no-deps"]
    subprocess.run([sys.executable, "-m", *install.split(), *offline], cwd=ROOT, check=True)
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.path, *words)
    run = project.run("-v")
    assert (run.code, len(run.claims)) == (0, GUIDE.partition(ADDING)[0].count("def test_"))
    assert set(run.verdicts.values()) == {"supported", "refuted", "measured"}
    assert [text for text in outputs if text not in run.text] == []
    assert project.paste("test_models").output.startswith("Supported: scaled")


@needs_torch
def test_adding_a_claim_to_the_lesson(project):
    shutil.copytree(ROOT / "claims", project.path / "claims")
    (output,), (command,) = follow(project, GUIDE.partition(ADDING)[2])
    project.write("The right initialisation keeps it all in order.", "lesson.txt", prelude="")
    run = project.run(*command.split()[1:])
    assert (run.code, output in run.text) == (0, True)
    assert '<mark class="supported' in (project.path / "claims-report/source.html").read_text()


@needs_torch
@pytest.mark.forks
def test_every_block_of_the_readme_runs(project):
    (output,), commands = follow(project, (ROOT / "README.md").read_text(encoding="utf-8"))
    # Another CPU may round its way to other digits.
    assert re.search(re.sub(r"\d+", r"\\d+", re.escape(output)), project.run().text)
    # These tests are one of the two commands, so they can't run them. CI does.
    in_ci = (ROOT / ".ci/run").read_text().splitlines()
    assert [line.partition("#")[0].strip() in in_ci for line in commands] == [True, True]


def test_the_examples_of_recorded_runs(project):
    follow(project, (ROOT / "docs/recorded.md").read_text(encoding="utf-8"))
    names = ["ours_is_better", "our_forecast_is_better"]
    names += ["the_kept_model_is_accurate", "the_new_command_is_quicker"]
    assert project.run().verdicts == dict.fromkeys(names, "supported")


def test_links_between_the_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.forks
def test_the_wrong_programs_get_the_messages_shown_and_the_right_ones_verify(project):
    page = (ROOT / "docs" / "trials.md").read_text().partition("## The repeat")[0]
    project.write("\n\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), prelude="")
    wrong = project.run("-k", "wrong").claims.values()
    shown = [" ".join(text.split()) for text in re.findall(r"```text\n(.*?)```", page, re.S)]
    assert all(text in claim["message"] for text, claim in zip(shown, wrong, strict=True))
    right = project.run("-k", "right")
    assert (right.code, list(right.verdicts.values())) == (0, ["supported"])


def test_the_page_on_tuning(project):
    outputs, _ = follow(project, (ROOT / "docs/tuning.md").read_text(encoding="utf-8"))
    run = project.run("-v")
    assert [text for text in outputs if text not in run.text] == []
    assert run.verdicts["wrong_nan_has_no_value"] == "error"
    assert list(run.verdicts.values()).count("supported") == len(run.claims) - 1 == 4


def test_the_page_on_curves(project):
    outputs, _ = follow(project, (ROOT / "docs/curves.md").read_text(encoding="utf-8"))
    run = project.run("-v")
    assert [text for text in outputs if text not in run.text] == []
    assert list(run.verdicts.values()) == ["supported", "measured", "measured"]
    assert (project.path / "claims-report/training.pdf").exists()


def test_the_page_on_observations(project):
    outputs, _ = follow(project, (ROOT / "docs/observations.md").read_text(encoding="utf-8"))
    run = project.run()
    assert [text for text in outputs if text not in run.text] == []
    failed = {name for name, claim in run.claims.items() if claim["outcome"] != "passed"}
    assert failed == {name for name in run.claims if "wrong" in name} - {"wrong_resampled"}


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


def test_the_reference_lists_every_option_and_field():
    from pytest_claims import record, settings

    reference = (ROOT / "docs" / "reference.md").read_text()
    structs = [record.RunEntry, record.ClaimEntry, record.Check, record.TrialCounts]
    structs += [record.Environment, record.CountedRows, record.ConditionEntry, record.Selection]
    structs += [record.TableEntry, record.Cell, record.Ranking]
    structs += [record.RowSource, record.Citation, record.ChoiceEntry, record.CandidateEntry]
    names = {field for struct in structs for field in struct.__struct_fields__}
    names |= {f"claims_{name}" for name in settings.SETTING_TYPES}
    assert not {name for name in names if f"`{name}`" not in reference}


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
