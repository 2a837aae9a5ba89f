"""Comparing two records, and following many."""

import numpy as np
from msgspec.structs import replace

from pytest_claims.history.compare import compare
from pytest_claims.record.files import dumps, read_history, save_night
from pytest_claims.reports.overview import HistoryOverview
from records import make_record, moved_checks, night, normal_sample, simulated_claim


def saved(folder, name, content):
    (folder / name).write_text(dumps(content))
    return folder / name


def test_compare_lists_each_kind_of_change(tmp_path, command):
    old = night(0, versions={"numpy": "1"}, steady=3, breaks=3, moves=3, goes=3, mends=-3)
    new = night(1, versions={"numpy": "2"}, steady=3, breaks=-3, moves=9, comes=3, mends=3)
    new.claims[0].checks = [replace(new.claims[0].checks[0], region=(0.5, None))]
    new.run.environment.commit, new.run.environment.cpu = "abc", "other"
    paths = saved(tmp_path, "old.json", old), saved(tmp_path, "new.json", new)
    code, text = command("compare", *paths, "--markdown", tmp_path / "changes.md")
    sections = dict(part.split(":\n", 1) for part in text.split("\n\n")[1:])
    assert code == 1
    worse = sections["Verdicts that got worse"].strip()
    assert worse.startswith("breaks holds. (breaks): supported -> refuted, -2.78 (95% range ")
    assert "moves holds." in sections["Effects that moved"]
    assert "steady" not in sections["Effects that moved"]
    assert "refuted -> supported" in sections["Other changed verdicts"]
    assert ("comes" in sections["Added"], "goes" in sections["Removed"]) == (True, True)
    assert "above 0 -> above 0.5" in sections["Changed margins"]
    for change in ("numpy: 1 -> 2", "commit: none -> abc", "CPU:  -> other"):
        assert change in sections["Changed environment"]
    assert "### Effects that moved" in (tmp_path / "changes.md").read_text()
    assert command("compare", paths[1], paths[1])[0] == 0


def test_an_unfinished_run_and_a_newly_marked_claim_are_alarms():
    unfinished, marked = night(1, a=3), night(1, a=-3)
    unfinished.run.complete = False
    marked.claims[0].expect_refuted, marked.claims[0].outcome = "why", "xfailed"
    assert compare(night(0, a=3), unfinished).is_alarm
    assert compare(night(0, a=3), marked).worse
    assert not compare(marked, marked).is_alarm


def test_the_same_seeds_reveal_a_shift_that_other_seeds_hide():
    def run(block, shift):
        return make_record([simulated_claim("a", normal_sample(3, block) + shift, block)])

    assert moved_checks(run(0, 0), run(0, 0.1)) == ["a#1"]
    assert moved_checks(run(0, 0), run(1, 0.1)) == []
    assert moved_checks(run(0, 0), run(0, 1e-7)) == []


def test_shares_and_bounded_values_can_move():
    def run(block, chance):
        hits = np.random.default_rng(block).random(400) < chance
        share = simulated_claim("s", hits, block, "usually", (0.9 if chance > 0.9 else 0.3, None))
        bounded = simulated_claim("b", 0.1 * hits + 0.55, block, region=(0.5, None), bounds=(0, 1))
        return make_record([share, bounded])

    assert moved_checks(run(1, 0.45), run(2, 0.99)) == ["s#1", "b#1"]
    assert moved_checks(run(1, 0.45), run(1, 0.99)) == ["s#1", "b#1"]


def test_a_change_of_seeds_rarely_raises_an_alarm():
    """600 comparisons of samples that stopped early: normal, discrete, skewed and shares."""
    rng = np.random.default_rng(0)

    def run(block):
        return make_record(
            [
                simulated_claim("quick", rng.normal(5, 1, 64), block),
                simulated_claim("slow", rng.normal(1, 1, 64), block),
                simulated_claim("discrete", rng.binomial(3, 0.7, 64), block, resolution=1),
                simulated_claim("skewed", rng.lognormal(0, 0.5, 64), block),
                simulated_claim("share", rng.random(64) < 0.9, block, "usually", (0.5, None)),
            ]
        )

    nights = [run(block) for block in range(601)]
    assert sum(bool(moved_checks(*nights[n : n + 2])) for n in range(600)) < 6


def test_a_history_shows_the_first_red_night_the_shift_and_the_fragile(tmp_path, command):
    for n in range(12):
        versions = {"torch": "2" if n >= 5 else "1"}
        means = {"steady": 3, "shifts": 9 if n >= 5 else 3, "breaks": -3 if n >= 8 else 3}
        save_night(night(n, versions=versions, fragile=0.7, **means), tmp_path)
    save_night(night(12, partial=True, steady=-30), tmp_path)
    overview = HistoryOverview(read_history(tmp_path))
    trends = {trend.claim.key: trend for trend in overview.trends}
    steady = trends["steady"]
    assert (steady.shifts, steady.streaks, len(steady.states)) == ([], [], 12)
    assert ([shift.night for shift in trends["shifts"].shifts], overview.version_changes) == (
        [5],
        [5],
    )
    assert trends["breaks"].streaks == [([8, 9, 10, 11], None)]
    ((fragile, note, _),) = overview.notes["Fragile claims"]
    assert fragile is trends["fragile"]
    cure = int(note.partition("max_seeds=")[2].split()[0])
    verdicts = {simulated_claim("f", normal_sample(0.7, n, cure)).verdict for n in range(100)}
    assert (verdicts, cure <= 256) == ({"supported"}, True)

    code, text = command("history", tmp_path)
    assert code == 0
    for view in (text, (tmp_path / "history.html").read_text().replace("&gt;", ">")):
        assert "Red since 2026-01-09" in view
        assert "on 2026-01-06 03:00 UTC (changed then: torch: 1 -> 2)" in view
        assert "1 partial run kept out" in view


def test_compare_finds_the_last_full_night_of_a_history(tmp_path, command):
    history = tmp_path / "history"
    tonight = night(3, a=9)
    save_night(tonight, history)
    new = saved(tmp_path, "new.json", tonight)
    assert command("compare", history, new) == (
        0,
        "The history has no earlier full night to compare with.\n",
    )
    for earlier in (night(0, a=9), night(1, a=3), night(2, partial=True, a=9)):
        save_night(earlier, history)
    code, text = command("compare", history, new)
    assert (code, "from 2026-01-02" in text) == (1, True)


def test_a_change_of_rule_is_not_a_change_of_result(tmp_path, command):
    def saved_night(number, **fields):
        claims = [
            simulated_claim(name, normal_sample(mean, 1, 16), 1, **fields)
            for name, mean in (("close", 4), ("breaks", -9 if fields else 9))
        ]
        return saved(tmp_path, f"{number}.json", make_record(claims, 1, number))

    paths = saved_night(0), saved_night(1, rules=2, least_seeds=30)
    sections = dict(
        part.split(":\n", 1) for part in command("compare", *paths)[1].split("\n\n")[1:]
    )
    by_the_rule = sections["Verdicts that changed with the rule, where no effect was shown to move"]
    assert "(close): supported -> inconclusive" in by_the_rule
    assert [name in sections["Verdicts that got worse"] for name in ("close", "breaks")] == [
        False,
        True,
    ]
    assert sections["Changed rules"].count("#1): the plugin's rules, edition 1 -> 2\n") == 2
    assert (
        "rule: the plugin's rules, edition 1 -> 2"
        in command("history", tmp_path, "--out", tmp_path / "h.html")[1]
    )
