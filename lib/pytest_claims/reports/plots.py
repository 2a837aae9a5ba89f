"""The geometry of the pages' plots, which `templates/plot.html` draws as SVG.

Inline SVG follows the page's light or dark colours and takes a millisecond a plot.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pytest_claims.history.trends import Trend
from pytest_claims.record import Check, Ends, as_interval
from pytest_claims.reports import sizes
from pytest_claims.reports.scales import Scale
from pytest_claims.rules.sequences import OPEN
from pytest_claims.units import LOG

WIDTH, HEIGHT, RIGHT, TOP, BOTTOM = 380, 200, 368, 20, 166
_MAX_DOTS = 400
_MAX_STEPS = 40


@dataclass
class Plot:
    """Paths are in pixels, and named after the CSS class that draws them."""

    x_label: str
    y_label: str
    left: float
    paths: dict[str, str] = field(default_factory=dict)
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)


def _round_ticks(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    rough = max((high - low) / most, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _value_ticks(scale: Scale, low: float, high: float) -> list[float]:
    """Values that are round numbers once they are shown in their unit."""
    ends = sorted(max(-1e300, min(scale.shown(end), 1e300)) for end in (low, high))
    if scale.unit == LOG and high - low > 2:
        powers = [math.log10(max(end, 1e-300)) for end in ends]
        if powers[1] - powers[0] > 3:
            return [scale.value(10**power) for power in _round_ticks(powers[0], powers[1], 6, 1)]
        near = range(math.floor(powers[0]), math.ceil(powers[1]))
        steps = [step * 10.0**power for power in near for step in (1, 3)]
        return [scale.value(step) for step in steps if ends[0] <= step <= ends[1]]
    ticks = _round_ticks(ends[0], ends[1], 6) if ends[0] < ends[1] else []
    return [scale.value(tick) for tick in ticks]


class _Canvas:
    """Places positions 1..count and values on a plot."""

    def __init__(
        self,
        count: int,
        shown: Iterable[float | None],
        x_label: str,
        check: Check,
        scale: Scale | None = None,
    ) -> None:
        self._scale = scale = scale or sizes.plot_scale(check)
        known = [max(-1e300, min(value, 1e300)) for value in shown if value is not None] or [0.0]
        low, high = min(known), max(known)
        margin = max((high - low) * 0.2, abs(high) * 1e-14, 1e-300) if high > low else abs(high) / 9
        self._low, self._high, self._count = low - (margin or 1), high + (margin or 1), count
        ticks = _value_ticks(scale, self._low, self._high)
        if check.is_share:
            ticks = [tick for tick in ticks if 0 <= tick <= 1]
        labels = [scale.number(tick, ticks, exact=True) for tick in ticks]
        y_label = sizes.axis_label(check, scale)
        self.plot = Plot(x_label, y_label, left=12 + 6.5 * max(map(len, labels), default=1))
        self.plot.y_ticks = [(self.y(tick), text) for tick, text in zip(ticks, labels, strict=True)]

    def x(self, position: float) -> float:
        return round(self.plot.left + (position - 0.5) / self._count * (RIGHT - self.plot.left), 1)

    def y(self, value: float) -> float:
        share = (value - self._low) / (self._high - self._low)
        share = share if self._scale.sign > 0 else 1 - share
        return round(BOTTOM - max(0.0, min(share, 1.0)) * (BOTTOM - TOP), 1)

    def add(self, name: str, path: str) -> None:
        self.plot.paths[name] = self.plot.paths.get(name, "") + path

    def region(self, ends: Ends, first: int, last: int) -> None:
        if ends == (None, None):  # a measurement claims nothing
            return
        left, right = self.x(first - 0.5), self.x(last + 0.5)
        low, high = as_interval(ends)
        self.add("region", f"M{left} {self.y(low)}H{right}V{self.y(high)}H{left}Z")
        for end in ends:
            if end is not None:
                self.add("boundary", f"M{left} {self.y(end)}H{right}")

    def line(self, points: Iterable[tuple[float, float]]) -> str:
        return "M" + "L".join(f"{self.x(position)} {self.y(value)}" for position, value in points)

    def dots(self, name: str, points: Iterable[tuple[float, float]]) -> None:
        self.add(name, "".join(f"M{self.x(position)} {self.y(v)}h0" for position, v in points))

    def bar(self, name: str, position: int, ends: Ends) -> None:
        """An end that lies outside the plot gets an arrowhead."""
        self.add(name, self.line((position, end) for end in as_interval(ends)))
        for end in as_interval(ends):
            if not self._low <= end <= self._high:
                back = 5 if (y := self.y(end)) == TOP else -5
                self.add("clipped", f"M{self.x(position)} {y}l-3.5 {back}h7Z")


def seeds_plot(check: Check) -> Plot | None:
    """Each seed's value, and the interval narrowing against the claimed region."""
    if check.rows and check.rows.samples and len(check.means) == 2:
        return _samples_plot(check, *check.rows.samples)
    if check.is_summary:
        return _estimate_plot(check)
    values = np.array(check.numbers)
    if not (count := len(values)):
        return None
    shown = [*check.numbers, *check.region, *check.interval, *check.range]
    canvas = _Canvas(count, shown, f"{check.noun}s used", check)
    canvas.region(check.region, 1, count)
    counts = sorted({int(n) for n in np.linspace(1, count, _MAX_STEPS).round()})
    if (rule := check.sequential_rule()) and not check.identical:
        trace = rule.sequence.trace(values, check.alpha, counts)
        if check.mean is not None:
            trace[-1] = as_interval(check.interval)
        _band(canvas, counts, trace)
    running = np.cumsum(values / count) * (count / np.arange(1, count + 1))
    if check.rows:  # which have no order
        running = np.full(count, check.mean)
    canvas.add("mean", canvas.line((n, running[n - 1]) for n in counts))
    _intervals(canvas, count, check)
    every = math.ceil(count / _MAX_DOTS)
    canvas.dots(
        "value" if count <= 60 else "value many", list(enumerate(check.numbers, 1))[::every]
    )
    if check.rows:
        canvas.plot.x_label = sizes.count(check)
        return canvas.plot
    ticks = _round_ticks(1, count, 7, least_step=1)
    canvas.plot.x_ticks = [(canvas.x(tick), f"{tick:.0f}") for tick in ticks]
    return canvas.plot


