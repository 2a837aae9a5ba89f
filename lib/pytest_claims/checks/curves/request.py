"""Checking the arguments of `claim.curve`, and making the questions of each of its lines."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

from pytest_claims.checks.limits import as_measurement
from pytest_claims.checks.question import Question
from pytest_claims.checks.verb_arguments import as_level, as_plain_number, as_sides
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.values import describe, distinct_names, is_whole, on_one_line
from pytest_claims.record import CurveEntry, CurveLine, X
from pytest_claims.units import common_unit

__tracebackhide__ = True

# More lines can't be told apart, and a column of a paper has fewer pixels than this many points.
MAX_LINES = 20
MAX_POINTS = 10_000  # of one line

# Matches the end of a quantity's text, such as "train()['loss']" or "log['loss'].dropna()".
_ENDS_IN_A_KEY = re.compile(r"\['(?P<key>[^']+)'\](\.dropna\(\)|\.fillna\([^()]*\))?$")


class CurveAxes(NamedTuple):
    """The keywords of `claim.curve` that describe its axes, not yet checked.

    `x` and `y` are the names of the axes, such as "epoch" and "loss", or None if not given.
    """

    x: object
    y: object
    log_x: bool
    log_y: bool


@dataclass(frozen=True)
class LineRequest:
    """One line that a claim has asked for.

    A line that was given as a dict has its `x`, with a question for each. Any other line has one
    question, whose quantity holds all the points: an array from each trial, or a recorded log.
    """

    name: str
    questions: list[Question]
    x: list[X] | None = None


@dataclass(frozen=True)
class CurveRequest:
    """A curve that a claim has asked for, before any of its lines is measured.

    `x_name` and `y_name` say what the axes show, and `level` is the confidence level of each
    point's range. `references` has the height of each horizontal line, by the line's name.
    """

    label: str | None
    x_name: str
    y_name: str
    log_x: bool
    log_y: bool
    level: float
    lines: list[LineRequest]
    references: dict[str, float]

    def entry(self, key: str, lines: list[CurveLine]) -> CurveEntry:
        """Make the curve's entry in the record, from its record key and its measured lines."""
        # Only now is it known whether the dicts that trials return have numbers or names as keys.
        _refuse_mixed_x((line.x for line in lines), self.log_x)
        return CurveEntry(
            key=key,
            label=self.label,
            x_name=self.x_name,
            y_name=self.y_name,
            unit=common_unit([quantity.unit for quantity in _quantities_of(self.lines)]),
            log_x=self.log_x,
            log_y=self.log_y,
            level=self.level,
            lines=lines,
            references=self.references,
        )


def ask_curve(
    blank: Question, *, lines: object, seeds: int | None, axes: CurveAxes, level: object
) -> CurveRequest:
    """Check the arguments of `Claim.curve`, and make the questions of its lines.

    `blank` is a question that has the curve's label and no sides yet. In `lines`, a plain number,
    as in {"chance": 0.5}, is a horizontal line, which needs no question.
    """
    template = replace(blank, level=as_level(level))
    line_requests = []
    references = {}
    for name, line in _lines_by_name(lines).items():
        with naming_line(name):
            if isinstance(line, Real):
                references[name] = as_plain_number("for its height", line)
            else:
                line_requests.append(_ask_line(template, name, line, seeds, axes))
    _refuse_unfit_lines(line_requests, seeds)
    _refuse_mixed_x((line.x for line in line_requests if line.x), axes.log_x)
    return CurveRequest(
        label=blank.label,
        x_name="" if axes.x is None else str(axes.x),
        y_name=_name_of_y(line_requests) if axes.y is None else str(axes.y),
        log_x=bool(axes.log_x),
        log_y=bool(axes.log_y),
        level=template.level,
        lines=line_requests,
        references=references,
    )


@contextmanager
def naming_line(name: str) -> Iterator[None]:
    """Put the line's name before the message of any ClaimError in the `with` block."""
    try:
        yield
    except ClaimError as error:
        raise ClaimError(f"In the line {name!r}: {error}") from None


def _lines_by_name(lines: object) -> dict[str, object]:
    """Return the author's dict of lines, with its keys as reports show them."""
    if not isinstance(lines, Mapping):
        given = "a quantity" if isinstance(lines, Quantity) else describe(lines)
        raise ClaimError(
            'claim.curve takes a dict with a name for each line, as in {"ours": losses}, not '
            f"{given}."
        )
    if len(lines) > MAX_LINES:
        raise ClaimError(
            f"A curve may have at most {MAX_LINES} lines, and this has {len(lines):,}. Split it "
            'into several curves. If these are the points of one line, write {"name": points}.'
        )
    return dict(zip(distinct_names(list(lines), "lines"), lines.values(), strict=True))


def _ask_line(
    template: Question, name: str, line: object, seeds: int | None, axes: CurveAxes
) -> LineRequest:
    """Make the questions of a line that is a dict of points or a single quantity."""
    if isinstance(line, Mapping):
        return _ask_line_of_points(template, name, line, seeds)
    if not isinstance(line, Quantity):
        raise ClaimError(
            "A line is a quantity, a dict with a quantity for each x, or a number for a horizontal "
            f"line, and not {describe(line)}."
        )
    if line.summaries:
        raise ClaimError(f"{line} is one number. Give the line a dict with a quantity for each x.")
    if line.columns and not isinstance(axes.x, str):
        raise ClaimError('A recorded log needs the column that numbers its steps, as in x="step".')
    return LineRequest(name, [_ask_measurement(template, line, seeds)])


