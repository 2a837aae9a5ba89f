"""The one decision: a question and a source of observations give a check."""

import time
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from pytest_claims import units
from pytest_claims.checks import identical, remarks
from pytest_claims.checks.quantity import Quantity
from pytest_claims.checks.question import Question
from pytest_claims.checks.source import Observation, Source
from pytest_claims.errors import ClaimError, NotFinite, explain
from pytest_claims.record import Check, Condition, as_ends, as_number
from pytest_claims.rules import Rule, rule_for
from pytest_claims.rules.sequences import mean_and_spread
from pytest_claims.seeds import MOST_SEEDS

# A look reads the whole sample. Beyond this many seeds the looks thin out, to keep time linear.
_SEEDS_WITH_EVERY_LOOK = 1024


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
        names=[side.name for side in question.sides],
        unit=None if question.verb == "usually" else _unit_of(question.sides),
    )


def _unit_of(sides: Sequence[Quantity]) -> str | None:
    return units.shared([side.unit for side in sides])


def _condition(question: Question, sample: list[Observation]) -> Condition | None:
    if question.verb != "usually" or not (comparison := question.sides[0].comparison):
        return None
    symbol, sides = comparison
    return Condition(
        symbol=symbol,
        sides=list(map(str, sides)),
        names=[side.name for side in sides],
        unit=_unit_of(sides),
        means=[mean_and_spread(side)[0] for side in np.array([o.compared for o in sample]).T],
    )


def decide(question: Question, source: Source) -> Check:
    """Raises `Aborted` in place of any error."""
    __tracebackhide__ = True
    q, started = question, time.perf_counter()
    rule: Rule = rule_for(q.verb, q.region, q.alpha, q.resolution, q.bounds)
    _refuse_hopeless(question, rule)
    sample: list[Observation] = []
    try:
        _fill(sample, question, source, rule)
        while not source.confirm(question, sample):
            _fill(sample, question, source, rule)
    except BaseException as error:
        seeds, values = [o.seed for o in sample], [o.value for o in sample]
        if isinstance(error, NotFinite):
            seeds, values = [*seeds, error.seed], [*values, error.value]
        check = replace(unanswered(question), seeds=seeds, values=list(map(as_number, values)))
        raise Aborted(replace(check, **source.provenance()._asdict()), error) from None

    x = np.array([o.value for o in sample])
    found = rule.conclude(x, max(o.rounding for o in sample))
    if found.identical and identical.is_evidence(question, sample):
        found = found._replace(verdict="supported")
    provenance, sides = source.provenance(), np.array([o.sides for o in sample]).T
    return replace(
        unanswered(question),
        **found._asdict() | {"interval": as_ends(found.interval)},
        seeds=[o.seed for o in sample],
        values=x.tolist(),
        estimate=mean_and_spread(x)[0],
        means=[mean_and_spread(side)[0] for side in sides if len(sides) == 2],
        condition=_condition(question, sample),
        experiments=provenance.experiments,
        verified=provenance.verified,
        notes=[*provenance.notes, *remarks.on_sample(question, sample, found)],
        seconds=time.perf_counter() - started,
    )


def _fill(sample: list[Observation], question: Question, source: Source, rule: Rule) -> None:
    """Read from the start until the question is decided. What was read survives an error."""
    __tracebackhide__ = True
    sample.clear()
    values, rounding, next_look = [], 0.0, 1
    with closing(source.observe(question)) as observations:
        for observation in observations:
            sample.append(observation)
            values.append(observation.value)
            rounding = max(rounding, observation.rounding)
            if len(sample) == next_look:
                next_look += 1 + next_look // _SEEDS_WITH_EVERY_LOOK
                x = np.array(values)
                if rule.is_decided(x, rounding) or identical.is_evidence(question, sample):
                    return


def _refuse_hopeless(question: Question, rule: Rule) -> None:
    fewest, budget = rule.fewest_seeds(), question.max_seeds
    if budget and not question.expects_refutation and (fewest is None or fewest > budget):
        needed = f"at least {fewest}" if fewest else f"over {MOST_SEEDS}"
        step = f" and resolution={question.resolution:g}" if question.resolution else ""
        refusal = ClaimError(
            f"A budget of max_seeds={budget} can never support this check: at alpha "
            f"{question.alpha:g}{step} it takes {needed} seeds even if every one agrees."
        )
        raise Aborted(unanswered(question), refusal)
