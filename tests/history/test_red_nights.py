"""What is red, since when, and what changed that night."""

import re

import pytest
from msgspec.structs import replace

from harness import HOLDS
from pytest_claims.record.files import dumps, save_night
from records import make_record, night


def history(folder, command, nights):
    for record in nights:
        save_night(record, folder)
    return command("history", folder)[1]


def test_the_present_streak_is_blamed_and_not_an_old_one(tmp_path, command):
    nights = [night(n, a=-3 if n == 1 or n >= 48 else 3) for n in range(50)]
    for number, record in enumerate(nights):
        record.run.environment.commit = f"c{number}"
    text = history(tmp_path, command, nights)
    assert "Red since 2026-02-18 03:00 UTC (changed then: commit: c47 -> c48): refuted." in text
    assert "c1" not in text.partition("Effects that moved")[0]


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"sides": ["a(lr=9)", "0"]}, "(changed then: experiment: a() -> a(lr=9))"),
        ({"region": (5.0, None)}, "(changed then: margin: above 0 -> above 5)"),
    ],
)
def test_an_edit_on_the_red_night_is_shown(tmp_path, command, edit, said):
    red = night(1, a=-3)
    red.claims[0].checks = [replace(red.claims[0].checks[0], **edit)]
    assert f"Red since 2026-01-02 03:00 UTC {said}" in history(
        tmp_path, command, [night(0, a=3), red]
    )


def test_a_skip_does_not_mend_a_red_claim(tmp_path, command):
    nights = [night(n, a=3 if n in (0, 4) else -3) for n in range(5)]
    for record in nights[2:4]:
        record.claims = [replace(record.claims[0], verdict=None, outcome="skipped", checks=[])]
    text = history(tmp_path, command, nights[:4])
    assert "Red since 2026-01-02" in text
    assert "skipped while red, from 2026-01-03" in text
    text = history(tmp_path, command, nights[4:])
    assert ("Red now" in text, "Red on 1 night from 2026-01-02" in text) == (False, True)


def test_a_file_that_cannot_be_imported_is_a_broken_night(project, command, mode):
    project.write(HOLDS)
    project.run("--claims-history=history")
    project.write(f"import no_such_library{HOLDS}")
    project.run("--claims-history=history", *mode, agree=False)
    text = command("history", "history")[1]
    assert ("1 broken night" in text, "partial" in text) == (True, False)
    assert "No module named 'no_such_library'" in text.partition("Broken since")[2]


def test_an_unfinished_run_is_an_alarm_with_nothing_to_compare(tmp_path, command):
    unfinished = night(0, a=3)
    unfinished.run.complete = False
    (new := tmp_path / "new.txt").write_text(dumps(unfinished))
    for old in (tmp_path, new):
        code, text = command("compare", old, new)
        assert (code, "did not finish" in text) == (1, True)


@pytest.mark.parametrize(
    ("means", "way"), [((3, 9), "statement's favour"), ((9, 3), "against the")]
)
def test_a_moved_effect_says_which_way(tmp_path, command, means, way):
    nights = [night(n, a=mean) for n, mean in enumerate(means)]
    assert way in history(tmp_path, command, nights)
    assert way in command("compare", *sorted(tmp_path.glob("*.json")))[1]


def test_the_printed_commands_repeat_the_failure_and_leave_the_report(project):
    project.write("""
        def breaks(*, seed):
            assert seed < 1000
            return normal(seed=seed, mean=5)

        def test_it(claim):
            claim.greater(trial(breaks), 0)
    """)
    claim = project.run("--claims-seed=2").claims["it"]
    report = (path := project.path / "claims-report/report.json").read_bytes()
    assert project.paste(claim["command"]).verdicts == {"it": "error"}
    replay = project.paste(claim["checks"][0]["replay"])
    again = project.paste(replay.output.partition("Repeat it with: ")[2].splitlines()[0])
    assert (replay.code, again.code, path.read_bytes()) == (1, 1, report)


def two_checks(number, first, second):
    """A claim that goes on after a red check, as in a Session."""
    claim, other = night(number, a=first, b=second).claims
    claim.checks.append(replace(other.checks[0], key="a#2"))
    if other.outcome == "failed":
        claim.verdict, claim.outcome = other.verdict, other.outcome
    return make_record([claim], number, number, commit=f"c{number}")


def test_a_second_check_has_its_own_night_and_cause(tmp_path, command):
    nights = [two_checks(n, -3 if n >= 2 else 3, -3 if n >= 5 else 3) for n in range(8)]
    red_now = history(tmp_path, command, nights).partition("Effects that moved")[0]
    first, second = red_now.split("(check ")[1:]
    assert "Red since 2026-01-03 03:00 UTC (changed then: commit: c1 -> c2): refuted." in first
    assert "Red since 2026-01-06 03:00 UTC (changed then: commit: c4 -> c5): refuted." in second


def test_a_second_red_check_is_an_alarm_though_its_claim_was_red_already(tmp_path, command):
    nights = [two_checks(0, -3, 1.5), two_checks(1, -3, 1.5), two_checks(2, -3, 1.5)]
    nights[2].claims[0].checks[1] = replace(nights[2].claims[0].checks[1], verdict="inconclusive")
    history(tmp_path, command, nights)
    results = [command("compare", tmp_path, path) for path in sorted(tmp_path.glob("*.json"))[1:]]
    assert [code for code, _ in results] == [0, 1]
    assert "(a#2): supported -> inconclusive" in results[1][1]


def test_an_allowed_inconclusive_check_is_not_red_beside_a_refuted_one(tmp_path, command):
    record = two_checks(0, -3, 3)
    record.claims[0].checks[1] = replace(record.claims[0].checks[1], verdict="inconclusive")
    record.run.allows_inconclusive = True
    red_now = history(tmp_path, command, [record]).partition("Red now")[2]
    assert (red_now.count("Red since"), "(check 1)" in red_now) == (1, True)


def test_a_check_that_was_not_reached_is_compared_with_its_own_last_result(tmp_path, command):
    nights = [two_checks(0, 3, 3), two_checks(1, -3, 3), two_checks(2, 3, 12)]
    nights[1].claims[0].checks.pop()  # pytest stops a claim at its first red check
    text = history(tmp_path, command, nights)
    assert "(changed since its last result on 2026-01-01: commit: c0 -> c2)" in text
    compared = command("compare", tmp_path, max(tmp_path.glob("*.json")))[1]
    assert "(a#2)" in compared.partition("Effects that moved")[2].partition("\n\n")[0]
    assert not any(word in text + compared for word in ("added", "Added", "no longer", "Removed"))


def test_every_red_streak_is_listed(tmp_path, command):
    red_nights = {2, 5, 6, 9, 12, 15}
    nights = [night(n, a=-3 if n in red_nights else 3) for n in range(18)]
    before = history(tmp_path, command, nights).partition("Red before")[2]
    starts = re.findall(r"Red on (\d) nights? from 2026-01-(\d\d)", before)
    assert starts == [("1", "03"), ("2", "06"), ("1", "10"), ("1", "13"), ("1", "16")]


def test_a_red_check_that_was_taken_out_is_not_red_now(tmp_path, command):
    nights = [two_checks(0, 3, -3), night(1, a=3)]
    text = history(tmp_path, command, nights)
    assert ("Red now" in text, "(check 2) (until 2026-01-01)" in text) == (False, True)
