"""The `claim` fixture's object: the five verbs, and figures."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from pytest_claims import record
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.figures import Sketch
from pytest_claims.options import ALPHA, BUDGET
from pytest_claims.quantity import Quantity, as_quantity, describe, numbers, single
from pytest_claims.reporting.words import failure
from pytest_claims.rules import sequential_test
from pytest_claims.sampling import Sampler
from pytest_claims.seeds import MOST_SEEDS, block_seeds

Side = Quantity | float
Bounds = tuple[float, float]


class Claim:
    """Each call of a verb is a check. It raises unless supported, and returns its result."""

    def __init__(self, key: str, sampler: Sampler) -> None:
        self._key = key
        self._sampler = sampler
        self._settings = sampler.settings
        self.checks: list[record.Check] = []
        self.sketches: list[Sketch] = []

    def greater(
        self,
        a: Side,
        b: Side,
        by: float = 0,
        *,
        alpha: float | None = None,
        max_seeds: int | None = None,
        label: str | None = None,
        resolution: float | None = None,
        bounds: Bounds | None = None,
    ) -> record.Check:
        """mean(a - b) > by. A negative `by` says "at most this much worse"."""
        __tracebackhide__ = True
        with self._check("greater", label) as check:
            check.region = (_number("by", by), None)
            self._compare(check, a, b, alpha, max_seeds, resolution, bounds)
        return check

    def less(
        self,
        a: Side,
        b: Side,
        by: float = 0,
        *,
        alpha: float | None = None,
        max_seeds: int | None = None,
        label: str | None = None,
        resolution: float | None = None,
        bounds: Bounds | None = None,
    ) -> record.Check:
        """mean(a - b) < -by."""
        __tracebackhide__ = True
        with self._check("less", label) as check:
            check.region = (None, 0.0 - _number("by", by))
            self._compare(check, a, b, alpha, max_seeds, resolution, bounds)
        return check

    def equal(
        self,
        a: Side,
        b: Side,
        within: float,
        *,
        alpha: float | None = None,
        max_seeds: int | None = None,
        label: str | None = None,
        resolution: float | None = None,
        bounds: Bounds | None = None,
    ) -> record.Check:
        """-within < mean(a - b) < within: evidence of sameness."""
        __tracebackhide__ = True
        with self._check("equal", label) as check:
            margin = _positive("within", within)
            check.region = (-margin, margin)
            self._compare(check, a, b, alpha, max_seeds, resolution, bounds)
        return check

    def usually(
        self,
        condition: Quantity,
        share: float,
        *,
        alpha: float | None = None,
        max_seeds: int | None = None,
        label: str | None = None,
    ) -> record.Check:
        """The condition holds on more than this share of seeds."""
        __tracebackhide__ = True
        with self._check("usually", label) as check:
            least = _number("share", share)
            if not 0 < least < 1:
                raise ClaimError(
                    f"share must lie strictly between 0 and 1, not {share!r}: no number of seeds "
                    'can show "always" or "never". Try share=0.9.'
                )
            check.region = (least, None)
            self._decide(check, _sides(condition), alpha, max_seeds, default_budget=128)
        return check

    def reproduces(
        self,
        a: Quantity,
        figure: float,
        seeds: Iterable[int] = range(5),
        *,
        within: float,
        label: str | None = None,
    ) -> record.Check:
        """The mean on exactly these seeds is within `within` of a published figure."""
        __tracebackhide__ = True
        with self._check("reproduces", label) as check:
            check.printed, margin = _number("figure", figure), _positive("within", within)
            check.region = (check.printed - margin, check.printed + margin)
            self._sampler.sample(check, _sides(a), _seed_list(seeds))
        return check

    def figure(self, draw: Callable[..., object], *quantities: Quantity, caption: str) -> None:
        """Attach a picture to the report, drawn when the test ends as `draw(axes, *values)`.

        Each value is a list of one quantity's results on the seeds that this claim's checks used,
        so a figure never runs a trial.
        """
        if not callable(draw) or not all(isinstance(q, Quantity) for q in quantities):
            raise ClaimError("claim.figure takes a function that draws, then quantities.")
        self.sketches.append(Sketch(draw, quantities, str(caption)))

    @contextmanager
    def _check(self, verb: Any, label: str | None) -> Iterator[record.Check]:
        """Keep the check's true verdict, whatever the test does with the exception."""
        __tracebackhide__ = True
        label = None if label is None else str(label)
        key = f"{self._key}#{label or len(self.checks) + 1}"
        if any(earlier.key == key for earlier in self.checks):
            key += f"#{len(self.checks) + 1}"
        check = record.Check(key=key, label=label, verb=verb, verdict="error")
        self.checks.append(check)
        try:
            yield check
        except BaseException as error:
            check.verdict = "error"
            if check.replay:
                error.add_note(f"Replay it with: {check.replay}")
            check.error = explain(error)
            raise
        # An allowed inconclusive check must not raise: that would hide the checks after it.
        allowed = check.verdict == "inconclusive" and self._settings.allow_inconclusive
        if check.verdict in ("refuted", "inconclusive") and not allowed:
            raise CheckFailed(failure(check))

    def _compare(
        self,
        check: record.Check,
        a: Side,
        b: Side,
        alpha: float | None,
        max_seeds: int | None,
        resolution: float | None,
        bounds: Bounds | None,
    ) -> None:
        __tracebackhide__ = True
        if resolution is not None:
            check.resolution = _positive("resolution", resolution)
        if bounds is not None:
            check.bounds = _bounds(bounds, record.as_interval(check.region))
        self._decide(check, _sides(a, b), alpha, max_seeds, default_budget=64)

    def _decide(
        self,
        check: record.Check,
        sides: list[Quantity],
        alpha: float | None,
        max_seeds: int | None,
        default_budget: int,
    ) -> None:
        __tracebackhide__ = True
        if alpha is not None and not ALPHA.accepts(_number("alpha", alpha)):
            raise ClaimError(f"alpha must be {ALPHA.form}, not {alpha!r}.")
        if max_seeds is not None and not (_is_whole(max_seeds) and BUDGET.accepts(max_seeds)):
            raise ClaimError(f"max_seeds must be {BUDGET.form}, not {max_seeds!r}.")
        settings = self._settings
        check.alpha = float(settings.forced_alpha or alpha or settings.alpha)
        budget = int(settings.forced_max_seeds or max_seeds or settings.max_seeds or default_budget)
        check.max_seeds = budget
        check.rule = "betting" if check.verb == "usually" or check.bounds else "t"

        test = sequential_test(check)
        fewest = test.rule.fewest_seeds(test.region, test.alpha)
        if fewest is None or fewest > budget:
            needed = f"at least {fewest}" if fewest else f"over {MOST_SEEDS}"
            raise ClaimError(
                f"A budget of max_seeds={budget} can never support this check: at alpha "
                f"{check.alpha:g} it takes {needed} seeds even if every one agrees."
            )
        self._sampler.sample(check, sides, block_seeds(settings.block, budget), test)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _number(name: str, value: object) -> float:
    if isinstance(value, Quantity | bool):
        raise ClaimError(f"{name} must be a plain number, not {value!r}.")
    return single(value, name, numbers)