def _samples_plot(check: Check, first: list[float], second: list[float]) -> Plot:
    """Independent samples: each run's distance from the second side's mean."""
    samples = [[value - check.means[1] for value in sample] for sample in (first, second)]
    shown = [*samples[0], *samples[1], *check.region, *check.interval, *check.range]
    canvas = _Canvas(3, shown, "", check)
    canvas.region(check.region, 3, 3)
    for place, sample in enumerate(samples, 1):
        values = sample[:: math.ceil(len(sample) / _MAX_DOTS) or 1]
        across = np.linspace(place - 0.3, place + 0.3, len(values)).tolist()
        canvas.dots(
            "value" if len(values) <= 60 else "value many", zip(across, values, strict=True)
        )
    _intervals(canvas, 3, check)
    first_name, second_name = [*(side.name for side in sizes.sides_of(check)), "", ""][:2]
    canvas.plot.x_label = f"each run, from the mean of {sizes.shortened(second_name, 30)}"
    names = (sizes.shortened(first_name, 18), sizes.shortened(second_name, 18), "difference")
    canvas.plot.x_ticks = [(canvas.x(place), name) for place, name in enumerate(names, 1)]
    return canvas.plot


def _estimate_plot(check: Check) -> Plot:
    canvas = _Canvas(
        1, [check.mean, *check.region, *check.interval, *check.range], sizes.count(check), check
    )
    canvas.region(check.region, 1, 1)
    canvas.add("mean", canvas.line((x, check.mean or 0.0) for x in (0.8, 1.2)))
    _intervals(canvas, 1, check)
    return canvas.plot


