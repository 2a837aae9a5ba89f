"""Making a quantity that does the same computation on other inputs.

`(a - b).at("main")` is `a - b` with each experiment replaced by the one at that revision. The
computation is not rebuilt for that, since it is hidden in the quantity's function `evaluate`. The
new quantity calls that very function. Whenever it asks for the value of an input, it is given the
value of that input's replacement.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from pytest_claims.frames.query import ColumnQuery, FrameQuery
from pytest_claims.quantities.base import BaseQuantity, Evaluator, Operand
from pytest_claims.quantities.inputs import (
    Candidates,
    Input,
    Summary,
    Winners,
    tunings_of,
    with_winners_unpacked,
)
from pytest_claims.quantities.operations import Evaluated

__tracebackhide__ = True

QuantityT = TypeVar("QuantityT", bound=BaseQuantity)
Replacements = Mapping[Input, Input]  # what stands in for each input of the original quantity
InputChange = Callable[[Any], Input]  # takes an experiment or a column, and returns its replacement


def with_inputs_changed(
    original: QuantityT, change: InputChange, text_suffix: str = ""
) -> QuantityT:
    """Return a copy of `original`, in which `change(x)` replaces each experiment or column x.

    So `a - b` becomes `change(a) - change(b)`. The result has no name and no unit. Its text is the
    original's with `text_suffix` added, such as ".at('main')".
    """
    replacements = _replacement_of_each_input(original, change, text_suffix)

    def evaluate(evaluator: Evaluator) -> Evaluated:
        """Run the original's computation on the values of the replacements.

        An evaluator notes each operand with the quantity that gave it, so that a check can tell
        which experiment a value came from. Here those notes would name parts of `original`, whose
        experiments did not run. So the operands are collected in a separate list, and then noted
        as coming from `changed`, the new quantity that is made below.
        """
        operands_of_original: list[Operand] = []
        redirected = replace(_redirected(evaluator, replacements), operands=operands_of_original)
        evaluated = original.evaluate(redirected)
        for operand in operands_of_original:
            evaluator.operands.append(Operand(changed, operand.value))
        return evaluated

    inputs = tuple(replacements[source] for source in original.inputs)
    changed = _counterpart_of(original, f"{original}{text_suffix}", inputs, evaluate)
    return changed


def with_rows_changed(original: QuantityT, change: Callable[[FrameQuery], FrameQuery]) -> QuantityT:
    """Return a copy of `original`, in which each recorded column is read from other rows.

    `change` takes the query that says which rows a column is read from, and returns a new query.
    The result has no name and no unit.
    """
    # `runs["a"]` and `runs["b"]` hold one and the same query object, and a check therefore reads
    # both from the same rows. The cache makes sure that they hold one object afterwards too.
    change_once = cache(change)

    def change_column(column: ColumnQuery) -> ColumnQuery:
        query_of_rows = column.frame_query
        return replace(column, frame_query=change_once(query_of_rows))

    return with_inputs_changed(original, change_column)


def with_winners(original: QuantityT, winners: Winners) -> QuantityT:
    """Return a copy of `original`, in which each `best_of` is replaced by its winner.

    `winners` says which candidate each `best_of` has picked. If `best_of({0.1: a, 0.5: b})` has
    picked b, then `best_of(...) - c` becomes `b - c`. The copy keeps the text, name and unit.
    """
    has_best_of = bool(original.tunings)
    if not has_best_of:
        return original
    # A `best_of` may be an input itself, or stand inside a summary, as one task of `across` does.
    inputs_without_losers = with_winners_unpacked(original.inputs, winners)
    replacements = {
        source: _resolve_best_of_in_summary(source, winners) for source in inputs_without_losers
    }

    def evaluate(evaluator: Evaluator) -> Evaluated:
        """Run the original's computation, in which each `best_of` looks up its winner."""
        redirected = _redirected(evaluator, replacements)
        return original.evaluate(replace(redirected, winners=winners))

    tuned = _counterpart_of(original, str(original), tuple(replacements.values()), evaluate)
    return tuned._with_name_and_unit_of(original)


def _resolve_best_of_in_summary(source: Input, winners: Winners) -> Input:
    """Replace each `best_of` inside a summary by its winner. Return any other input as it is.

    If b has won, `across({"go": best_of({0.1: a, 0.5: b})})` becomes `across({"go": b})`.
    """
    if not isinstance(source, Summary) or not tunings_of(source.parts):
        return source
    return replace(source, parts=tuple(with_winners(part, winners) for part in source.parts))


def _replacement_of_each_input(
    original: BaseQuantity, change: InputChange, text_suffix: str
) -> Replacements:
    """Map each input of `original` to the input that is to take its place.

    An experiment or a column x is replaced by `change(x)`. A summary or a `best_of` contains other
    quantities, and is replaced by a copy in which those are changed in turn: `across({"go": a})`
    becomes `across({"go": change(a)})`.
    """
    # An experiment inside a summary is met twice: by the first loop, and again when the second
    # changes the summary's parts. The cache gives it the very same replacement both times.
    change_once = cache(change)
    replacements: dict[Input, Input] = {}
    for source in original.experiments + original.columns:
        replacements[source] = change_once(source)
    for container in _inputs_with_parts(original):
        new_parts = [with_inputs_changed(old, change_once, text_suffix) for old in container.parts]
        replacements[container] = replace(container, parts=tuple(new_parts))
    return replacements


def _inputs_with_parts(quantity: BaseQuantity) -> list[Summary | Candidates]:
    """List the quantity's summaries, and the candidates of each `best_of` that it reads."""
    all_candidates = [source for source in quantity.inputs if isinstance(source, Candidates)]
    return [*quantity.summaries, *all_candidates]


def _redirected(evaluator: Evaluator, replacements: Replacements) -> Evaluator:
    """Return an evaluator that, asked for the value of an input, gives that of any replacement."""

    def result_of(source: Input) -> Any:
        return evaluator.result_of(replacements.get(source, source))

    return replace(evaluator, result_of=result_of)


def _counterpart_of(
    original: QuantityT,
    text: str,
    inputs: tuple[Input, ...],
    evaluate: Callable[[Evaluator], Evaluated],
) -> QuantityT:
    """Make a new quantity from a text, inputs and `evaluate`, and copy the rest from `original`.

    The rest says how the value is computed: `functions` lists the user's functions, as given to
    `map`, and `formula` and `comparison` name the outermost operator, such as the > of `a > b`.
    """
    counterpart = type(original)(text, inputs, evaluate, original.functions)
    # These two still refer to the original's a and b. That does no harm, since checks use them only
    # to describe the quantity.
    counterpart.formula = original.formula
    counterpart.comparison = original.comparison
    return counterpart
