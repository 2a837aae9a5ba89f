"""Random edits, crashes, skips, gaps and drifts are each named on their night, and nothing else is.

The noise of the values is evenly spread, so that no alarm is due to chance. The rates of false
alarms have tests of their own.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy import stats

from pytest_claims import record
from pytest_claims.history.compare import compare_with_history
from pytest_claims.record.files import History
from pytest_claims.reports import changes
from pytest_claims.reports.overview import HistoryOverview
from records import make_record

NIGHTS = 60
NOISE = stats.norm.ppf(np.linspace(0.06, 0.94, 8))
# The words by which each edit must be named.
EDITS_OF_TRIALS = (
    *("max_seeds", "alpha", "above", "train(rate=", "resolution", "edition"),
    *("uses from models", "the file train.csv", "the argument data"),
)
EDITS_OF_ROWS = ("alpha", "above", "the rows read from runs.csv")
EDITS_OF_CLAIMS = ("it said", "the paragraph with")
EDITS_OF_RUNS = ("numpy:", "commit:", "threads:")
SWAPPED_RIVAL = ("1 check added", "1 check no longer made")


@dataclass
class Planted:
    """A history, and what was planted in it. A subject is a check's key, a claim's key or "run"."""

    rng: random.Random
    nights: list = field(default_factory=list)
    days: list = field(default_factory=list)
    edits: dict = field(default_factory=lambda: defaultdict(list))  # (night, words), by subject
    # Each check's verdict by night. A claim's key stands for its code outside its checks.
    verdicts: dict = field(default_factory=lambda: defaultdict(dict))

    def __post_init__(self):
        self.drifting = self.rng.choice(["a#first", "b#second", "b#rows"])
        self.drift_start = self.rng.randrange(10, 30)
        self.slope = self.rng.choice([-0.12, 0.12])
        for night in range(NIGHTS):
            self.add_night(night)

    def edit_at_random(self, subject, possible_edits, night):
        """Perhaps plant an edit, and return how often each has been made so far."""
        if night and self.rng.random() < 0.12:
            self.edits[subject].append((night, self.rng.choice(possible_edits)))
        return Counter(words for _, words in self.edits[subject])

    def add_night(self, night):
        days_ahead = self.rng.choice([4, 11]) if self.rng.random() < 0.04 else 1
        self.days.append(self.days[-1] + days_ahead if night else 0)
        claims = [self.claim(key, night, ["first", "second", "rows"]) for key in "ab"]
        swaps = self.edit_at_random("swaps", [SWAPPED_RIVAL], night)[SWAPPED_RIVAL]
        claims.append(self.claim("c", night, ["kept", f"rival {swaps}"], can_fail=False))
        made = self.edit_at_random("run", EDITS_OF_RUNS, night)
        versions = {"numpy": str(made["numpy:"])}
        environment = {"commit": f"c{made['commit:']}", "threads": 1 + made["threads:"]}
        self.nights.append(
            make_record(claims, night, self.days[-1], versions=versions, **environment)
        )

    def claim(self, key, night, labels, can_fail=True):
        made = self.edit_at_random(key, EDITS_OF_CLAIMS, night)
        entry = record.ClaimEntry(
            id=key, key=key, verdict=None, outcome="skipped",
            statement=f"Statement {made['it said']}",
            cites=[record.Citation("a phrase", str(made["the paragraph with"]))],
        )  # fmt: skip
        fate = (
            self.rng.choices(["runs", "is skipped", "crashes"], [90, 5, 5])[0] if night else "runs"
        )
        if fate == "crashes" and can_fail:
            entry.verdict, entry.outcome, entry.message = "error", "failed", "OSError"
            self.verdicts[key][night] = "error"
        elif fate != "is skipped":
            self.run_checks(entry, night, labels, can_fail and night > 0)
        return entry

    def run_checks(self, claim, night, labels, can_fail):
        """As under pytest, the first check that fails is the last."""
        claim.verdict, claim.outcome = "supported", "passed"
        for label in labels:
            failure = "inconclusive" if label == "rows" else self.rng.choice(["error", "refuted"])
            verdict = failure if can_fail and self.rng.random() < 0.08 else "supported"
            claim.checks.append(self.check(f"{claim.key}#{label}", night, verdict))
            if verdict != "supported":
                claim.verdict, claim.outcome = verdict, "failed"
                return
        self.verdicts[claim.key][night] = "supported"

    def check(self, key, night, verdict):
        self.verdicts[key][night] = verdict
        is_recorded = key.endswith("rows")
        made = self.edit_at_random(key, EDITS_OF_ROWS if is_recorded else EDITS_OF_TRIALS, night)
        drift = self.slope * max(night - self.drift_start, 0) if key == self.drifting else 0
        values = (20 + drift + NOISE + self.rng.gauss(0, 0.05)).tolist()
        mean = float(np.mean(values))
        fields = {
            "key": key, "label": key.partition("#")[2], "verb": "greater", "verdict": verdict,
            "alpha": 0.001 * (1 + made["alpha"]), "region": (made["above"], None),
            "constants": [None, 0.0], "sides": [f"train(rate={made['train(rate=']})", "0"],
        }  # fmt: skip
        if verdict != "error":
            seeds = list(range(8 * night, 8 * night + 8))
            fields |= {"estimate": mean, "range": (mean - 0.8, mean + 0.8)}
            fields |= {"values": values, "seeds": seeds}
        if is_recorded:
            contents = {"runs.csv": str(made["the rows read from runs.csv"])}
            return record.Check(
                **fields, test="t", rows=record.CountedRows(counts=[8], contents=contents)
            )
        inputs = {
            "module:models": str(made["uses from models"]),
            "file:train.csv": str(made["the file train.csv"]),
            "argument:data": str(made["the argument data"]),
        }
        return record.Check(
            **fields, rule="t", max_seeds=64 + made["max_seeds"], rules=3 + made["edition"],
            resolution=0.001 * (1 + made["resolution"]),
            experiments=[record.ExperimentEntry(call="train()", inputs=inputs)],
        )  # fmt: skip

    def last_result_before(self, key, night):
        """A size is compared with the last size, and a new check with its claim's last run."""
        verdicts = self.verdicts[key]
        earlier = [each for each in verdicts if each < night]
        if verdicts[night] != "error":
            earlier = [each for each in earlier if verdicts[each] != "error"] or earlier
        return max(earlier or [each for each in self.verdicts[key[0]] if each < night])

    def edits_before(self, key, night):
        """The words that must name what has changed for a check since its last result."""
        since = self.last_result_before(key, night)
        subjects = ["run", key[0]]
        if since in self.verdicts[key]:
            subjects.append(key)
        if key[0] == "c":
            subjects.append("swaps")
        expected = set()
        for subject in subjects:
            for edit_night, words in self.edits[subject]:
                if since < edit_night <= night:
                    expected |= set(words) if words == SWAPPED_RIVAL else {words}
        return expected

    def streaks(self, key):
        streaks, was_red = [], False
        for night, verdict in self.verdicts[key].items():
            is_red = verdict != "supported"
            if is_red and not was_red:
                streaks.append([])
            if is_red:
                streaks[-1].append(night)
            was_red = is_red
        return streaks