class TaskBar(NamedTuple):
    """One task's size, as a bar from the check's boundary. Places are in per cent of the width."""

    name: str
    size: str
    left: float
    width: float
    falls_short: bool


def task_bars(check: Check) -> list[TaskBar]:
    """The tasks that go against the claim come first."""
    scale, (low, high) = sizes.plot_scale(check), as_interval(check.region)
    ends = [end for end in check.region if end is not None]
    origin = sum(ends) / len(ends) if ends else 0.0
    shown = [scale.sign * (task.mean - origin) for task in check.tasks]
    least = min(*shown, 0.0)
    span = (max(*shown, 0.0) - least) / 100 or 1
    bars = [
        TaskBar(
            task.name,
            scale.text(task.mean),
            round((min(x, 0) - least) / span, 1),
            round(abs(x) / span, 1),
            not low < task.mean < high,
        )
        for task, x in zip(check.tasks, shown, strict=True)
    ]
    room = [
        min(task.mean - low, high - task.mean) if ends else x
        for task, x in zip(check.tasks, shown, strict=True)
    ]
    return [bars[place] for place in np.argsort(room, kind="stable")]


def _intervals(canvas: _Canvas, position: int, check: Check) -> None:
    if check.mean is not None and not check.identical:
        if check.has_inference:
            canvas.bar("interval", position, check.interval)
        if None not in check.range:
            canvas.bar("range", position, check.range)


def _band(canvas: _Canvas, counts: Sequence[int], trace: Sequence[tuple[float, float]]) -> None:
    bounded = [(n, ends) for n, ends in zip(counts, trace, strict=True) if math.isfinite(ends[0])]
    if bounded:
        bounded.insert(0, (bounded[0][0] - 1, OPEN))  # the step before, where it knew nothing
        lower, upper = ([(max(n, 0.5), ends[side]) for n, ends in bounded] for side in (0, 1))
        canvas.add("band", canvas.line([*lower, *reversed(upper)]) + "Z")


def nights_plot(trend: Trend, dates: list[str], version_changes: Iterable[int]) -> Plot:
    """The estimate and range of each night, against that night's region, in the claim's order."""
    checks = {night + 1: trend.checks[night] for night in trend.measured or trend.checks}
    shown = [end for c in checks.values() for end in (c.mean, *c.region)]
    latest = trend.latest
    canvas = _Canvas(len(dates), [*shown, *latest.range], "night", latest, sizes.scale_of(latest))
    start = 0
    for night, check in checks.items():
        start = start or night
        if night + 1 not in checks or checks[night + 1].region != check.region:
            canvas.region(check.region, start, night)
            start = 0
    for night in version_changes:
        canvas.add("version", f"M{canvas.x(night + 0.5)} {TOP}V{BOTTOM}")
    many = " many" if len(dates) > 60 else ""
    for night, check in checks.items():
        if check.mean is not None:
            if None not in check.range:
                canvas.bar(f"nightly{many}", night, check.range)
            canvas.dots(f"value{many}", [(night, check.mean)])
    for night in trend.red:
        mean = trend.checks[night].mean if night in trend.checks else None
        if mean is None:  # the whole column, since there is no value to mark
            left, right = canvas.x(night + 0.6), canvas.x(night + 1.4)
            canvas.add("no-value", f"M{left} {TOP}H{right}V{BOTTOM}H{left}Z")
        else:
            canvas.add(
                "red", f"M{canvas.x(night + 1) - 4:.1f} {canvas.y(mean) - 4:.1f}l8 8m0 -8l-8 8"
            )
    for night in [*trend.moved, *trend.drifted]:
        canvas.add("moved", f"M{canvas.x(night + 1)} {TOP + 9}l-5 -9h10Z")
    marks = sorted({0, len(dates) // 2, len(dates) - 1})
    places = np.clip([canvas.x(night + 1) for night in marks], 36, WIDTH - 36)  # half a date
    canvas.plot.x_ticks = [(float(x), dates[n][:10]) for x, n in zip(places, marks, strict=True)]
    return canvas.plot
