"""The one decision: a question and a source of observations give a check."""

import math
import sys
import time
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError, NotFinite, explain
from pytest_claims.record import Check, ExperimentEntry, as_ends, as_number
from pytest_claims.rules import Rule, rule_for
from pytest_claims.rules.sequences import mean_and_spread
from pytest_claims.seeds import MOST_SEEDS


class Observation(NamedTuple):
    seed: int
    sides: list[float]


class Provenance(NamedTuple):
    """Where the observations so far came from."""

    experiments: list[ExperimentEntry]
    replay: str | None  # the command that shows the latest one again


class Source(Protocol):
    def observe(self, question: Question) -> Generator[Observation, None, None]:
        """In a fixed order, and no more than the question allows. Closed once it is decided."""

    def provenance(self) -> Provenance:
        """Of the latest question."""


class Aborted(Exception):
    """Deciding ended in an error. `check` holds what was known by then."""

    def __init__(self, check: Check, error: BaseException) -> None:
        if check.replay:
            error.add_note(f"Replay it with: {check.replay}")
        self.check, self.error = replace(check, verdict="error", error=explain(error)), error


def unanswered(question: Question) -> Check:
    betting = question.verb == "usually" or question.bounds
    return Check(
        key=question.key,
        label=question.label,
        verb=question.verb,
        verdict=None,
        region=as_ends(question.region),
        alpha=question.alpha,
        rule=None if not question.alpha else "betting" if betting else "t",
        resolution=question.resolution,
        bounds=question.bounds,
        max_seeds=question.max_seeds,
        printed=question.printed,
        sides=[str(side) for side in question.sides],
    )


def decide(question: Question, source: Source) -> Check:
    """Raises `Aborted` in place of any error."""
    __tracebackhide__ = True
    q, started = question, time.perf_counter()
    rule: Rule = rule_for(q.verb, q.region, q.alpha, q.resolution, q.bounds)
    _refuse_hopeless(question, rule)
    seeds, rows, values, rounding = [], [], [], 0.0
    try:
        with closing(source.observe(question)) as observations:
            for seed, sides in observations:
                values.append(value_of(question, seed, sides))
                seeds.append(seed)
                rows.append(sides)
                # Subtracting two large sides leaves a few units of their last digit as noise.
                rounding = max(rounding, 4 * sys.float_info.epsilon * max(map(abs, sides)))
                if rule.is_decided(np.array(values), rounding):
                    break
    except BaseException as error:
        if isinstance(error, NotFinite):
            seeds, values = [*seeds, error.seed], [*values, error.value]
        check = replace(unanswered(question), seeds=seeds, values=list(map(as_number, values)))
        raise Aborted(replace(check, **source.provenance()._asdict()), error) from None
    found = rule.conclude(np.array(values), rounding)
    return replace(
        unanswered(question),
        **found._asdict() | {"interval": as_ends(found.interval)},
        seeds=seeds,
        values=values,
        estimate=mean_and_spread(np.array(values))[0],
        means=[mean_and_spread(side)[0] for side in np.array(rows).T if len(q.sides) == 2],
        experiments=source.provenance().experiments,
        seconds=time.perf_counter() - started,
    )


def value_of(question: Question, seed: int, sides: list[float]) -> float:
    value, bounds = sides[0] - sum(sides[1:]), question.bounds
    if not math.isfinite(value):
        raise NotFinite("the difference of the two sides overflows", value).on_seed(seed)
    if bounds and not bounds[0] <= value <= bounds[1]:
        measured = " - ".join(map(str, question.sides))
        raise ClaimError(f"On seed {seed}, {measured} is {value!r}, outside bounds={bounds}.")
    return value


def _refuse_hopeless(question: Question, rule: Rule) -> None:
    fewest, budget = rule.fewest_seeds(), question.max_seeds
    if budget and (fewest is None or fewest > budget):
        needed = f"at least {fewest}" if fewest else f"over {MOST_SEEDS}"
        refusal = ClaimError(
            f"A budget of max_seeds={budget} can never support this check: at alpha "
            f"{question.alpha:g} it takes {needed} seeds even if every one agrees."
        )
        raise Aborted(unanswered(question), refusal)
