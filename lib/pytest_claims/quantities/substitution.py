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
    """Return the same computation, with `change` made to each experiment and recorded column.

    The result has no name and no unit. Its text is the original's with `text_suffix` added, such as
    ".at('main')".
    """
    replacements = _replacements_by(change, original, text_suffix)

    def evaluate(evaluator: Evaluator) -> Evaluated:
        """Compute the value of `changed`, the quantity that is made below."""
        redirected = replace(_redirected(evaluator, replacements), operands=[])
        evaluated = original.evaluate(redirected)
        # A check asks an operand's quantity which experiments the value came from. These
        # operands would answer with the original ones, so they are credited to `changed`.
        for operand in redirected.operands:
            evaluator.operands.append(Operand(changed, operand.value))
        return evaluated

    inputs = tuple(replacements[source] for source in original.inputs)
    changed = _counterpart_of(original, f"{original}{text_suffix}", inputs, evaluate)
    return changed


def with_rows_changed(original: QuantityT, change: Callable[[FrameQuery], FrameQuery]) -> QuantityT:
    """Return the same computation on recorded runs, with `change` made to each frame's query.

    The result has no name and no unit.
    """
    # A check chooses rows once for each `FrameQuery` object. With the cache, two columns that
    # shared a query before share the new one too, and so get the very same rows.
    change_once = cache(change)

    def change_column(column: ColumnQuery) -> ColumnQuery:
        return replace(column, frame=change_once(column.frame))

    return with_inputs_changed(original, change_column)


def with_winners(original: QuantityT, winners: Winners) -> QuantityT:
    """Return the quantity with only the winner of each `best_of` among its inputs.

    The result is an ordinary quantity, with the same text, name and unit.
    """
    if not original.tunings:
        return original
    replacements = {
        source: _with_winners_inside(source, winners)
        for source in with_winners_unpacked(original.inputs, winners)
    }

    def evaluate(evaluator: Evaluator) -> Evaluated:
        """Compute the original's value, with an evaluator that knows the winners."""
        return original.evaluate(replace(_redirected(evaluator, replacements), winners=winners))

    tuned = _counterpart_of(original, str(original), tuple(replacements.values()), evaluate)
    return tuned._named_after(original)


def _with_winners_inside(source: Input, winners: Winners) -> Input:
    """Return a summary with the winners put into its parts, and any other input as it is."""
    if not isinstance(source, Summary) or not tunings_of(source.parts):
        return source
    return replace(source, parts=tuple(with_winners(part, winners) for part in source.parts))


def _replacements_by(change: InputChange, original: BaseQuantity, text_suffix: str) -> Replacements:
    """Find the replacement of each input of the original.

    That of an experiment or a column is what `change` returns. An input that has parts, as a
    summary has, is replaced by a copy in which `change` is made to every part.
    """
    # An experiment inside a summary is met twice: by the first loop, and again when the second
    # changes the summary's parts. The cache gives it the very same replacement both times.
    change_once = cache(change)
    replacements: dict[Input, Input] = {}
    for source in original.experiments + original.columns:
        replacements[source] = change_once(source)
    for whole in _inputs_with_parts(original):
        parts = [with_inputs_changed(part, change_once, text_suffix) for part in whole.parts]
        replacements[whole] = replace(whole, parts=tuple(parts))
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
    """Make a quantity on new inputs, which has the original's user functions and last step."""
    counterpart = type(original)(text, inputs, evaluate, original.functions)
    # These two still hold the original's parts. Checks use them only to describe the quantity.
    counterpart.formula = original.formula
    counterpart.comparison = original.comparison
    return counterpart
