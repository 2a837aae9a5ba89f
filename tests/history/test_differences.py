"""All that differs between two nights is named, and "only the seeds" is said only if it is true."""

import json
import shutil

import pytest
from msgspec import defstruct
from msgspec.structs import asdict, replace

from harness import ROOT, git
from pytest_claims import record
from pytest_claims.history.fields import NOT_COMPARED, changed_fields
from pytest_claims.record.files import History, dumps, load, loads, read_history
from pytest_claims.reports import edits
from pytest_claims.reports.overview import HistoryOverview
from records import night

ONLY_THE_SEEDS = "nothing changed then but the seeds"
CLAIMS = """
    import os
    import random
    from pathlib import Path

    import numpy as np

    from pytest_claims import recorded, trial

    BONUS = 0.0

    def score(*, seed, level, table=None):
        shift = float(Path("shift.txt").read_text()) + float(os.environ.get("EXTRA", 0))
        return random.Random(f"{seed} {level}").gauss(level, 0.1) + BONUS + shift

    def test_it(claim):
        "Ours is ahead."
        ours = trial(score, level=9, table=np.zeros(3)).map(lambda value: value + 0.0)
        claim.greater(ours, {"base": trial(score, level=1)}, max_seeds=64)

    def test_rows(claim):
        claim.greater(recorded("runs.csv").where(model="ours")["acc"], 0.5)
"""
RUNS = "model,acc\nours,0.91\nours,0.93\nours,0.92\nours,0.94\n"


def last_causes(folder):
    """What the plots say changed before the last night, by the title of each check."""
    overview = HistoryOverview(read_history(folder / "history"))
    last = len(overview.timeline.dates) - 1
    return {
        overview.title(trend): overview.texts.date_with_causes(trend, last).partition("UTC ")[2]
        for trend in overview.trends
        if last in trend.states
    }


def test_real_edits_are_named_by_the_page_and_by_compare(project, command, monkeypatch):
    """The data files are not in git, and no edit is committed."""
    folder, source = project.path, CLAIMS
    project.write(source)
    (folder / "shift.txt").write_text("0")
    (folder / "runs.csv").write_text(RUNS)
    git(folder, "init")
    git(folder, "add", "*.py")
    git(folder, "commit", "-m", "First")
    blocks = iter(range(1, 99))

    def another_night(*options):
        project.run("--claims-history=history", f"--claims-seed={next(blocks)}", *options)
        compared = command("compare", folder / "history", folder / "claims-report/report.json")[1]
        return list(last_causes(folder).values()), compared

    def edit(old, new):
        nonlocal source
        source = source.replace(old, new)
        project.write(source)

    project.run("--claims-history=history")
    (folder / "runs.csv").write_text(f"{RUNS}other,0.5\n")  # rows that no check reads
    causes, compared = another_night("-n", "2")
    assert causes == [f"({ONLY_THE_SEEDS})", "(nothing changed then)"]
    assert "Changed" not in compared

    (folder / "runs.csv").write_text(RUNS.replace("0.94", "0.95"))
    (folder / "shift.txt").write_text("0.001")
    monkeypatch.setenv("EXTRA", "0.001")
    causes, compared = another_night()
    assert causes == [
        "(changed then: data: the file shift.txt has changed; "
        "experiment: the environment variable EXTRA has changed)",
        "(changed then: data: the rows read from runs.csv have changed)",
    ]
    assert all(name in compared for name in ("shift.txt", "EXTRA", "runs.csv"))

    edit("max_seeds=64", "max_seeds=40")
    edit("BONUS = 0.0", "BONUS = 0.001")
    edit("np.zeros", "np.ones")
    (causes, _), compared = another_night()
    for said in (
        "the budget, max_seeds 64 -> 40",
        "the argument table",
        "code or data that it uses from",
    ):
        assert (said in causes, said in compared) == (True, True)

    edit("value + 0.0", "value + 0.001")  # no experiment reaches this
    (causes, _), compared = another_night()
    assert causes == "(changed then: files that are not committed have changed)"

    edit('"base": trial(score, level=1)', '"other": trial(score, level=2)')
    causes, compared = another_night()
    assert "1 check added: other; 1 check no longer made: base" in causes[-1]
    assert ("Added:" in compared, "Removed:" in compared) == (True, True)


