"""The inputs of a quantity: what it is computed from.

There are four kinds. An `Experiment` and a `ColumnQuery` give values by themselves. A `Summary`
and `Candidates` hold other quantities, which are their *parts*:

    trial(train)                    an Experiment
    runs["loss"]                    a ColumnQuery
    across({"go": a, "pong": b})    a Summary with the parts a and b
    best_of({0.1: a, 0.5: b})       Candidates with the parts a and b
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_claims.frames.query import ColumnQuery
from pytest_claims.record import BestDirection
from pytest_claims.trials.experiments.experiment import Experiment

# A `Quantity`. That class is built on this module, and so can't be named here.
AnyQuantity = Any


@dataclass(frozen=True, eq=False)
class Summary:
    """One number from all the rows or runs of some quantities: a metric, or a mean across tasks."""

    parts: tuple[AnyQuantity, ...]  # a metric's recorded columns, or the runs of each task

    @property
    def is_by_seed(self) -> bool:
        """Whether the summary can be computed for one seed at a time, and then averaged.

        That is False for a metric such as F1, which needs all its rows at once. The subclass
        `Across` overrides it: `across({"pong": trial(pong), "go": trial(go)})` has a value on each
        seed, which is the mean of the two results on that seed.
        """
        return False


@dataclass(frozen=True, eq=False)
class Tuning:
    """One call of `best_of`: how its candidates are to be scored, and which score wins."""

    id: str  # tells this call from all others, also in the other workers of the run
    text: str  # such as "best_of(train(rate=...))"
    label: str | None  # the author's name for the choice
    names: tuple[str, ...]  # of the candidates
    scores: tuple[AnyQuantity, ...]  # for each candidate, the quantity by which it is scored
    score_name: str  # what reports call those quantities, such as "val_accuracy"
    best: BestDirection
    seed_count: int  # on how many seeds or recorded runs each candidate is scored

    @property
    def inner_tunings(self) -> tuple["Tuning", ...]:
        """The other calls of `best_of` whose winners are needed to score these candidates.

        In `best_of({"adam": best_of(...), "sgd": best_of(...)})`, the outer tuning has two.
        """
        return tunings_of(self.scores)

    @property
    def is_recorded(self) -> bool:
        """Whether the candidates are scored on recorded runs, and not on trials."""
        return bool(self.scores[0].columns)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Several quantities, of which only the winner of a tuning will be read."""

    parts: tuple[AnyQuantity, ...]  # those quantities, in the order of the tuning's names
    tuning: Tuning


Input = Experiment | ColumnQuery | Summary | Candidates
Winners = Mapping[Tuning, int]  # for each tuning, the position of the candidate that it has chosen


def inputs_of(quantities: Iterable[AnyQuantity]) -> tuple[Input, ...]:
    """Return the inputs of all these quantities, each once and in their order."""
    inputs: list[Input] = []
    for quantity in quantities:
        inputs += quantity.inputs
    return tuple(dict.fromkeys(inputs))


def inputs_of_summaries(summaries: Iterable[Summary]) -> tuple[Input, ...]:
    """Return the inputs of the quantities that these summaries are computed from."""
    parts: list[AnyQuantity] = []
    for summary in summaries:
        parts += summary.parts
    return inputs_of(parts)


def with_candidates_unpacked(inputs: Iterable[Input]) -> tuple[Input, ...]:
    """Replace each `Candidates` among the inputs by the inputs of all its candidates.

    For the inputs of `best_of({0.1: trial(f), 0.5: trial(g)}) - trial(h)`, this gives the
    experiments f, g and h. Each input is returned once.
    """
    unpacked: list[Input] = []
    for source in inputs:
        if isinstance(source, Candidates):
            unpacked += with_candidates_unpacked(inputs_of(source.parts))
        else:
            unpacked.append(source)
    return tuple(dict.fromkeys(unpacked))


def with_winners_unpacked(inputs: Iterable[Input], winners: Winners) -> tuple[Input, ...]:
    """Replace each `Candidates` among the inputs by the inputs of its winner alone.

    For the inputs of `best_of({0.1: trial(f), 0.5: trial(g)}) - trial(h)`, this gives the
    experiments g and h if 0.5 has won. Each input is returned once.
    """
    unpacked: list[Input] = []
    for source in inputs:
        if isinstance(source, Candidates):
            winner = source.parts[winners[source.tuning]]
            unpacked += with_winners_unpacked(winner.inputs, winners)
        else:
            unpacked.append(source)
    return tuple(dict.fromkeys(unpacked))


def tunings_of(quantities: Iterable[AnyQuantity]) -> tuple[Tuning, ...]:
    """Return the tunings of all these quantities, each once and in their order."""
    tunings: list[Tuning] = []
    for quantity in quantities:
        tunings += quantity.tunings
    return tuple(dict.fromkeys(tunings))


def tunings_of_inputs(inputs: Iterable[Input]) -> tuple[Tuning, ...]:
    """Return every call of `best_of` that these inputs depend on, each once.

    If a candidate is itself a `best_of`, its tuning comes before the one that it competes in.
    """
    tunings: list[Tuning] = []
    for source in inputs:
        if isinstance(source, Summary):
            tunings += tunings_of(source.parts)
        elif isinstance(source, Candidates):
            tunings += [*tunings_of(source.parts), *source.tuning.inner_tunings, source.tuning]
    return tuple(dict.fromkeys(tunings))