@pytest.fixture(scope="module", params=range(8))
def planted(request):
    history = Planted(random.Random(request.param))
    history.overview = HistoryOverview(History(history.nights, []))
    history.trends = {
        trend.latest.key if trend.latest else trend.claim.key: trend
        for trend in history.overview.trends
    }
    return history


def test_each_edit_is_named_on_its_night_and_nothing_else(planted):
    checks = {key: verdicts for key, verdicts in planted.verdicts.items() if "#" in key}
    for key, verdicts in checks.items():
        trend = planted.trends[key]
        assert list(trend.states) == list(verdicts)
        readings = planted.overview.texts.night_notes(trend)
        for night in verdicts.keys() - {0}:
            expected = planted.edits_before(key, night)
            text = readings[night].text.partition("(changed ")[2]
            named = text.partition(": ")[2].split("; ") if text else []
            assert len(named) == len(expected), (key, night, text, expected)
            assert all(words in text for words in expected), (key, night, text, expected)

            since = planted.last_result_before(key, night)
            are_both_whole = "error" not in (verdicts[night], verdicts.get(since, "error"))
            causes = planted.overview.texts.date_with_causes(trend, night)
            assert ("nothing changed" in causes) == (are_both_whole and not expected)


def test_each_failure_is_on_its_own_check_and_night(planted):
    found = {
        key: [streak.nights for streak in each.streaks] for key, each in planted.trends.items()
    }
    for key in planted.verdicts:
        assert found.get(key, []) == planted.streaks(key), key
    notes = planted.overview.notes
    listed = [*notes.get("Red now", []), *notes.get("Red before", [])]
    assert len(listed) == sum(len(planted.streaks(key)) for key in planted.verdicts) > 0


def test_the_drift_and_the_gaps_are_found_and_nothing_else(planted):
    assert [key for key, trend in planted.trends.items() if trend.shifts] == []
    assert [key for key, trend in planted.trends.items() if trend.drifts] == [planted.drifting]
    (drift,) = planted.trends[planted.drifting].drifts
    assert drift.earliest_start <= planted.drift_start < drift.latest_start <= drift.flagged
    assert drift.rises == (planted.slope > 0)
    missed_days = {
        night: days - 1 for night, days in enumerate(np.diff(planted.days), 1) if days > 1
    }
    assert planted.overview.timeline.gaps == missed_days


def test_compare_names_the_edits_of_its_night(planted):
    all_words = {*EDITS_OF_TRIALS, *EDITS_OF_ROWS, *EDITS_OF_CLAIMS, *EDITS_OF_RUNS}
    for night in range(5, NIGHTS, 11):
        comparison = compare_with_history(planted.nights[:night], planted.nights[night])
        text = str(
            changes.sections(comparison)
            | {"Effects that drifted": None, "Added": None, "Removed": None}
        )
        reached = [key for key, seen in planted.verdicts.items() if "#" in key and night in seen]
        expected = set().union(*(planted.edits_before(key, night) for key in reached))
        # A claim that reached no check may have been edited too.
        possible = {words for key in "abc" for when, words in planted.edits[key] if when <= night}
        named = {words for words in all_words if words in text}
        assert expected & all_words <= named <= expected | possible, (night, text)