def _positive(name: str, value: object) -> float:
    if (number := _number(name, value)) <= 0:
        raise ClaimError(
            f"{name} must be above 0, not {value!r}: it is a size, in the values' unit."
        )
    return number


def _bounds(bounds: object, region: Bounds) -> Bounds:
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ClaimError(f"bounds must be a pair (low, high), not {describe(bounds)}.")
    low, high = (_number("each of bounds", end) for end in bounds)
    if not low < high or math.isinf(high - low):
        raise ClaimError(f"bounds must be (low, high) with low < high, not {bounds!r}.")
    if region[0] < low and high < region[1]:
        raise ClaimError(f"This check can't fail: all of bounds={bounds!r} is inside the margin.")
    if region[0] >= high or region[1] <= low:
        raise ClaimError(f"This check can't pass: all of bounds={bounds!r} is outside the margin.")
    return low, high


def _sides(*given: Side) -> list[Quantity]:
    sides = [as_quantity(side) for side in given]
    if not any(side.experiments for side in sides):
        raise ClaimError(
            f"A check needs a quantity made with trial(...), but got only plain values: "
            f"{', '.join(map(str, sides))}. They don't vary with the seed, so use assert."
        )
    for side in given:
        if not isinstance(side, Quantity):
            single(side, "One side of the check", numbers)
    return sides


def _seed_list(seeds: Iterable[int]) -> list[int]:
    listed = list(seeds) if isinstance(seeds, Iterable) else []
    valid = listed and all(_is_whole(seed) and 0 <= seed < 2**64 for seed in listed)
    if not valid or len(set(listed)) < len(listed):
        raise ClaimError(
            f"seeds must be distinct non-negative integers, such as range(5), not {seeds!r}."
        )
    return [int(seed) for seed in listed]