def test_a_gate_names_the_commit_that_its_revision_has_moved_to(project):
    project.write("def level():\n    return 5\n", "model.py", prelude="")
    project.write("""
        import model

        def score(*, seed):
            return normal(seed=seed, mean=model.level())

        def test_gate(claim):
            claim.measure(trial(score).at("HEAD"), seeds=2)
    """)
    git(project.path, "init")
    git(project.path, "add", "*.py")
    for _ in range(2):
        git(project.path, "commit", "--allow-empty", "-m", "Another")
        project.run("--claims-history=history")
    (causes,) = last_causes(project.path).values()
    assert "the commit that HEAD names has changed" in causes
    assert "code or data" not in causes


def night_with(number, **environment):
    """A night whose one check has digests of all that it read."""
    one = night(number, a=3 if number == 0 else -3)
    experiment = record.ExperimentEntry(call="a()", inputs={"module:m": "1"})
    one.claims[0].checks = [replace(one.claims[0].checks[0], experiments=[experiment])]
    one.run.environment = record.Environment(**environment)
    return one


def red_note(*nights):
    return HistoryOverview(History(list(nights), [])).notes["Red now"][0].text


@pytest.mark.parametrize(
    ("environment", "is_known"),
    [
        ({"commit": "abc"}, True),
        ({"commit": "abc", "dirty": True, "uncommitted": "1"}, True),
        ({"commit": "abc", "dirty": True}, False),
        ({}, False),
    ],
)
def test_only_code_that_git_has_seen_is_known_to_be_unchanged(environment, is_known):
    text = red_note(night_with(0, **environment), night_with(1, **environment))
    assert (ONLY_THE_SEEDS in text, "code that is not in git" in text) == (is_known, not is_known)


@pytest.mark.parametrize(
    "fields",
    [
        {"experiments": [record.ExperimentEntry(call="a()")]},
        {"examples": 100},
        {"estimate": None, "error": "OSError", "values": [], "seeds": []},
    ],
)
def test_the_seeds_are_not_blamed_if_the_records_miss_what_was_read(fields):
    nights = night_with(0, commit="abc"), night_with(1, commit="abc")
    for each in nights:
        each.claims[0].checks = [replace(each.claims[0].checks[0], **fields)]
    text = red_note(*nights)
    assert ("nothing changed" in text, "they do not cover" in text) == (False, True)


def test_digests_of_another_python_are_not_compared():
    old, new = night_with(0, python="3.11.2"), night_with(1, python="3.12.0")
    new.claims[0].checks[0].experiments[0].inputs["module:m"] = "2"
    assert "(changed then: Python: 3.11.2 -> 3.12.0)" in red_note(old, new)


def test_a_field_that_is_new_to_the_record_is_compared_and_named():
    later_check = defstruct("Check", [("patience", int, 0)], bases=(record.Check,), kw_only=True)
    fields = asdict(night(0, a=3).claims[0].checks[0])
    changes = changed_fields(later_check(**fields, patience=3), later_check(**fields, patience=5))
    assert list(map(str, edits.describe_changes(changes))) == ["patience 3 -> 5"]


@pytest.mark.parametrize("name", NOT_COMPARED)
def test_each_field_that_is_left_out_exists(name):
    assert set(NOT_COMPARED[name].split()) <= set(getattr(record, name).__struct_fields__)


def test_a_field_that_an_older_record_lacks_is_no_change():
    old, new = night_with(0, commit="abc"), night_with(1, commit="abc")
    new.claims[0].checks = [replace(new.claims[0].checks[0], least_seeds=30)]
    assert "least_seeds none -> 30" in red_note(old, new)
    content = json.loads(dumps(old))
    del content["claims"][0]["checks"][0]["least_seeds"]
    opened = loads(json.dumps(content))
    assert ONLY_THE_SEEDS in red_note(opened, new)
    assert ONLY_THE_SEEDS in red_note(loads(dumps(opened)), new)


def test_a_released_history_opens_whole_and_takes_new_nights(project, command):
    """df956ee wrote these four nights, and ran the claims of `programs/nightly.py` for them."""
    history = shutil.copytree(ROOT / "tests/data/history-df956ee", project.path / "history")
    code, text = command("history", history)
    assert (code, "4 full nights" in text, "Skipped" in text) == (0, True, False)
    assert "(changed then: data: the recorded values have changed)" in text

    project.copy("nightly")
    project.run("--claims-history=history", "--claims-seed=5")
    nights = read_history(history).records
    assert load(project.path / "claims-report/report.json").run.id == nights[-1].run.id
    overview = HistoryOverview(History(nights, []))
    assert [len(trend.states) for trend in overview.trends] == [5] * 6
    code, text = command("compare", history, project.path / "claims-report/report.json")
    headings = {line for line in text.splitlines() if line.endswith(":")}
    assert (code, headings - {"Changed environment:"}) == (0, {"Changed rules:"})
    assert "edition 2 -> " in text
