"""The trials that one check has read so far, and the observations that it has made of them.

Two words recur. A "seed" is the number that picks a draw, so on examples it is an index into their
list. A "position" counts the seeds from 0, in the order in which the check has read them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace as replace_fields
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.on_trials.experiment_inputs import input_digests
from pytest_claims.checks.on_trials.observation import Observation, make_observation, mean_of_group
from pytest_claims.checks.on_trials.usage import TrialUse
from pytest_claims.checks.question import Question
from pytest_claims.quantities.base import BaseQuantity, Evaluator
from pytest_claims.record import Basis, Check, ExperimentEntry
from pytest_claims.trials.cache.dependencies import Dependencies
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.draws import Draw, DrawsWithAllProperties
from pytest_claims.trials.experiments.examples import ExampleDraws
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.result_buffer import ResultBuffer
from pytest_claims.units import PERCENT

__tracebackhide__ = True

Operands = tuple[float, ...]  # the raw numbers that a check reads of one experiment on one seed


class TrialOrigin(NamedTuple):
    """Where and when one trial of a sample ran, which shows what else could have affected it.

    Attributes
    ----------
    producer
        The call of a verb that computed it.
    process
        The id of the process that it ran in.
    turn
        How many trials that process had run before it.
    is_reused
        Whether it comes from an earlier run.
    positions
        The positions in the sample that it gave results for. Only a batch has more than one.
    """

    producer: str
    process: str
    turn: int
    is_reused: bool
    positions: list[int]


class TrialSample:
    """The sample of one check on trials, which grows seed by seed.

    Attributes
    ----------
    keyed_of
        Maps each experiment of the question to its keyed experiment.
    keyed_experiments
        The keyed experiments that have to run. Two identical calls of `trial` are two entries in
        `keyed_of`, but they have the same key, and so only one entry here.
    seeds
        The seed at each position.
    observations
        The observation at each position. The last is missing if its results could not be evaluated.
    uses
        An entry for each trial that was read.
    """

    def __init__(
        self,
        question: Question,
        keyed_of: dict[Experiment, KeyedExperiment],
        buffer: ResultBuffer,
        run_id: str,
    ) -> None:
        """Start an empty sample, which will keep its results in the claim's `buffer`.

        `run_id` is the id of this run, by which a result from an earlier run is recognised.
        """
        by_key = {keyed.key: keyed for keyed in keyed_of.values()}
        self.question = question
        self.keyed_of = keyed_of
        self.keyed_experiments = list(by_key.values())
        self.seeds: list[int] = []
        self.observations: list[Observation] = []
        self.uses: list[TrialUse] = []
        self._buffer = buffer
        self._run_id = run_id

        # The trials that were read, by the experiment's key and then by the name of the draw.
        self._origins: dict[str, dict[str, TrialOrigin]] = {key: {} for key in by_key}
        self._seconds = dict.fromkeys(by_key, 0.0)  # the total time of each key's trials
        # The files and variables that each key's trials were seen to read, for the record.
        self._dependencies: dict[str, Dependencies] = {key: {} for key in by_key}

        # The quantity behind each operand of an observation, which is the same on every seed.
        self._operand_sources: list[BaseQuantity] = []

        # On examples: how many were skipped as exact copies of earlier ones, and how many were not.
        self._copies_skipped = 0
        self._distinct_examples: int | None = None  # known only once the list has run out

    # Reading

    def seeds_to_read(self, block: int) -> Iterator[int]:
        """Return the seeds to read, in order and up to the budget.

        If a list holds the same example twice, the second copy is no new evidence, and is skipped.
        """
        in_order = self.question.seeds_in_order(block)
        example_draws = self._example_draws()
        # With the seeds of `reproduces`, or with groups, the author has said what is to be read.
        keeps_copies = self.question.has_fixed_seeds or self.question.is_by_group
        if example_draws is None or keeps_copies:
            return iter(in_order)
        return self._skip_and_count_copies(in_order, example_draws)

    def _skip_and_count_copies(
        self, indices: Iterable[int], example_draws: ExampleDraws
    ) -> Iterator[int]:
        """Yield the indices of examples that are no exact copies of earlier ones, up to the budget.

        The record needs two counts, which are kept as the indices are read. `_copies_skipped` grows
        with each copy. `_distinct_examples` is set only if the list ends before the budget does.
        """
        count = 0
        for index in indices:
            if example_draws.is_duplicate(index):  # it is no new evidence
                self._copies_skipped += 1
                continue
            yield index
            count += 1
            if count == self.question.max_seeds:
                return
        self._distinct_examples = count

    def _example_draws(self) -> ExampleDraws | None:
        """Return the draws of the first experiment that is on examples, if any is."""
        for keyed in self.keyed_experiments:
            draws = keyed.draws
            if isinstance(draws, DrawsWithAllProperties):  # a wrapper around the ordinary draws
                draws = draws.plain
            if isinstance(draws, ExampleDraws):
                return draws
        return None

    def add(self, seed: int, results: list[TrialResult]) -> Observation:
        """Add a seed's results, one for each of `keyed_experiments`, and return its observation.

        The seed and its results are kept even if evaluating them raises.
        """
        by_key = {}
        for keyed, result in zip(self.keyed_experiments, results, strict=True):
            self._buffer.add(keyed, seed, result)
            self._note_trial(keyed, keyed.draws[seed], result)
            by_key[keyed.key] = result
        self.seeds.append(seed)
        evaluator = self._evaluator_of(by_key)
        observation = make_observation(self.question, seed, evaluator)
        self.observations.append(observation)
        # Every seed has the same sources, so the latest seed's stand for all.
        self._operand_sources = [operand.quantity for operand in evaluator.operands]
        return observation

    def _note_trial(self, keyed: KeyedExperiment, draw: Draw, result: TrialResult) -> None:
        """Note a trial's origin, use, time and dependencies, and the position that it fills.

        A batch fills several positions, and all but the position is noted only the first time.
        """
        origins = self._origins[keyed.key]
        if draw.name not in origins:
            use = TrialUse.from_result(keyed, draw, result, self._run_id)
            self.uses.append(use)
            self._seconds[keyed.key] += result.seconds
            self._dependencies[keyed.key].update(result.read_states)
            origins[draw.name] = TrialOrigin(
                result.producer, result.process, result.turn, is_reused=use.reused, positions=[]
            )
        position = len(self.seeds)  # `add` has not appended this seed yet
        origins[draw.name].positions.append(position)

    def observe(self, seed: int, results: dict[str, TrialResult]) -> Observation:
        """Evaluate the question on one seed's results, given by key, without adding them."""
        return make_observation(self.question, seed, self._evaluator_of(results))

    def _evaluator_of(self, results: dict[str, TrialResult]) -> Evaluator:
        """Make an evaluator that computes quantities from one seed's results, given by key."""

        def value_of(experiment: Experiment) -> Any:
            """Decode the experiment's result, as a fresh copy."""
            return results[self.keyed_of[experiment].key].value()

        # Results with 16-bit floats have a coarser rounding. This is their epsilon, or else 0.
        half_precision = max(result.half_precision for result in results.values())
        return Evaluator(value_of, half_precision)

    def merge_groups(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        """Yield one observation for each group of examples, as soon as the group is whole.

        The examples of a group arrive one after another. Without groups, and for `usually`, which
        reads only one example of each, the observations pass through as they are.
        """
        examples = self.question.examples
        averages_groups = self.question.is_by_group and self.question.verb != "usually"
        if not averages_groups or not examples or examples.groups is None:
            yield from observations
            return
        group_of_example = examples.groups
        group_sizes = np.bincount(group_of_example)
        members: list[Observation] = []
        for observation in observations:
            members.append(observation)
            group = group_of_example[observation.seed]
            if len(members) == group_sizes[group]:
                yield mean_of_group(members)
                members = []

    # Looking back at what was read

    def result_at(self, keyed: KeyedExperiment, position: int) -> TrialResult:
        """Return the experiment's result on the seed at this position."""
        return self._buffer.get(keyed, self.seeds[position])

    def results_on(self, seed: int) -> dict[str, TrialResult]:
        """Return each experiment's result on a seed that has been read, by key."""
        return {keyed.key: self._buffer.get(keyed, seed) for keyed in self.keyed_experiments}

    def origins(self, keyed: KeyedExperiment) -> list[TrialOrigin]:
        """List the experiment's trials, in the order in which they were read."""
        return list(self._origins[keyed.key].values())

    def first_seed(self, origin: TrialOrigin) -> int:
        """Return the seed of a trial. For a batch, return the first of its seeds that was read."""
        return self.seeds[origin.positions[0]]

    def seconds(self, keyed: KeyedExperiment) -> float:
        """Return how long all the experiment's trials took together."""
        return self._seconds[keyed.key]

    def observe_substitutes(
        self, seed: int, keyed: KeyedExperiment, results: Iterable[TrialResult]
    ) -> list[Observation]:
        """Return what the check would have seen on a seed, had `keyed` given each of `results`.

        There is one observation for each of `results`. The other experiments keep their actual
        results.
        """
        actual = self.results_on(seed)
        return [self.observe(seed, actual | {keyed.key: result}) for result in results]

    def operands_by_seed(self, keyed: KeyedExperiment) -> dict[int, Operands]:
        """Return, for each seed of the sample, the operands that came from this experiment."""
        indices = self._operand_indices(keyed)
        return {
            observation.seed: _operands_at(observation, indices)
            for observation in self.observations
        }

    def operands_in(self, keyed: KeyedExperiment, observation: Observation) -> Operands:
        """Return those of an observation's operands that came from this experiment."""
        return _operands_at(observation, self._operand_indices(keyed))

    def _operand_indices(self, keyed: KeyedExperiment) -> list[int]:
        """Return the indices into `Observation.operands` of this experiment's operands."""
        # Identical experiments share a key, and so their results.
        experiments = {
            experiment
            for experiment, its_keyed in self.keyed_of.items()
            if its_keyed.key == keyed.key
        }
        return [
            index
            for index, source in enumerate(self._operand_sources)
            if experiments.intersection(source.experiments)
        ]

    # Describing the sample in the record

    def question_as_read(self) -> Question:
        """Return the question, with its limits lowered if the list had too few distinct examples.

        Neither the budget nor the seeds before support then exceed the number of those examples.
        """
        available = self._distinct_examples
        if available is None:
            return self.question
        seeds_before_support = self.question.seeds_before_support
        if seeds_before_support is not None:
            seeds_before_support = min(seeds_before_support, available)
        return replace_fields(
            self.question, max_seeds=available, seeds_before_support=seeds_before_support
        )

    def with_basis_and_unit(self, check: Check) -> Check:
        """Return the check with a basis, if its observations are not simply its examples.

        That is so if the examples are in groups, in which case the unit is set too, or if copies of
        examples were skipped.
        """
        examples = self.question.examples
        if examples is None:
            return check
        if self.question.is_by_group:
            basis = Basis(kind="groups", noun=examples.noun, count=examples.observation_count)
            return replace(check, basis=basis, unit=self._unit_of_groups(check))
        if not self._copies_skipped:
            return check
        return replace(check, basis=self._basis_of_distinct_examples(len(examples)))

    def _basis_of_distinct_examples(self, list_length: int) -> Basis:
        """Return a basis that counts the list's distinct examples.

        The record has no kind of basis for copies, so an example with its copies counts as a group.
        """
        if self._distinct_examples is not None:
            return Basis(kind="groups", noun="example", count=self._distinct_examples)
        # The list was not read to its end, so the unread examples are taken to be distinct.
        return Basis(kind="groups", noun="example", count=list_length - self._copies_skipped)

    def notes_on_copies(self) -> list[str]:
        """Return a note on how many copies of examples were skipped, or none if none were."""
        if not self._copies_skipped:
            return []
        return [
            f"Skipped exact copies of examples that were read already: {self._copies_skipped:,}."
        ]

    def _unit_of_groups(self, check: Check) -> str | None:
        """Return the unit of a check on groups: the author's own, or else "%" for a yes or no.

        If each example gives a yes or no, the mean of a group is its share of yeses.
        """
        if check.unit:
            return check.unit
        if check.is_share:
            return None  # reports show such a check in per cent anyway
        are_yes_or_no = all(observation.is_condition for observation in self.observations)
        return PERCENT if are_yes_or_no else None

    def experiment_entries(self) -> list[ExperimentEntry]:
        """Describe each experiment for the record."""
        return [
            ExperimentEntry(
                call=keyed.experiment.text,
                unshared=keyed.why_unshared,
                seconds=self.seconds(keyed),
                inputs=input_digests(keyed, self._dependencies[keyed.key]),
            )
            for keyed in self.keyed_experiments
        ]


def _operands_at(observation: Observation, indices: list[int]) -> Operands:
    return tuple(observation.operands[index] for index in indices)