def _ask_line_of_points(
    template: Question, name: str, quantity_by_key: Mapping[Any, object], seeds: int | None
) -> LineRequest:
    """Make a question for each point. Points at numbers are put in ascending order."""
    question_by_x = {}
    for x, quantity in zip(as_x(list(quantity_by_key)), quantity_by_key.values(), strict=True):
        try:
            question_by_x[x] = _ask_measurement(template, quantity, seeds)
        except ClaimError as error:
            raise ClaimError(f"At {x!r}: {error}") from None
    in_order = left_to_right(list(question_by_x))
    return LineRequest(name, [question_by_x[x] for x in in_order], in_order)


def _ask_measurement(template: Question, quantity: object, seeds: int | None) -> Question:
    """Make the question of one quantity. `seeds` applies only if it is made of trials."""
    question = replace(template, sides=as_sides(quantity))
    return as_measurement(question, seeds if question.experiments else None)


def as_x(keys: Sequence[object]) -> list[X]:
    """Convert the keys of a line's points to their places along the x axis.

    If all keys are numbers, they stay numbers: [1.0, 2.5] gives [1, 2.5]. Otherwise all become
    names: [1, "all"] gives ["1", "all"].
    """
    refuse_too_few_or_many_points(len(keys))
    numbers = [key for key in keys if isinstance(key, Real) and not isinstance(key, bool)]
    if len(numbers) < len(keys):
        return list(distinct_names(keys, "points"))
    if not all(math.isfinite(number) for number in numbers):
        raise ClaimError('An x must be finite. To draw infinity, give it a name, such as "all".')
    return [int(float(number)) if is_whole(number) else float(number) for number in numbers]


def left_to_right(x: list[X]) -> list[X]:
    """Sort numbers, and leave names in the author's order."""
    return x if isinstance(x[0], str) else sorted(x)


def refuse_too_few_or_many_points(count: int) -> None:
    """Refuse a line with no points, or with more than `MAX_POINTS`."""
    if count == 0:
        raise ClaimError("A line needs at least one point, and this has none.")
    if count > MAX_POINTS:
        raise ClaimError(
            f"A line may have at most {MAX_POINTS:,} points, and this has {count:,}. Keep fewer: "
            "return a dict from every hundredth step to its value, for example."
        )


def _refuse_unfit_lines(lines: list[LineRequest], seeds: int | None) -> None:
    """Refuse a curve that measures nothing, that has no use for `seeds`, or whose units clash."""
    if not lines:
        raise ClaimError("This curve has nothing to measure. Give at least one line a quantity.")
    quantities = _quantities_of(lines)
    if seeds is not None and not any(quantity.experiments for quantity in quantities):
        raise ClaimError("All recorded runs count, so seeds= has no use here.")
    units = sorted({quantity.unit for quantity in quantities if quantity.unit})
    if len(units) > 1:
        raise ClaimError(
            f"The lines of a curve share one axis, but these are in {units[0]!r} and in "
            f"{units[1]!r}. Give them one unit with .named, or give each a curve."
        )


def _refuse_mixed_x(x_of_lines: Iterable[list[X]], log_x: bool) -> None:
    """Refuse names along a logarithmic axis, and lines at names beside lines at numbers."""
    kinds = {"names" if isinstance(x[0], str) else "numbers" for x in x_of_lines}
    if len(kinds) > 1:
        raise ClaimError(
            "Some lines have their points at numbers, and others at names. Use one kind for all."
        )
    if log_x and kinds == {"names"}:
        raise ClaimError("log_x=True needs points at numbers, and these are at names.")


def _name_of_y(lines: list[LineRequest]) -> str:
    """Choose a name for the y axis, where the author has given none.

    It is the name that `.named` has given to all the quantities, or else the key that they all end
    in, such as "loss" for `a["loss"]` and `b["loss"]`. If they share neither, it is "".
    """
    quantities = _quantities_of(lines)
    given_names = {quantity.name for quantity in quantities}
    final_keys = {_final_key(quantity) for quantity in quantities}
    if _is_one_shared_name(given_names):
        return on_one_line(given_names.pop())
    if _is_one_shared_name(final_keys):
        return on_one_line(final_keys.pop())
    return ""


def _is_one_shared_name(names: set[str | None]) -> bool:
    """Tell whether all quantities have the same name. None stands for a quantity without one."""
    return len(names) == 1 and None not in names


def _final_key(quantity: Quantity) -> str | None:
    """Return the key that a quantity ends in: "loss" for `runs["loss"]`, and None for `a - 1`."""
    match = _ENDS_IN_A_KEY.search(str(quantity))
    return match["key"] if match else None


def _quantities_of(lines: list[LineRequest]) -> list[Quantity]:
    return [question.sides[0] for line in lines for question in line.questions]
