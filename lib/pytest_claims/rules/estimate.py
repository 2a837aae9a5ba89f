"""An estimate with its error, from how it moves when each observation is left out (the jackknife).

Means of groups, folds, metrics and summaries across tasks all take this one form.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.ranges import pooled, t_quantile
from pytest_claims.rules.sequences import Interval, Values, mean_and_spread

ErrorPart = tuple[float, float]  # a standard error, and its degrees of freedom
Groups = NDArray[np.intp]  # each row's group, numbered from 0 without gaps

# Where one of 26 tasks dominates, pooling their errors supports a false claim 2.5% of the time on
# two runs a task, 0.8% on three, 0.4% on four and 0.3% on five, at an alpha of 0.1%.
FEWEST_TO_POOL = 5


class LeaveOutShifts(NamedTuple):
    """For each observation of one sample, what leaving it out adds to the estimate."""

    values: Values
    freedom: float

    @property
    def error(self) -> float:
        return mean_and_spread(self.values)[1] * math.sqrt(len(self.values) - 1)


def effective_count(weights: Values) -> float:
    """How many equal terms a variance has in effect, if its terms are these weights squared."""
    squares = (weights / (np.abs(weights).max() or 1)) ** 2
    return float(squares.sum() ** 2 / ((squares**2).sum() or 1))


def freedom_of(groups: Groups) -> float:
    """Unequal groups count for fewer, since the large ones make up most of the variance."""
    return max(effective_count(np.sqrt(np.bincount(groups))) - 1, 1)


def shifts_of_mean(x: Values, groups: Groups | None = None, count: int = 0) -> LeaveOutShifts:
    """`count` is the number of groups, if some have no row here."""
    deviations = x - mean_and_spread(x)[0]
    if groups is None:
        return LeaveOutShifts(-deviations / max(len(x) - 1, 1), max(len(x) - 1, 1))
    others = (len(x) - np.bincount(groups, minlength=count)).clip(1)
    return LeaveOutShifts(-np.bincount(groups, deviations, count) / others, freedom_of(groups))


@dataclass(frozen=True)
class Estimate:
    """`samples` are independent of each other. Two estimates share those with the same key."""

    value: float
    samples: Mapping[Hashable, LeaveOutShifts] = field(default_factory=dict)

    @classmethod
    def of_mean(cls, key: Hashable, x: Values, groups: Groups | None = None) -> Self:
        return cls(mean_and_spread(x)[0], {key: shifts_of_mean(x, groups)})

    @classmethod
    def of_folds(cls, key: Hashable, x: Values, folds: int) -> Self:
        """With Nadeau and Bengio's correction, since the folds share their training data."""
        shifts, factor = shifts_of_mean(x), math.sqrt(1 + len(x) / (folds - 1))
        return cls(mean_and_spread(x)[0], {key: shifts._replace(values=shifts.values * factor)})

    @classmethod
    def combined(cls, fn: Callable[..., Values], estimates: Sequence["Estimate"]) -> Self:
        """`fn` gets an array for each estimate: its value, then that without each observation."""
        layout: dict[Hashable, LeaveOutShifts] = {}
        for key, shifts in (item for each in estimates for item in each.samples.items()):
            layout[key] = min(layout.get(key, shifts), shifts, key=lambda s: s.freedom)

        def array(each: Estimate) -> Values:
            moves = (
                each.samples[key].values if key in each.samples else np.zeros(len(shifts.values))
                for key, shifts in layout.items()
            )
            return np.asarray(each.value + np.concatenate([[0.0], *moves]))

        result = fn(*map(array, estimates))
        ends = np.cumsum([len(shifts.values) for shifts in layout.values()], dtype=int)
        moved = zip(layout.items(), np.split(result[1:] - result[0], ends), strict=False)
        return cls(float(result[0]), {key: old._replace(values=new) for (key, old), new in moved})

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self.combined(np.subtract, [self, other])

    @cached_property
    def error(self) -> float:
        return math.hypot(*(shifts.error for shifts in self.samples.values()))

    @cached_property
    def parts(self) -> list[ErrorPart]:
        """Splits the error into the parts that each get their own t quantile.

        Samples of one size are pooled by Satterthwaite's formula. For others it is too bold. It is
        also too bold for tiny samples, since one that dominates may by chance look no noisier than
        the rest. So the noisiest of those stays a part of its own.
        """
        by_size = defaultdict(list)
        for shifts in self.samples.values():
            if error := shifts.error:
                by_size[len(shifts.values)].append((error, shifts.freedom))
        parts = []
        for size, alike in by_size.items():
            if size < FEWEST_TO_POOL and len(alike) > 1:
                *others, noisiest = sorted(alike)
                parts += [pooled(others), noisiest]
            else:
                parts.append(pooled(alike))
        return parts

    @property
    def freedom(self) -> float:
        return pooled(self.parts)[1] if self.error else 1.0

    def reach(self, alpha: float) -> Interval:
        """Return how far below and above the value the truth may lie, each but for alpha."""
        half = half_width(self.parts, alpha)
        return half, half

    def range(self, level: float) -> Interval:
        alpha = (1 - level) / 2
        if any(len(shifts.values) < FEWEST_TO_POOL for shifts in self.samples.values()):
            half = half_width(self.parts, alpha)
        else:
            half = self.error * t_quantile(self.freedom, alpha)
        return self.value - half, self.value + half


def half_width(parts: Sequence[ErrorPart], alpha: float) -> float:
    """Banerjee's, which gives each part its own t quantile. For one part it is Student's."""
    return math.hypot(*(error * t_quantile(freedom, alpha) for error, freedom in parts))


def across_tasks(tasks: Sequence[tuple[Hashable, Values, Groups | None]], is_iqm: bool) -> Estimate:
    """The mean or the interquartile mean of all runs, in which each task has the same weight.

    Each task comes with the key of its sample. Tasks with one key have their runs in common.
    """
    x = np.concatenate([values for _, values, _ in tasks])
    weights = np.concatenate([np.full(len(v), 1 / len(v) / len(tasks)) for _, v, _ in tasks])
    cut = (len(x) // 4) / len(x) if is_iqm else 0.0  # as scipy's trim_mean has it
    order = np.lexsort([weights, x])
    reached = np.append(0, np.cumsum(weights[order]))
    kept = np.diff(reached.clip(cut, 1 - cut)) / (1 - 2 * cut)
    # The first runs that are cut, and not the last that are kept: few runs would look too steady.
    inside = np.flatnonzero(kept > 1e-9 / len(x))
    low, high = x[order][np.clip([inside[0] - 1, inside[-1] + 1], 0, len(x) - 1)]
    samples: dict[Hashable, LeaveOutShifts] = {}
    counts: dict[Hashable, int] = defaultdict(int)
    for key, _, groups in tasks:
        counts[key] = max(counts[key], 0 if groups is None else int(groups.max()) + 1)
    for key, values, groups in tasks:
        # A run beyond a quartile moves the interquartile mean as if it lay on that quartile.
        own = shifts_of_mean(
            values.clip(low, high) / len(tasks) / (1 - 2 * cut), groups, counts[key]
        )
        samples[key] = (
            own._replace(values=own.values + samples[key].values) if key in samples else own
        )
    return Estimate(float(kept @ x[order]), samples)
