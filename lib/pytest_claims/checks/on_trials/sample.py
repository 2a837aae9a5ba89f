"""The trials that one check has read, and the observations that it makes of them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace as replace_fields
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.quantities.quantity import Evaluator, Quantity
from pytest_claims.quantities.values import as_array, conditions, numbers, single
from pytest_claims.record import Basis, Check, ExperimentEntry
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.draws import Draw, WithAllProperties
from pytest_claims.trials.experiments.examples import ExampleDraws
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.result_buffer import ResultBuffer
from pytest_claims.units import PERCENT


class Observation(NamedTuple):
    """What a check reads on one seed."""

    seed: int
    value: float  # the first side, less any second
    sides: tuple[float, ...]
    rounding: float  # how far the value may be off
    operands: tuple[float, ...]  # the raw numbers that the sides were computed from
    compared: tuple[float, ...] = ()  # the two sides of a condition that compares single numbers
    is_yes_or_no: bool = False  # whether every side that varies gave true or false
    mapped: tuple[float, ...] = ()  # what `map` and `combine` were given; NaN if it is no number

    @property
    def numbers(self) -> tuple[float, ...]:
        return self.operands + self.mapped


class TrialUse(NamedTuple):
    """One reading of a trial's result by a check."""

    trial: str
    seconds: float
    cpu_seconds: float
    reused: bool
    shareable: bool

    @classmethod
    def of(cls, keyed: KeyedExperiment, draw: Draw, result: TrialResult, run_id: str) -> "TrialUse":
        name = f"{keyed.trial(draw)}-{result.process}"
        return cls(name, result.seconds, result.cpu_seconds, result.run != run_id, keyed.shared)


class TrialOrigin(NamedTuple):
    """Where one trial ran, and the positions in the sample that it serves: a batch has several."""

    producer: str
    process: str
    turn: int
    is_reused: bool
    positions: list[int]


