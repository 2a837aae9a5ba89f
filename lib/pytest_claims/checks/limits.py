"""A check's alpha and its numbers of seeds, from its own keywords and from the run's settings."""

from dataclasses import replace
from typing import TypedDict

from pytest_claims.checks.question import Question, is_whole, plain_number
from pytest_claims.errors import ClaimError
from pytest_claims.rules.sequences import Interval
from pytest_claims.seeds import MOST_SEEDS
from pytest_claims.settings import KINDS, Settings


class Limits(TypedDict, total=False):
    """The keywords of every verb that makes an inference."""

    alpha: float | None
    min_seeds: int | None
    max_seeds: int | None
    seeds: int | None
    label: str | None


class MeanOptions(Limits, total=False):
    """The keywords of the verbs that test a mean."""

    resolution: float | None
    bounds: Interval | None


def with_limits(question: Question, options: Limits, settings: Settings) -> Question:
    """The command line beats a check's own keyword, which beats the configuration."""
    known, default_budget = (Limits, 128) if question.verb == "usually" else (MeanOptions, 64)
    if unknown := options.keys() - known.__annotations__.keys():
        names = ", ".join(known.__annotations__)
        raise TypeError(f"claim.{question.verb} has no keyword {min(unknown)!r}, only {names}.")
    alpha, seeds = options.get("alpha"), options.get("seeds")
    own = {"min_seeds": options.get("min_seeds"), "max_seeds": options.get("max_seeds")}
    if alpha is not None and not KINDS["alpha"].accepts(plain_number("alpha", alpha)):
        raise ClaimError(f"alpha must be {KINDS['alpha'].form}, not {alpha!r}.")
    for name, count in own.items():
        if count is not None and not (is_whole(count) and KINDS[name].accepts(count)):
            raise ClaimError(f"{name} must be {KINDS[name].form}, not {count!r}.")
    question = replace(question, alpha=float(settings.forced_alpha or alpha or settings.alpha))
    if seeds is not None or question.is_recorded:
        return _looking_once(question, seeds, [name for name, count in own.items() if count])
    least = settings.forced_min_seeds or own["min_seeds"] or settings.min_seeds
    most = settings.forced_max_seeds or own["max_seeds"] or settings.max_seeds
    if question.examples is not None:
        _refuse_more_than_the_list(question, "min_seeds", least)
        most = min(most or MOST_SEEDS, len(question.examples))
    most = most or default_budget
    if least and least > most:
        raise ClaimError(
            f"min_seeds={least} is above the budget, max_seeds={most}. Raise max_seeds too."
        )
    return replace(question, min_seeds=least and int(least), max_seeds=int(most))


def measuring(question: Question, seeds: int | None) -> Question:
    if question.examples is not None and seeds is None:
        seeds = min(len(question.examples), MOST_SEEDS)
    if question.experiments and seeds is None:
        raise ClaimError("A measurement needs its number of seeds beforehand, as in seeds=30.")
    return _looking_once(question, seeds, [])


def _looking_once(question: Question, seeds: int | None, also_given: list[str]) -> Question:
    if not question.experiments:
        if unused := ["seeds"] * (seeds is not None) + also_given:
            raise ClaimError(f"All recorded runs count, so {unused[0]}= has no use here.")
        return replace(question, one_look=True)
    if seeds is None:
        raise ClaimError(
            "To compare trials with recorded runs, say how many to run, as in seeds=5."
        )
    if not (is_whole(seeds) and 2 <= seeds <= MOST_SEEDS):
        raise ClaimError(f"seeds must be how many to run, from 2 to {MOST_SEEDS}, not {seeds!r}.")
    if also_given:
        raise ClaimError(
            f"seeds= is the exact number, and {also_given[0]}= is for a check that stops by "
            "itself. Give one of them."
        )
    _refuse_more_than_the_list(question, "seeds", seeds)
    return replace(question, one_look=True, max_seeds=int(seeds))


def _refuse_more_than_the_list(question: Question, keyword: str, count: int | None) -> None:
    if question.examples is not None and count and count > len(question.examples):
        raise ClaimError(
            f"{keyword}={count} asks for more than the list's {len(question.examples):,} examples, "
            "and none is read twice."
        )
