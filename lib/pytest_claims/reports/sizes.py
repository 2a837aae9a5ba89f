"""What a check measured and what it claimed, as sizes that people can read."""

import statistics
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from pytest_claims.record import Check, Condition, Ends, as_interval
from pytest_claims.reports.scales import SHARE, Scale
from pytest_claims.reports.words import percent, plural
from pytest_claims.units import LOG

_RELATIONS = {
    ">": "above",
    "<": "below",
    ">=": "at least",
    "<=": "at most",
    "==": "equal to",
    "!=": "other than",
}


class Side(NamedTuple):
    """One side of a check or of a condition, as it is shown."""

    name: str
    is_named: bool
    constant: float | None
    mean: float | None

    def with_value(self, value: str) -> str:
        return f"{self.name} {'' if self.is_named else '= '}{value}"


def sides_of(source: Check | Condition) -> list[Side]:
    """A record from an older release, or of an error, may lack the names or the means."""
    padded = ([*each, None, None] for each in (source.names, source.constants, source.means))
    return [
        Side(_bare(name or _unlogged(text, source.unit, constant)), bool(name), constant, mean)
        for text, name, constant, mean in zip(
            source.short_sides or source.sides, *padded, strict=False
        )
    ]


def _unlogged(text: str, unit: str | None, constant: float | None) -> str:
    """A logarithm is shown as its geometric mean, so that is what its name must say."""
    if unit != LOG or constant is not None:
        return text
    inside = _bare(text.removeprefix("log"))
    is_whole = text == f"log({inside})"
    return f"geometric mean of {_bare(inside) if is_whole else f'exp({_bare(text)})'}"


def _bare(name: str) -> str:
    """Without the brackets around a whole sum."""
    depths = accumulate((letter == "(") - (letter == ")") for letter in name[:-1])
    return name[1:-1] if name.startswith("(") and name.endswith(")") and all(depths) else name


def is_difference(check: Check) -> bool:
    return [side.constant for side in sides_of(check)] == [None, None]


def scale_of(check: Check) -> Scale:
    """For the check's values, interval and region. Against a constant it gives the value back."""
    if check.is_share:
        return Scale(SHARE)
    if is_difference(check):
        return Scale(check.unit).of_differences
    for sign, side in zip((-1, 1), sides_of(check), strict=False):
        if side.constant is not None:
            return Scale(check.unit, side.constant, sign)
    return Scale(check.unit)


def plot_scale(check: Check) -> Scale:
    """With the sentence's sign: where that says "5 points less", the plot is around 5."""
    scale = scale_of(check)
    return _towards(scale, check.mean or 0.0) if is_difference(check) else scale


def _towards(scale: Scale, difference: float) -> Scale:
    sign = -1 if difference < 0 and scale.unit != LOG else 1
    return Scale(scale.unit, sign=sign, decimals=scale.decimals)


def _fitted(check: Check, scale: Scale) -> Scale:
    return scale if check.identical else scale.fitted(check.mean or 0, check.range, check.region)


