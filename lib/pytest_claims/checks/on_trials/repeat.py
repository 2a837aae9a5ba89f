"""The repeat: a trial that had others before it must give the same result without them.

Experiments never share a process, so only state from one seed to the next is left to find. The
repeat has the claim's set-up, and so also confirms results that were borrowed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from pytest_claims.checks.on_trials.agreement import Agreement
from pytest_claims.checks.on_trials.mismatch import MismatchDiagnosis
from pytest_claims.checks.on_trials.sample import TrialOrigin, TrialSample
from pytest_claims.checks.on_trials.stored_runs import CHEAP_SECONDS
from pytest_claims.errors import StateError, explain
from pytest_claims.record import Cause
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import USE_LOCAL, Purpose
from pytest_claims.trials.scheduling.runner import Runner

_MAX_PROCESSES = 4  # of a check's own, whose last trials are repeated
_MAX_EXAMPLES, _MAX_REUSED_EXAMPLES = 5, 2  # of one experiment, since a call may be paid for
_MAX_NEW_INTERPRETERS = 2
_SLOW_SECONDS = 1
_REPEAT_FAILED = (
    "That was a repeat: a trial that had succeeded, run again in another process. If it trips over "
    "its own earlier files, write them to FOLDER."
)


@dataclass
class Verification:
    """With no cause and nothing to recompute, the check is verified."""

    causes: set[Cause] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    to_recompute: list[KeyedExperiment] = field(
        default_factory=list
    )  # their borrowed results don't hold here

    def add(self, cause: Cause, *notes: str) -> None:
        self.causes.add(cause)
        self.notes += notes

    @property
    def cause(self) -> Cause | None:
        """Noise is named only if there is no other, since it is no fault."""
        return min(self.causes, key=lambda cause: (cause == "noise", cause), default=None)


class _Repeat(NamedTuple):
    """One trial as the repeat gave it."""

    origin: TrialOrigin
    before: list[TrialOrigin]  # the trials that the repeat's process had run first
    result: TrialResult


class Verifier:
    """Serves the checks of one call of a verb, which have one set-up and so share their repeats."""

    def __init__(self, engine: Engine, producer: str, announce: Callable[[int], None]) -> None:
        """`producer` marks the verb's own results, and `announce` is told each repeated seed."""
        self._engine, self._producer, self._announce = engine, producer, announce
        self._done: dict[tuple[str, ...], list[TrialResult]] = {}  # by the names of their trials

    def verify(self, sample: TrialSample, runner: Runner) -> Verification:
        """Raises ClaimError if state carries over, or if the set-up did not reach the trials."""
        __tracebackhide__ = True
        found, agreement = Verification(), Agreement(sample)
        keyed_experiments = [
            keyed
            for keyed in sample.keyed_experiments
            if self._can_be_repeated(keyed, runner, found)
        ]
        plan = [
            (t, trials)
            for t in keyed_experiments
            for trials in self._choose(t, sample, agreement, runner)
        ]
        try:
            repeats = self._repeat(plan, sample, runner)
            second_plan = self._second_seeds(repeats, sample)
            for keyed, more in self._repeat(second_plan, sample, runner).items():
                repeats[keyed] += more
        except StateError:
            raise
        except Exception as error:
            if self._engine.settings.verify == "strict":
                error.add_note(_REPEAT_FAILED)
                raise
            found.add("unknown", f"Unverified: a repeat failed. {explain(error).splitlines()[0]}")
            return found
        for keyed in keyed_experiments:
            differences = self._differences(keyed, repeats[keyed], sample, agreement, runner)
            for position, (origin, before, again) in differences.items():
                is_borrowed = origin.producer != self._producer
                difference = MismatchDiagnosis(
                    self._engine, runner, sample, agreement, keyed, position
                )
                # Borrowed seeds are computed again, which keeps noise from hiding a patch. Answers
                # to examples may have been paid for, so they first get the benefit of the doubt.
                is_stale = is_borrowed and not keyed.is_on_examples
                if is_stale or not difference.is_noise(origin, before, again, is_borrowed):
                    found.to_recompute.append(keyed)
                    break
                found.add("noise")
            if not differences:
                self._note_alike(keyed, {o.producer for o in sample.origins[keyed.key].values()})
        return found

    def _can_be_repeated(self, keyed: KeyedExperiment, runner: Runner, found: Verification) -> bool:
        """Also adds to `found` whatever keeps a repeat from verifying it."""
        call, backend = keyed.experiment.text, runner.pools[keyed.key].backend
        if backend.is_local:
            found.add("local", f"Unverified: {call} ran in the claim's own process.")
        elif not self._engine.settings.verify:
            found.add("off")
        # A new interpreter is not sent what a repeat has changed, but it gets a test file as it is.
        elif left := self._engine.keys.leftovers(keyed, of_repeats=not backend.repeats_locally):
            names = ", ".join(sorted(map(".".join, left)))
            changed = "which trials in the claim's own process have changed"
            if self._engine.settings.verify == "strict":
                raise StateError(
                    f"State carries over from another experiment: {call} reads {names}, {changed}. "
                    f"Build that inside the experiment. {USE_LOCAL}"
                )
            found.add("local", f"Unverified: {call} reads {names}, {changed}.")
        return bool(self._engine.settings.verify) and not backend.is_local

    def _choose(
        self, keyed: KeyedExperiment, sample: TrialSample, agreement: Agreement, runner: Runner
    ) -> list[list[TrialOrigin]]:
        """The trials to repeat, as one list for each process."""
        origins, count = list(sample.origins[keyed.key].values()), agreement.repeats_needed(keyed)
        seconds, backend = sample.seconds[keyed.key] / len(origins), runner.pools[keyed.key].backend

        def exposure(origin: TrialOrigin) -> tuple[object, ...]:
            # A verdict on examples rests on those where the sides differ.
            counts = not keyed.is_on_examples or bool(
                sample.observations[origin.positions[0]].value
            )
            return origin.turn > 0, counts, origin.turn, origin.positions[0]

        ranked = sorted(origins, key=exposure, reverse=True)
        set_ups = {name: self._set_up(keyed, name) for name in {o.producer for o in origins}}
        by_set_up = _grouped(ranked, lambda origin: set_ups[origin.producer])
        if keyed.is_on_examples:
            # They share one process, so that a model is loaded only once more.
            most = _MAX_REUSED_EXAMPLES if all(o.is_reused for o in origins) else _MAX_EXAMPLES
            chosen = [_interleaved(by_set_up.values())[: max(min(count, most), len(by_set_up))]]
        else:
            by_process = _grouped(by_set_up.pop(self._producer, []), lambda o: o.process).values()
            used = sum(trials[0].turn > 0 for trials in by_process)
            own = _interleaved(by_process)[: max(count, min(used, _MAX_PROCESSES))]
            borrowed = [origin for trials in by_set_up.values() for origin in trials[:count]]
            if borrowed and seconds > _SLOW_SECONDS:  # one with a like past then stands for both
                own = [o for o in own if o.turn > 2 * max(other.turn for other in borrowed)]
            processes = _MAX_NEW_INTERPRETERS if backend.starts_slowly else len(own + borrowed)
            chosen = [(own + borrowed)[n::processes] for n in range(processes)]
        # State outside the process reaches the repeat too, but had not reached the first trial.
        is_cheap = seconds < CHEAP_SECONDS and not keyed.is_on_examples
        is_exposed = runner.written[keyed.key] or backend.repeats_locally
        if (is_cheap or is_exposed) and not any(origins[0] in trials for trials in chosen):
            chosen[0][_MAX_EXAMPLES - 1 :] = [origins[0]]
        return list(filter(None, chosen))

    def _second_seeds(
        self, repeats: dict[KeyedExperiment, list[_Repeat]], sample: TrialSample
    ) -> list[tuple[KeyedExperiment, list[TrialOrigin]]]:
        """Choose one more trial for each user of `datasets` that has had only one repeated.

        The cache may hold the draws of that very seed, which then agrees with its repeat.
        """
        plan = []
        for keyed, done in repeats.items():
            if len(done) == 1 and keyed.digest in self._engine.files.cache_users:
                others = [o for o in sample.origins[keyed.key].values() if o != done[0].origin]
                if others:
                    plan.append((keyed, [others[0]]))
        return plan

    def _set_up(self, keyed: KeyedExperiment, producer: str) -> str:
        """One name for all the other producers whose results a repeat has shown to be alike."""
        if producer == self._producer:
            return producer
        return self._engine.store.read_note(f"{keyed.digest}-{producer}") or f"as {producer}"

    def _note_alike(self, keyed: KeyedExperiment, producers: set[str]) -> None:
        names = {self._set_up(keyed, producer) for producer in producers - {self._producer}}
        for producer in producers if names and len(producers) > 1 else ():
            self._engine.store.write_note(f"{keyed.digest}-{producer}", min(names))

    def _repeat(
        self,
        plan: list[tuple[KeyedExperiment, list[TrialOrigin]]],
        sample: TrialSample,
        runner: Runner,
    ) -> dict[KeyedExperiment, list[_Repeat]]:
        __tracebackhide__ = True
        names, missing = [], {}
        for keyed, trials in plan:
            seeds = [sample.seeds[origin.positions[0]] for origin in trials]
            draws = [keyed.draws[seed] for seed in seeds]
            names.append(tuple(map(keyed.trial, draws)))
            if names[-1] not in self._done:
                missing[names[-1]] = keyed, draws
                self._announce(seeds[0])
        # A cache on disk would serve the repeat what it has served the check, right or wrong.
        results = runner.run(Purpose.REPEAT, [*missing.values()], without_caches=True)
        self._done.update(zip(missing, results, strict=True))
        repeats = defaultdict(list)
        for (keyed, trials), name in zip(plan, names, strict=True):
            for number, result in enumerate(self._done[name]):
                repeats[keyed].append(_Repeat(trials[number], trials[:number], result))
        return repeats

    def _differences(
        self,
        keyed: KeyedExperiment,
        repeats: list[_Repeat],
        sample: TrialSample,
        agreement: Agreement,
        runner: Runner,
    ) -> dict[int, _Repeat]:
        """The repeats that need explaining, by position, each with its result at that position."""
        found = []
        for repeat in repeats:
            parts = repeat.result.parts()
            for position in repeat.origin.positions:
                again = parts[keyed.draws[seed := sample.seeds[position]].index_of(seed)]
                if not agreement.agree(keyed, position, sample.result(keyed, position), again):
                    found.append((position, repeat._replace(result=again)))
                    break
        # One will do, but noise in the check's own trials says nothing of borrowed ones, and a file
        # that keeps changing looks like noise on every trial but the first.
        borrowed = [(p, repeat) for p, repeat in found if repeat.origin.producer != self._producer]
        first = [
            (p, r) for p, r in found if r.origin.positions[0] == 0 and runner.written[keyed.key]
        ]
        return dict([*borrowed[:1], *found[:1], *first])


def _grouped(
    origins: list[TrialOrigin], name: Callable[[TrialOrigin], str]
) -> dict[str, list[TrialOrigin]]:
    groups = defaultdict(list)
    for origin in origins:
        groups[name(origin)].append(origin)
    return groups


def _interleaved(lists: Iterable[list[TrialOrigin]]) -> list[TrialOrigin]:
    """The first of each list, then the second of each, and so on."""
    return [origin for rank in zip_longest(*lists) for origin in rank if origin]
