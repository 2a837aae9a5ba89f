"""A check's alpha and its numbers of seeds, from its own keywords and from the run's settings."""

from dataclasses import replace
from typing import TypedDict

from pytest_claims.checks.question import Question, plain_number
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.values import is_whole
from pytest_claims.rules.sequences import FIRST_LOOK, Interval
from pytest_claims.seeds import MAX_SEEDS
from pytest_claims.settings import KINDS, Settings

BUDGET = 128
# The t rule can't allow for a failure that its sample has not met, so it reads this many before it
# supports. 30 seeds miss a failure of one run in ten 4% of the time. Where the claim is that there
# is no harm, 64 miss it 0.1% of the time. On examples, one failure in twenty is ordinary.
LEAST_SEEDS, LEAST_FOR_NO_HARM, LEAST_EXAMPLES = 30, 64, 128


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
    known = Limits if question.verb == "usually" else MeanOptions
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
    if seeds is not None or not question.is_by_seed:
        return _looking_once(question, seeds, [name for name, count in own.items() if count])
    fewest = settings.forced_min_seeds or own["min_seeds"] or settings.min_seeds
    most = settings.forced_max_seeds or own["max_seeds"] or settings.max_seeds
    if question.examples is not None:
        most = min(most or MAX_SEEDS, question.examples.count)
    most = int(most or max(BUDGET, fewest or 0))
    question = replace(question, min_seeds=fewest and min(int(fewest), most), max_seeds=most)
    if question.verb == "usually" or question.bounds:
        return question
    least = max(question.min_seeds or _least_by_default(question), FIRST_LOOK)
    return replace(question, least_seeds=min(least, most))


def _least_by_default(question: Question) -> int:
    if question.examples is not None:
        return LEAST_EXAMPLES
    return LEAST_FOR_NO_HARM if _claims_no_harm(question) else LEAST_SEEDS


def _claims_no_harm(question: Question) -> bool:
    """Whether it would hold of two sides that are the same, also if written as `a - b > -0.01`."""
    (low, high), (a, b) = question.region, question.sides
    if_the_same = (a.constant or 0.0) - (b.constant or 0.0)
    return low < 0 < high or (len(question.experiments) > 1 and low < if_the_same < high)


def measuring(question: Question, seeds: int | None) -> Question:
    if question.examples is not None and seeds is None:
        if question.examples.count < 2:
            raise ClaimError(f"The list has one {question.examples.noun}, and a range needs two.")
        seeds = min(question.examples.count, MAX_SEEDS)
    if question.experiments and seeds is None and (question.is_by_seed or not question.summaries):
        raise ClaimError("A measurement needs its number of seeds beforehand, as in seeds=30.")
    return _looking_once(question, seeds, [])


def _looking_once(question: Question, seeds: int | None, also_given: list[str]) -> Question:
    if not question.experiments:
        if unused := ["seeds"] * (seeds is not None) + also_given:
            raise ClaimError(f"All recorded runs count, so {unused[0]}= has no use here.")
        return replace(question, one_look=True)
    if seeds is None and question.summaries:
        return replace(question, one_look=True)  # a task on examples reads its whole list
    if seeds is None:
        raise ClaimError(
            "To compare trials with recorded runs, say how many to run, as in seeds=5."
        )
    if not (is_whole(seeds) and 2 <= seeds <= MAX_SEEDS):
        raise ClaimError(f"seeds must be how many to run, from 2 to {MAX_SEEDS}, not {seeds!r}.")
    if also_given:
        raise ClaimError(
            f"seeds= is the exact number, and {also_given[0]}= is for a check that stops by "
            "itself. Give one of them."
        )
    if question.examples is not None and seeds > question.examples.count:
        raise ClaimError(
            f"seeds={seeds} asks for more than the list's {question.examples.count:,} "
            f"{question.examples.noun}s, and none is read twice."
        )
    return replace(question, one_look=True, max_seeds=int(seeds))
