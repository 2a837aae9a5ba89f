"""Turns the arguments of each verb into the questions that it asks.

Each `ask_...` function starts from a blank question, which has only the verb, the label and whether
the claim expects to be refuted. It fills in the sides, the region and the limits, and raises
ClaimError for misuse. `verb_arguments.py` checks the single arguments, and `limits.py` works out
alpha and the numbers of seeds. The questions of a table are made in `results_table.py`.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pytest_claims.checks.limits import RequestedLimits, as_measurement, with_limits
from pytest_claims.checks.question import Question
from pytest_claims.checks.verb_arguments import (
    as_bounds,
    as_level,
    as_plain_number,
    as_positive_number,
    as_seeds,
    as_share,
    as_sides,
)
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import distinct_names
from pytest_claims.record import Verb
from pytest_claims.rules.samples import Interval
from pytest_claims.settings import Settings

# Papers and lessons most often report the mean of the seeds 0 to 4.
_DEFAULT_SEEDS_TO_REPRODUCE = range(5)


def ask_comparison(
    blank: Question,
    *,
    a: object,
    b: object,
    margin: object,
    resolution: object,
    bounds: object,
    limits: RequestedLimits,
    settings: Settings,
) -> list[Question]:
    """Make the question of `greater`, `less` or `equal`, or one for each rival if `b` is a dict."""
    without_sides = _with_region_and_options(blank, margin, resolution, bounds)
    if isinstance(a, Mapping):
        raise ClaimError(f"The dict of rivals comes second: claim.{blank.verb}(ours, rivals).")
    if isinstance(b, Mapping):
        questions = _one_for_each_rival(without_sides, ours=a, rivals=b)
    else:
        questions = [replace(without_sides, sides=as_sides(a, b))]
    return [with_limits(question, limits, settings) for question in questions]


def _with_region_and_options(
    blank: Question, margin: object, resolution: object, bounds: object
) -> Question:
    """Fill in the region that the margin gives, and `resolution` and `bounds` if they are given."""
    region = _region_of(blank.verb, margin)
    question = replace(blank, region=region)
    if resolution is not None:
        question = replace(question, resolution=as_positive_number("resolution", resolution))
    if bounds is not None:
        question = replace(question, bounds=as_bounds(bounds, region))
    return question


def _region_of(verb: Verb, margin: object) -> Interval:
    """Return where `greater`, `less` or `equal` with this margin claims that mean(a - b) lies."""
    if verb == "equal":
        within = as_positive_number("within", margin)
        return (-within, within)
    by = as_plain_number("by", margin)
    if verb == "greater":
        return (by, math.inf)
    return (-math.inf, -by)


def _one_for_each_rival(
    without_sides: Question, ours: object, rivals: Mapping[Any, object]
) -> list[Question]:
    """Copy the question for each rival, with that rival as its second side and in its label.

    With the label "accuracy" and the rivals {"knn": ..., "svm": ...}, the copies are labelled
    "accuracy: knn" and "accuracy: svm".
    """
    if not rivals:
        raise ClaimError("There are no rivals: the dict is empty, so nothing would be checked.")
    names = distinct_names(list(rivals), "rivals")
    questions = []
    for name, rival in zip(names, rivals.values(), strict=True):
        named_rival = _named_by_default(rival, name)
        try:
            sides = as_sides(ours, named_rival)
        except ClaimError as error:
            raise ClaimError(f"Against the rival {name!r}: {error}") from None
        label = f"{without_sides.label}: {name}" if without_sides.label else name
        questions.append(replace(without_sides, label=label, sides=sides))
    return questions


def _named_by_default(rival: object, name: str) -> object:
    """Give a rival the `name` that it has in the dict, if it is a quantity with no name yet."""
    if not name:  # the dict's key was an empty string
        return rival
    if isinstance(rival, Quantity) and not rival.name:
        return rival.named(name)
    return rival


def ask_usually(
    blank: Question,
    *,
    condition: object,
    share: object,
    limits: RequestedLimits,
    settings: Settings,
) -> list[Question]:
    """Make the question of `usually`: whether the mean of a yes or no is above the share."""
    region = (as_share(share), math.inf)
    question = replace(blank, sides=as_sides(condition), region=region)
    return [with_limits(question, limits, settings)]


def ask_reproduces(
    blank: Question, *, a: object, figure: object, seeds: Iterable[int] | None, within: object
) -> list[Question]:
    """Make the question of `reproduces`: whether the mean on fixed seeds is near `figure`.

    `figure` is a number that the source text has printed, and not a picture.
    """
    printed = as_plain_number("figure", figure)
    margin = as_positive_number("within", within)
    region = (printed - margin, printed + margin)
    question = replace(blank, printed=printed, region=region, sides=as_sides(a))
    return [replace(question, seeds=_seeds_to_reproduce(question, seeds))]


def _seeds_to_reproduce(question: Question, given: Iterable[int] | None) -> list[int]:
    """Return the seeds that the author has `given`, or else the default seeds of `reproduces`.

    The default is the index of every example if the question has a list, and otherwise 0 to 4.
    Raises ClaimError if seeds are given for recorded runs, or if the side mixes lists of examples.
    """
    examples = question.examples  # this raises the error for mixed lists, so it comes first
    if given is not None:
        seeds = as_seeds(given)
        is_only_trials = not question.is_recorded and bool(question.experiments)
        if not is_only_trials:
            raise ClaimError("All recorded runs count. Choose some with .where(seed=[...]).")
        return seeds
    if examples is not None:
        return as_seeds(range(len(examples)))
    return list(_DEFAULT_SEEDS_TO_REPRODUCE)


def ask_measure(
    blank: Question, *, a: object, b: object, seeds: int | None, level: object
) -> list[Question]:
    """Make the question of `measure`, for the mean of `a`, or of `a - b` unless `b` is None."""
    sides = as_sides(a) if b is None else as_sides(a, b)
    question = replace(blank, sides=sides, level=as_level(level))
    return [as_measurement(question, seeds)]
