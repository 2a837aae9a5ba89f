"""The five verbs, and figures: what the `claim` fixture and `Session.claim` give."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol, TypedDict, Unpack

from pytest_claims.checks import question as valid
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.quantity import Quantity
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.record import Check, Verb
from pytest_claims.rules.sequences import Interval
from pytest_claims.seeds import MOST_SEEDS
from pytest_claims.settings import KINDS, Settings

Side = Quantity | float

_FIRST_FIVE = range(5)


class Answerer(Protocol):
    """What a verb hands its question to."""

    def __call__(self, verb: Verb, label: object, pose: Callable[[Question], Question]) -> Check:
        """Decide the question that `pose` makes of a blank one. Misuse raises inside `pose`."""


class Limits(TypedDict, total=False):
    """The keywords of every verb that makes an inference."""

    alpha: float | None
    max_seeds: int | None
    seeds: int | None
    label: str | None


class MeanOptions(Limits, total=False):
    """The keywords of the verbs that test a mean."""

    resolution: float | None
    bounds: Interval | None


class Claim:
    """Each call of a verb is a check. Under pytest it raises unless the check is supported."""

    def __init__(self, answer: Answerer, settings: Settings) -> None:
        self._answer, self._settings = answer, settings
        self.figure_requests: list[FigureRequest] = []

    def greater(self, a: Side, b: Side, by: float = 0, **options: Unpack[MeanOptions]) -> Check:
        """mean(a - b) > by. A negative `by` says "at most this much worse"."""
        __tracebackhide__ = True
        return self._compare("greater", a, b, by, options)

    def less(self, a: Side, b: Side, by: float = 0, **options: Unpack[MeanOptions]) -> Check:
        """mean(a - b) < -by."""
        __tracebackhide__ = True
        return self._compare("less", a, b, by, options)

    def equal(self, a: Side, b: Side, within: float, **options: Unpack[MeanOptions]) -> Check:
        """-within < mean(a - b) < within: evidence of sameness."""
        __tracebackhide__ = True
        return self._compare("equal", a, b, within, options)

    def usually(self, condition: Quantity, share: float, **options: Unpack[Limits]) -> Check:
        """The condition holds on more than this share of seeds."""
        __tracebackhide__ = True

        def pose(blank: Question) -> Question:
            if not 0 < (least := valid.plain_number("share", share)) < 1:
                raise ClaimError(
                    f"share must lie strictly between 0 and 1, not {share!r}: no number of seeds "
                    'can show "always" or "never". Try share=0.9.'
                )
            question = replace(blank, sides=valid.as_sides(condition), region=(least, math.inf))
            return self._with_options(question, options, Limits, default_budget=128)

        return self._answer("usually", options.get("label"), pose)

    def reproduces(
        self,
        a: Quantity,
        figure: float,
        seeds: Iterable[int] = _FIRST_FIVE,
        *,
        within: float,
        label: str | None = None,
    ) -> Check:
        """The mean on exactly these seeds is within `within` of a published figure."""
        __tracebackhide__ = True

        def pose(blank: Question) -> Question:
            printed, margin = valid.plain_number("figure", figure), valid.as_size("within", within)
            question = replace(blank, printed=printed, region=(printed - margin, printed + margin))
            question = replace(question, sides=valid.as_sides(a), seeds=valid.as_seeds(seeds))
            if question.is_recorded and seeds is not _FIRST_FIVE:
                raise ClaimError("All recorded runs count. Choose some with .where(seed=[...]).")
            return question

        return self._answer("reproduces", label, pose)

    def figure(self, draw: Callable[..., object], *quantities: Quantity, caption: str) -> None:
        """Attach a picture to the report, drawn when the claim ends as `draw(axes, *values)`.

        Each value is a list of one quantity's results on the seeds that this claim's checks used,
        so a figure never runs a trial.
        """
        if not callable(draw) or not all(isinstance(q, Quantity) for q in quantities):
            raise ClaimError("claim.figure takes a function that draws, then quantities.")
        self.figure_requests.append(FigureRequest(draw, quantities, str(caption)))

    def _compare(self, verb: Verb, a: Side, b: Side, margin: float, options: MeanOptions) -> Check:
        __tracebackhide__ = True

        def pose(blank: Question) -> Question:
            if verb == "equal":
                region = (-(within := valid.as_size("within", margin)), within)
            else:
                by = valid.plain_number("by", margin)
                region = (by, math.inf) if verb == "greater" else (-math.inf, -by)
            resolution, bounds = options.get("resolution"), options.get("bounds")
            step = None if resolution is None else valid.as_size("resolution", resolution)
            ends = None if bounds is None else valid.as_bounds(bounds, region)
            sides = valid.as_sides(a, b)
            question = replace(blank, sides=sides, region=region, resolution=step, bounds=ends)
            return self._with_options(question, options, MeanOptions, default_budget=64)

        return self._answer(verb, options.get("label"), pose)

    def _with_options(
        self, question: Question, options: Limits, known: type, default_budget: int
    ) -> Question:
        if unknown := options.keys() - known.__annotations__.keys():
            names = ", ".join(known.__annotations__)
            raise TypeError(f"claim.{question.verb} has no keyword {min(unknown)!r}, only {names}.")
        alpha, max_seeds = options.get("alpha"), options.get("max_seeds")
        chance, budget, settings = KINDS["alpha"], KINDS["max_seeds"], self._settings
        if alpha is not None and not chance.accepts(valid.plain_number("alpha", alpha)):
            raise ClaimError(f"alpha must be {chance.form}, not {alpha!r}.")
        if max_seeds is not None and not (valid.is_whole(max_seeds) and budget.accepts(max_seeds)):
            raise ClaimError(f"max_seeds must be {budget.form}, not {max_seeds!r}.")
        most = settings.forced_max_seeds or max_seeds or settings.max_seeds or default_budget
        alpha = settings.forced_alpha or alpha or settings.alpha
        question = replace(question, alpha=float(alpha), max_seeds=int(most))
        exactly = options.get("seeds")
        if exactly is None and not question.is_recorded:
            return question
        return replace(question, one_look=True, max_seeds=_fixed_size(question, exactly, max_seeds))


def _fixed_size(question: Question, seeds: int | None, max_seeds: int | None) -> int | None:
    if not question.experiments:
        if seeds is not None or max_seeds is not None:
            raise ClaimError("All recorded runs count, so seeds= and max_seeds= have no use here.")
        return None
    if seeds is None:
        raise ClaimError(
            "To compare trials with recorded runs, say how many to run, as in seeds=5."
        )
    if not (valid.is_whole(seeds) and 2 <= seeds <= MOST_SEEDS):
        raise ClaimError(f"seeds must be how many to run, from 2 to {MOST_SEEDS}, not {seeds!r}.")
    if max_seeds is not None:
        raise ClaimError("seeds= is the exact number and max_seeds= a budget. Give one of them.")
    return int(seeds)