class TrialSample:
    """Grows seed by seed. A position counts the seeds in the order in which they were read."""

    def __init__(
        self,
        question: Question,
        keyed_of: dict[Experiment, KeyedExperiment],
        buffer: ResultBuffer,
        run_id: str,
    ) -> None:
        self.question, self.keyed_of, self._buffer, self._run_id = (
            question,
            keyed_of,
            buffer,
            run_id,
        )
        self.keyed_experiments = list({keyed.key: keyed for keyed in keyed_of.values()}.values())
        self.seeds: list[int] = []
        self.observations: list[Observation] = []
        # By key, and then by the name of the draw.
        self.origins: dict[str, dict[str, TrialOrigin]] = {
            keyed.key: {} for keyed in self.keyed_experiments
        }
        self.seconds = dict.fromkeys(self.origins, 0.0)
        self.uses: list[TrialUse] = []
        self._operands: list[Quantity] = []
        self._copies = 0
        self._distinct: int | None = None  # examples, once the list has run out

    def to_read(self, block: int) -> Iterator[int]:
        """The seeds, or the places of the examples. Of exact copies, only the first is read."""
        question = self.question
        seeds = question.seeds_in_order(block)
        plain = [
            t.draws.plain if isinstance(t.draws, WithAllProperties) else t.draws
            for t in self.keyed_experiments
        ]
        draws = next((each for each in plain if isinstance(each, ExampleDraws)), None)
        if draws is None or question.seeds or question.is_by_group:
            yield from seeds
            return
        count = 0
        for place in seeds:
            if draws.is_copy(place):
                self._copies += 1
                continue
            yield place
            if (count := count + 1) == question.max_seeds:
                return
        self._distinct = count

    def by_group(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        """Each group of examples as one observation, as soon as it is whole."""
        __tracebackhide__ = True
        examples = self.question.examples
        groups = examples.groups if examples and self.question.is_by_group else None
        if groups is None or self.question.verb == "usually":
            yield from observations
            return
        sizes, members = np.bincount(groups), list[Observation]()
        for observation in observations:
            members.append(observation)
            if len(members) == sizes[groups[observation.seed]]:
                yield _mean_of(members)
                members = []

    def as_read(self) -> Question:
        """With the limits that a list allows which has turned out shorter, for its copies."""
        question, most = self.question, self._distinct
        if most is None:
            return question
        least = question.least_seeds and min(question.least_seeds, most)
        return replace_fields(question, max_seeds=most, least_seeds=least)

    def described(self, check: Check) -> Check:
        """With what counted as one observation."""
        examples = self.question.examples
        if examples is not None and self.question.is_by_group:
            is_share = all(o.is_yes_or_no for o in self.observations) and not check.is_share
            basis = Basis(kind="groups", noun=examples.noun, count=examples.count)
            return replace(check, basis=basis, unit=check.unit or (PERCENT if is_share else None))
        if not self._copies or examples is None:
            return check
        count = self._distinct or len(examples) - self._copies
        note = f"Skipped exact copies of examples that were read already: {self._copies:,}."
        basis = Basis(kind="groups", noun="example", count=count)
        return replace(check, basis=basis, notes=[*check.notes, note])

    def add(self, seed: int, results: list[TrialResult]) -> Observation:
        """`results` are in the order of `tasks`. They are kept even if they can't be read."""
        __tracebackhide__ = True
        for keyed, r in zip(self.keyed_experiments, results, strict=True):
            self._buffer.add(keyed, seed, r)
            draw, origins, is_reused = (
                keyed.draws[seed],
                self.origins[keyed.key],
                r.run != self._run_id,
            )
            if draw.name not in origins:
                origins[draw.name] = TrialOrigin(r.producer, r.process, r.turn, is_reused, [])
                self.seconds[keyed.key] += r.seconds
                self.uses.append(TrialUse.of(keyed, draw, r, self._run_id))
            origins[draw.name].positions.append(len(self.seeds))
        self.seeds.append(seed)
        self.observations.append(self.observe(seed, dict(zip(self.origins, results, strict=True))))
        return self.observations[-1]

    def result(self, keyed: KeyedExperiment, position: int) -> TrialResult:
        return self._buffer.get(keyed, self.seeds[position])

    def results(self, seed: int) -> dict[str, TrialResult]:
        return {keyed.key: self._buffer.get(keyed, seed) for keyed in self.keyed_experiments}

    def entries(self) -> list[ExperimentEntry]:
        return [
            ExperimentEntry(
                call=t.experiment.text, unshared=t.unshared, seconds=self.seconds[t.key]
            )
            for t in self.keyed_experiments
        ]

    def observe(self, seed: int, results: dict[str, TrialResult]) -> Observation:
        """What the check reads of these results, which are by key."""
        __tracebackhide__ = True
        precision = max(result.half_precision for result in results.values())
        evaluator = Evaluator(
            lambda experiment: results[self.keyed_of[experiment].key].value(), precision
        )
        kind = conditions if self.question.verb == "usually" else numbers
        sides, rounding, is_yes_or_no = [], 0.0, True
        for side in self.question.sides:
            try:
                measured = evaluator.read(side, kind)
                sides.append(single(measured.value, side, kind))
            except NotFinite as error:
                raise error.on_seed(seed, self.question.noun) from None
            except ClaimError as error:
                raise ClaimError(f"On {self.question.noun} {seed}, {error}.") from None
            except Exception as error:
                error.add_note(f"Raised while computing {side} on {self.question.noun} {seed}.")
                raise
            rounding += float(np.max(measured.rounding))
            is_yes_or_no &= measured.is_yes_or_no or not side.inputs
        self._operands = [quantity for quantity, _ in evaluator.operands]
        operands = tuple(_summary(value) for _, value in evaluator.operands)
        compared = tuple(float(np.max(each)) for each in measured.compared if np.size(each) == 1)
        value = _value_of(self.question, seed, sides)
        mapped = tuple(map(_summary_of_any, evaluator.mapped))
        return Observation(
            seed, value, tuple(sides), rounding, operands, compared, is_yes_or_no, mapped
        )

    def outcomes(
        self, keyed: KeyedExperiment, observations: list[Observation] | None = None
    ) -> dict[int, tuple[float, ...]]:
        """By seed, the operands that came of this task: in the sample, or in these observations."""
        columns = [
            column
            for column, quantity in enumerate(self._operands)
            if any(
                self.keyed_of[experiment].key == keyed.key for experiment in quantity.experiments
            )
        ]
        return {
            o.seed: tuple(o.operands[column] for column in columns)
            for o in observations or self.observations
        }


def _mean_of(members: list[Observation]) -> Observation:
    sides = np.array([o.sides for o in members])
    return Observation(
        seed=members[0].seed,
        value=float(np.mean([o.value for o in members])),
        sides=tuple(sides.mean(axis=0).tolist()),
        rounding=max(o.rounding for o in members),
        operands=tuple(np.mean([o.operands for o in members], axis=0).tolist()),
    )


def _summary(value: np.ndarray) -> float:
    """Reduce an operand to one number, by which to tell whether it has changed.

    An array's mean will do, if an infinite entry does not hide the others. NaN, which would differ
    from itself, counts as infinity.
    """
    if value.ndim:
        return float((value[np.isfinite(value)] / max(value.size, 1)).sum())
    return math.inf if math.isnan(value) else float(value)


def _summary_of_any(value: object) -> float:
    """Each NaN is a new one, and so differs from every other seed's."""
    array = as_array(value)
    return _summary(array) if array is not None and np.isfinite(array).all() else float("nan")


def _value_of(question: Question, seed: int, sides: list[float]) -> float:
    value, bounds = sides[0] - sum(sides[1:]), question.bounds
    if not math.isfinite(value):
        raise NotFinite("the difference of the two sides overflows", value).on_seed(
            seed, question.noun
        )
    if bounds and not bounds[0] <= value <= bounds[1]:
        measured = " - ".join(map(str, question.sides))
        raise ClaimError(
            f"On {question.noun} {seed}, {measured} is {value!r}, outside bounds={bounds}."
        )
    return value