def axis_label(check: Check, scale: Scale | None = None) -> str:
    scale, names = (
        scale or plot_scale(check),
        [s.name for s in sides_of(check) if s.constant is None],
    )
    if check.is_share:
        return f"% of {check.noun}s"
    names = [shortened(name, 48 // len(names)) for name in names[:: scale.sign]]
    return ", ".join(
        filter(None, [f" {'over' if scale.unit == LOG else 'minus'} ".join(names), scale.label])
    )


def shortened(name: str, most: int) -> str:
    """Calls of one function differ at their ends, so the middle goes."""
    return name if len(name) <= most else f"{name[: most // 3]}…{name[most // 3 - most + 1 :]}"


def _landmarks(check: Check) -> list[float | None]:
    return [check.mean, *check.range, *check.region]


def _amount(scale: Scale, difference: float, apart: Sequence[float | None] = ()) -> str:
    if scale.unit == LOG:
        return scale.text(difference, apart)
    if difference == 0:
        return "no difference"
    size = _towards(scale, difference)
    return f"{size.text(difference, apart)} {'more' if difference > 0 else 'less'}"


def _ends(scale: Scale, ends: Ends, apart: Sequence[float | None]) -> str | None:
    """ "1.1 to 5.0", the lower end first. None if both ends are open."""
    ordered = sorted(as_interval(ends), key=lambda end: scale.sign * end)
    write = scale.text if scale.unit == SHARE else scale.number
    low, high = (write(end, apart) if end in ends else None for end in ordered)
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else high and f"at most {high}"


def _ends_of_difference(
    scale: Scale, difference: float, ends: Ends, apart: Sequence[float | None]
) -> str | None:
    """To follow "3 points less". Ends on both sides of 0 each say which side they are on."""
    low, high = ends
    if scale.unit == LOG or low is None or high is None or not low < 0 < high:
        return _ends(_towards(scale, difference), ends, apart)
    return f"{scale.number(-low, apart)} less to {scale.number(high, apart)} more"


def _in_brackets(level: float, ends: str | None) -> str:
    return f" ({percent(level)} range {ends})" if ends else ""


def deciding_interval(check: Check) -> str | None:
    """With the sentence's sign and unit."""
    if not check.has_inference or check.identical:
        return None
    scale = plot_scale(check)
    ends = _ends(scale, check.interval, [*check.interval, *check.region])
    return ends and (ends if scale.unit == SHARE else f"{ends} {scale.label}".strip())


def size(check: Check) -> str:
    """The estimate and its range: "3.1 points more (95% range 1.1 to 5.0)"."""
    if check.mean is None:
        return "no estimate"
    scale = _fitted(check, scale_of(check))
    apart, ends = _landmarks(check), signed_range(check)
    if check.is_share:
        amount = f"{check.hits:,} of {count(check)}"
    elif is_difference(check):
        amount = _amount(scale, check.mean, apart)
        ends = ends and _ends_of_difference(scale, check.mean, check.range, apart)
    else:
        amount = scale.text(check.mean, apart)
    return amount + _in_brackets(check.level, ends)


def estimate(check: Check, with_unit: bool = True) -> str | None:
    """Alone and with its sign, for an author's own sentence: "-3.1 points"."""
    scale = _fitted(check, scale_of(check))
    write = scale.text if with_unit else scale.number
    return None if check.mean is None else write(check.mean, _landmarks(check))


def median(check: Check) -> str | None:
    """Of its values, written like `estimate`. None unless the record has them all."""
    if check.is_share or check.is_summary or not 0 < len(check.numbers) == check.size:
        return None
    return _fitted(check, scale_of(check)).text(statistics.median(check.numbers))


def signed_range(check: Check) -> str | None:
    """With the sign of `estimate`."""
    scale = _fitted(check, scale_of(check))
    return None if check.identical else _ends(scale, check.range, _landmarks(check))


def standard_deviation(check: Check) -> str | None:
    return None if check.sd is None else scale_of(check).of_differences.text(check.sd)


def count(check: Check) -> str:
    """With the unit that counts: "30 seeds", "400 rows in 40 passages", "26 tasks, 5 runs each"."""
    basis = check.basis
    is_in_time = bool(check.rows and check.rows.time)
    consecutive = " of consecutive rows" if is_in_time else ""
    if basis and basis.runs:
        fewest, most = basis.runs
        runs = f"{fewest:,} to " if fewest < most else ""
        runs += plural(most, "period" if is_in_time else check.noun) + consecutive
        return f"{plural(basis.count, 'task')}, {runs} each"
    if basis and check.rows and (basis.kind == "groups" or basis.count != check.size):
        rows = " and ".join(f"{n:,}" for n in check.rows.counts)
        return f"{rows} {check.noun}s in {plural(basis.count, basis.noun)}{consecutive}"
    if check.rows and len(check.rows.counts) == 2:
        return "{:,} and {:,} independent runs".format(*check.rows.counts)
    if check.folds:
        return f"{plural(check.size, check.noun)} of a {check.folds}-fold cross-validation"
    return plural(check.size, check.noun)


def _level(unit: str | None, side: Side, other: Side) -> str:
    """One of two sides. A logarithm's is its geometric mean, and is no factor."""
    scale = Scale(unit)
    return (scale.number if unit == LOG else scale.text)(side.mean or 0.0, [other.mean])


class Result(NamedTuple):
    """In three parts, so that a view can stress the size."""

    before: str
    size: str
    after: str

    def __str__(self) -> str:
        return "".join(self)


def result(check: Check) -> Result:
    """As in: ours 92.8%, base 89.8%: 3.1 points more (95% range 2.2 to 4.0), 16 seeds."""
    if check.mean is None:
        return Result("", "no estimate", f" after {plural(len(check.numbers), check.noun)}")
    if check.is_share:
        before, shown, after = _share(check)
        return Result(before, shown, after + _constant_sides(check))
    varying = [side for side in sides_of(check) if side.constant is None]
    before = varying[0].with_value("") if len(varying) == 1 else ""
    if len(varying) == len(check.means) == 2:
        pairs = varying, varying[::-1]
        before = ", ".join(a.with_value(_level(check.unit, a, b)) for a, b in pairs) + ": "
    return Result(before, size(check), f", {count(check)}{_constant_sides(check)}")


def _constant_sides(check: Check) -> str:
    """Those that were run, and gave the same every time."""
    pairs = zip(sides_of(check.condition or check), check.never_varied, strict=False)
    names = [side.name for side, is_constant in pairs if is_constant and side.constant is None]
    if not names or check.identical:
        return ""
    return f"; {' and '.join(names)} never varied with the {check.noun}"


def _share(check: Check) -> Result:
    own = next((side.name for side in sides_of(check) if side.is_named), None)
    if (condition := check.condition) is None:
        return Result(f"{own} on " if own else "holds on ", size(check), "")
    scale, (a, b) = Scale(condition.unit), sides_of(condition)
    left, right = (
        s.name if s.constant is None else scale.text(s.constant, (), True) for s in (a, b)
    )
    before = f"{left} {_RELATIONS.get(condition.symbol, condition.symbol)} {right} on "
    first, second = condition.means
    if first is None or second is None:
        return Result(before, size(check), _infinite_sides(condition))
    if a.constant is None and b.constant is None:
        difference = first - second
        scale = scale.of_differences.fitted(difference, condition.range, [0.0])
        apart = [difference, *condition.range]
        levels = f"{_level(condition.unit, a, b)} against {_level(condition.unit, b, a)}"
        average = f"{levels}: {_amount(scale, difference, apart)}"
        ends = _ends_of_difference(scale, difference, condition.range, apart)
    else:
        is_first = a.constant is None
        scale = Scale(scale.unit, second if is_first else first, 1 if is_first else -1)
        scale = scale.fitted(first - second, condition.range, [0.0])
        apart = [first - second, 0.0, *condition.range]
        average, ends = scale.text(first - second, apart), _ends(scale, condition.range, apart)
    varies = condition.range[0] != condition.range[1]
    brackets = _in_brackets(check.level, ends if varies else None)
    return Result(before, size(check), f"; on average {average}{brackets}")


def _infinite_sides(condition: Condition) -> str:
    """Say how often each side was infinite. A mean of the other runs would flatter that side."""
    counts = zip(sides_of(condition), condition.infinite, strict=False)
    parts = [f"{side.name} was infinite on {count:,}" for side, count in counts if count]
    return f"; {', and '.join(parts)}" if parts else ""


def claimed(check: Check) -> str:
    """The region: "over 1 point more", "within 2 points", "above 50%"."""
    if check.is_measurement:
        return "nothing"
    scale, apart = scale_of(check), _landmarks(check)
    low, high = check.region if scale.sign > 0 else check.region[::-1]
    if check.printed is not None and high is not None:
        margin = scale.of_differences.text(high - check.printed, exact=True)
        return f"{scale.text(check.printed, check.region, True)} within {margin}"
    if is_difference(check) and scale.unit != LOG:
        return _claimed_difference(check, scale)
    ends = [scale.text(end, apart, exact=True) for end in (low, high) if end is not None]
    if len(ends) != 1:
        return f"between {' and '.join(ends)}" if ends else "anything"
    if check.verb == "usually":
        return f"on over {ends[0]} of {check.noun}s"
    return f"{'below' if low is None else 'above'} {ends[0]}"


def _claimed_difference(check: Check, scale: Scale) -> str:
    low, high = check.region
    if (end := low if high is None else high) is None:
        return "anything"
    amount = Scale(scale.unit, sign=-1 if end < 0 else 1).text(end, _landmarks(check), exact=True)
    if low is not None and high is not None:
        return f"within {amount}"
    ahead, behind, margin = ("more", "less", end) if high is None else ("less", "more", -end)
    if margin == 0:
        return ahead
    return f"over {amount} {ahead}" if margin > 0 else f"at most {amount} {behind}"


def detectable(check: Check) -> str | None:
    """What a fixed sample with this spread would have had to show."""
    if check.detectable is None:
        return None
    scale, (low, high) = scale_of(check), check.region
    if check.verb == "usually":
        return f"it to hold on {round(((low or 0) + check.detectable) * check.size):,}"
    if low is not None and high is not None and 2 * check.detectable >= high - low:
        return f"a margin of at least {scale.of_differences.text(check.detectable)} either way"
    narrowed = (
        None if low is None else float(f"{check.detectable:.3g}") + low,
        None if high is None else high - float(f"{check.detectable:.3g}"),
    )
    kind = "a difference" if is_difference(check) else "a value"
    return f"{kind} {claimed(replace(check, region=narrowed))}"
