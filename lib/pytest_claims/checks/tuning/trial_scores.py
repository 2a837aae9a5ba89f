"""Scoring candidates that are made of trials, on the tuning seeds.

Each candidate is read as a check on fixed seeds is. So its trials are shared with other claims, and
get the repeat that finds state. Those checks are not recorded, and their results are kept apart
from the claim's own, so that no figure draws them.

The tuning seeds are always the same, so every claim arrives at the same choice by itself. That
fails only where a trial gives another result each time, as on some GPUs. So a choice that is not
verified is left in the store, and all claims of the run take the first one that was left there.
"""

import json
import math
import time
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import numpy as np

from pytest_claims.checks.decision import Aborted
from pytest_claims.checks.on_trials.announcer import Announce
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.on_trials.usage import TrialUsage
from pytest_claims.checks.question import Question
from pytest_claims.checks.tuning.choice import choose
from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.inputs import Tuning
from pytest_claims.quantities.operations import Operation
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import Accepted
from pytest_claims.record import ChoiceEntry
from pytest_claims.seeds import tuning_seed_at
from pytest_claims.trials.engine import Engine

__tracebackhide__ = True

_CALL_NAME = "best_of"  # stands in the keys of local trials, where a check has its claim's id
_SECONDS_BETWEEN_TRIES = 0.01  # of a lock that is only ever held to write one small file


class TrialScorer:
    """Runs the tuning trials of one claim."""

    def __init__(self, engine: Engine, announce: Announce, usage: TrialUsage) -> None:
        """`announce` shows each seed in the progress line. `usage` counts the claim's trials."""
        self._engine = engine
        self._checks = TrialChecks(engine, partial(_announce_as_tuning, announce), usage)

    def choose(self, tuning: Tuning, scores: Sequence[Quantity]) -> ChoiceEntry:
        """Score each candidate and choose one, unless the store has the choice already.

        `scores` are the tuning's own, with the winner of any inner `best_of` put in. An error in a
        trial is raised as `Aborted`.
        """
        note_name = self._name_in_store(tuning, scores)
        stored_choice = self._stored_choice(note_name)
        if stored_choice is not None:
            return stored_choice
        choice = self._run_and_choose(tuning, scores)
        if choice.verified:
            return choice  # the trials are repeatable, so every claim will make this same choice
        # Another claim could get other scores and another winner, so all must agree on one choice.
        return self._store_unless_another_was_first(note_name, choice)

    def replay(self, tuning: Tuning, scores: Sequence[Quantity], seed: int) -> Iterator[str]:
        """Run every candidate on one tuning seed, and yield lines that show its results."""
        for score in scores:
            yield from self._checks.replay(_question_on(score, seeds_of(tuning)), seed)

    def _run_and_choose(self, tuning: Tuning, scores: Sequence[Quantity]) -> ChoiceEntry:
        """Run each candidate on the tuning's seeds, and choose by the results."""
        self._checks.begin_verb(_CALL_NAME)
        seeds = seeds_of(tuning)
        scores_by_candidate = []
        are_all_verified = True
        for name, score in zip(tuning.names, scores, strict=True):
            try:
                decided = self._checks.decide(_question_on(score, seeds))
            except Aborted as aborted:
                aborted.error.add_note(_note_on_error(aborted.error, tuning, name, score))
                raise
            are_all_verified = are_all_verified and bool(decided.check.verified)
            # Read the scores again, since the check saw 0 for a diverged run. Here such a run
            # counts as infinite, by which `choose` knows that it has diverged.
            values = self._checks.read.values_of(_with_diverged_as(math.inf, score), seeds)
            scores_by_candidate.append([np.asarray(value).item() for value in values])
        return choose(tuning, scores_by_candidate, seeds, verified=are_all_verified)

    def _name_in_store(self, tuning: Tuning, scores: Sequence[Quantity]) -> str:
        """Name the choice by its call of `best_of`, and by the set-up of its experiments."""
        experiments = [experiment for score in scores for experiment in score.experiments]
        keyed_of = self._engine.key_experiments(experiments, _CALL_NAME, has_fixed_seeds=True)
        digests = [keyed.digest for keyed in keyed_of.values()]
        return f"choice-{sha([tuning.id, digests])}"

    def _stored_choice(self, note_name: str) -> ChoiceEntry | None:
        """Return the choice that a claim of this run has stored under this name, if one has."""
        note = self._engine.store.read_note(note_name)
        return None if note is None else msgspec.convert(json.loads(note), ChoiceEntry)

    def _store_unless_another_was_first(self, note_name: str, choice: ChoiceEntry) -> ChoiceEntry:
        """Return the choice that all claims of the run are to use: the first that was stored.

        That is `choice`, unless another worker has stored its own while this claim's trials ran.
        """
        store = self._engine.store
        while True:
            with store.try_lock(note_name) as has_lock:
                if has_lock:
                    first_choice = self._stored_choice(note_name) or choice
                    store.write_note(note_name, json.dumps(msgspec.to_builtins(first_choice)))
                    return first_choice
            time.sleep(_SECONDS_BETWEEN_TRIES)


def seeds_of(tuning: Tuning) -> list[int]:
    """List the tuning seeds on which this tuning scores its candidates.

    They follow the seeds of any `best_of` inside its candidates. If that inner one takes the first
    3 tuning seeds and this one needs 2, it gets the 4th and the 5th.
    """
    end = _count_seeds_including_inner(tuning)
    start = end - tuning.seed_count
    return [tuning_seed_at(position) for position in range(start, end)]


def _count_seeds_including_inner(tuning: Tuning) -> int:
    """Count the tuning seeds that a tuning and the tunings inside its candidates use together.

    Inner tunings all start at the same seed, so the longest of them counts. The outer tuning needs
    further seeds. On the inner ones' seeds it would see the luck of their winners again, and so
    favour the candidate that was tuned the most.
    """
    taken_by_inner = max(
        (_count_seeds_including_inner(inner) for inner in tuning.inner_tunings), default=0
    )
    return taken_by_inner + tuning.seed_count


def _question_on(score: Quantity, seeds: Sequence[int]) -> Question:
    """Make the question that reads and verifies one candidate's trials. Its verdict is not used.

    The verb is `reproduces`, since that verb reads exactly the seeds that it is given.
    """
    # A check ends at the first value that is not finite, but a tuning has to go on. The repeat
    # still compares the true scores, since they are the operands.
    side = _with_diverged_as(0.0, score)
    return Question(key="", label=None, verb="reproduces", sides=[side], seeds=seeds)


def _with_diverged_as(value: float, score: Quantity) -> Quantity:
    """Return the score, under the same text, with `value` in the place of NaN and infinity."""
    replace_diverged = partial(np.nan_to_num, nan=value, posinf=value, neginf=value)
    operation = Operation(replace_diverged, always_accepts=Accepted.ANYTHING)
    return Quantity._from_operation(str(score), operation, [score])


def _note_on_error(error: BaseException, tuning: Tuning, name: str, score: Quantity) -> str:
    """Say which candidate was being scored, and point to `on=` if that may be missing."""
    note = f"Raised while {tuning.text} scored the candidate {name}."
    # Without `on=`, the score is the experiment itself, and so has the same text.
    scores_whole_result = str(score) == score.experiments[0].text
    if scores_whole_result and type(error) is ClaimError:  # and not a StateError, say
        note += ' To score a part of each result, give best_of its key, as in on="val_loss".'
    return note


def _announce_as_tuning(announce: Announce, activity: str, seed: int) -> str | None:
    return announce(f"tuning, {activity}", seed)
