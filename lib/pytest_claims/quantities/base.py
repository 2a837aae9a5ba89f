"""What a quantity consists of, and how a check gets its values.

A quantity holds its inputs, and a function `evaluate` that computes its value from theirs. Each
operator or method makes a new quantity, whose `evaluate` calls those of its parts. Nothing is
computed until a check passes an `Evaluator`, which supplies the value of each input.

`BaseQuantity` is all of a quantity that checks read. What users call is added to it by
`operators.py`, `numpy_calls.py` and `quantity.py`, and every quantity is in fact a `Quantity`.
"""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.query import ColumnQuery
from pytest_claims.quantities.inputs import (
    AnyQuantity,
    Input,
    Summary,
    Winners,
    inputs_of,
    inputs_of_summaries,
    tunings_of_inputs,
    with_candidates_unpacked,
)
from pytest_claims.quantities.operations import Evaluated, Operation, labels_of
from pytest_claims.quantities.values import (
    NUMERIC_KINDS,
    Accepted,
    Reader,
    is_text,
    read_conditions,
    rounding_in,
)
from pytest_claims.trials.experiments.experiment import Experiment

__tracebackhide__ = True

# A quantity's text holds those of its parts, and so can double with each step. A longer one keeps
# only its start and its end.
_MAX_TEXT_LENGTH = 600
_KEPT_OF_START = 300
_KEPT_OF_END = 250
# A name that is put together from others is dropped beyond this, since no sentence could hold it.
_MAX_NAME_LENGTH = 200


class Formula(NamedTuple):
    """The last step in computing a quantity. For `a > b`, it is Formula(">", (a, b))."""

    symbol: str  # "" if the step is no operator between two parts, as in `-a` or `np.sqrt(a)`
    parts: tuple[AnyQuantity, ...]


class Operand(NamedTuple):
    """A raw value that has entered arithmetic or a comparison, with the quantity that gave it.

    Evaluating `run["loss"] + 1` on one seed may note Operand(run["loss"], 0.3).
    """

    quantity: AnyQuantity
    value: Any


@dataclass
class Evaluator:
    """Evaluates quantities on one seed, or on all the rows of recorded runs at once.

    A value is "raw" if no operator has computed it: it comes straight from an input or from a
    user's function. The evaluator keeps the raw values that it meets, so that a check can tell
    whether an experiment varies with its seed, and whether a repeat agrees.

    A check makes an evaluator and calls `read` with each of its sides. Afterwards it finds those
    raw values in `operands` and `mapped`. The other attributes say how to evaluate.

    Attributes
    ----------
    result_of : callable
        Returns the value of an input, as a fresh copy each time.
    half_precision : float
        The relative rounding of any 16-bit floats in the results, such as 2**-10 for float16. It is
        0 if the results hold no such floats.
    row_count : int or None
        On recorded runs, the number of rows: each input's value is then a whole column. It is None
        when quantities are evaluated on one seed.
    operands : list of Operand
        The raw values that have been read as numbers or conditions.
    mapped : list
        The raw values that a user's function has been given, by `map` or `combine`.
    accepted : Accepted
        Which numbers the part that is being evaluated may give: only finite ones, also infinity,
        or even NaN. In `loss < 1`, for example, `loss` is evaluated with infinity accepted.
    winners : Winners
        The candidate that each `best_of` in the quantity stands for.
    """

    result_of: Callable[[Any], Any]
    half_precision: float = 0.0
    row_count: int | None = None
    operands: list[Operand] = field(default_factory=list)
    mapped: list[Any] = field(default_factory=list)
    accepted: Accepted = Accepted.FINITE
    winners: Winners = field(default_factory=dict)

    @property
    def is_on_one_seed(self) -> bool:
        """Whether each input gives its result on one seed, and not a whole recorded column."""
        return self.row_count is None

    def read(self, quantity: "BaseQuantity", reader: Reader) -> Evaluated:
        """Evaluate the quantity, and convert its value with a reader such as `read_numbers`.

        A raw value also gets an estimate of its rounding, and is noted as an operand. The reader
        raises ClaimError for a value that it can't convert.
        """
        evaluator = self._accepting_infinity_in_conditions(reader)
        unconverted = quantity.evaluate(evaluator)
        value = reader(unconverted.value, quantity, evaluator.accepted)

        rounding = unconverted.rounding
        if unconverted.is_raw:
            rounding = rounding_in(value, self.half_precision) if value.dtype == float else 0.0
            self._note_operand(quantity, value)

        # The conversion turns bools into floats and drops the labels of a pandas Series, so these
        # two look at the value from before it.
        is_yes_or_no = np.asarray(unconverted.value).dtype == bool
        labels = unconverted.labels or labels_of(unconverted.value)
        return Evaluated(value, rounding, unconverted.compared, is_yes_or_no, labels)

    def _accepting_infinity_in_conditions(self, reader: Reader) -> "Evaluator":
        """Return the evaluator to use with `reader`: one that accepts infinity for a condition.

        An infinite number would spoil a mean, and so is normally an error. But a condition comes
        out as a plain yes or no, so the numbers from which it is computed may be infinite.
        """
        if reader is read_conditions and self.accepted is Accepted.FINITE:
            return self.accepting(Accepted.INFINITE)
        return self

    def _note_operand(self, quantity: "BaseQuantity", value: Any) -> None:
        """Add a raw value to `operands`, unless it is text or a plain number.

        Checks look at the operands as numbers, to see whether results vary from seed to seed. Text
        is no number, and a plain number, such as the 1 in `loss + 1`, is the same on every seed.
        """
        is_plain_number = not quantity.inputs
        if not is_plain_number and not is_text(value):
            self.operands.append(Operand(quantity, value))

    def accepting(self, accepted: Accepted) -> "Evaluator":
        """Return an evaluator like this one, but whose attribute `accepted` has the given value.

        The two share the lists `operands` and `mapped`, so that no raw value is lost.
        """
        if accepted is self.accepted:
            return self
        return replace(self, accepted=accepted)


class BaseQuantity:
    """The part of a `Quantity` that checks read: its inputs, and how to evaluate it.

    Attributes
    ----------
    inputs : tuple of Input
        What it is computed from. A plain number has no inputs.
    summaries : tuple of Summary
        The summaries among its inputs, and among those of any candidates.
    experiments, columns : tuple of Experiment, tuple of ColumnQuery
        All the experiments and recorded columns that it reads, also through its summaries. They
        include those of every candidate, until `with_winners` has left only the chosen ones.
    tunings : tuple of Tuning
        The calls of `best_of` whose winners must be known before it can be evaluated.
    evaluate : callable
        Computes its value with an `Evaluator`.
    functions : tuple of callable
        The user's functions that are applied on the way, as by `map` and `combine`.
    name, unit : str or None
        How reports are to show it. Without a name they show its text, which is its `repr`.
    formula : Formula or None
        The last step in computing it, if that is an operator or a function of numpy.
    comparison : Formula or None
        That same step, if it is a comparison such as `a > b`.
    """

    def __init__(
        self,
        text: str,
        inputs: tuple[Input, ...],
        evaluate: Callable[[Evaluator], Evaluated],
        functions: tuple[Any, ...] = (),
    ) -> None:
        """`text` is the code that computes the quantity, such as "(train()['loss'] - 1)"."""
        self._text = _shortened(text)
        self.inputs = inputs
        # Experiments and columns may lie within a `best_of`, within a summary, or within both.
        direct_inputs = with_candidates_unpacked(inputs)
        self.summaries = tuple(each for each in direct_inputs if isinstance(each, Summary))
        inputs_in_summaries = with_candidates_unpacked(inputs_of_summaries(self.summaries))
        all_inputs = direct_inputs + inputs_in_summaries
        self.experiments = tuple(each for each in all_inputs if isinstance(each, Experiment))
        self.columns = tuple(each for each in all_inputs if isinstance(each, ColumnQuery))
        self.tunings = tunings_of_inputs(inputs)
        self.evaluate = evaluate
        self.functions = functions
        self.name: str | None = None
        self.unit: str | None = None
        self.formula: Formula | None = None
        self.comparison: Formula | None = None
        self._is_sum = False  # whether a further + extends its text, as in (a + b + c)

    def __repr__(self) -> str:
        return self._text

    @classmethod
    def _from_value(cls, value: object) -> Self:
        """Return a quantity as it is, and wrap any other value as a quantity with no inputs."""
        if isinstance(value, cls):
            return value
        return cls(text_of_plain_value(value), (), lambda _: Evaluated(value))

    @classmethod
    def _from_operation(
        cls, text: str, operation: Operation, parts: Sequence["BaseQuantity"], symbol: str = ""
    ) -> Self:
        """Make the quantity that applies an operation, such as + or `np.sqrt`, to these parts.

        `text` is the new quantity's text. `symbol` is given only for an operator between two parts,
        such as "+". An operation with jumps, such as `floor`, is refused on a metric such as F1.
        """
        if operation.has_jumps and has_summary_without_seed_values(parts):
            raise ClaimError(
                f"{text} moves in steps, which would hide how uncertain the metric or the "
                "statistic across tasks is. Check it as it is: the report rounds it for you."
            )

        def evaluate(evaluator: Evaluator) -> Evaluated:
            """Read each part as the operation wants it, and compute the result."""
            # Parts may accept more than the result: `loss < 1` allows an infinite loss.
            accepted_in_parts = operation.accepted_in_operands(evaluator.accepted)
            part_evaluator = evaluator.accepting(accepted_in_parts)
            # A sum of many terms recurses through here once for each term. A comprehension in place
            # of this loop could add a stack frame each time, and reach Python's limit sooner.
            operands = []
            for part in parts:
                operands.append(part_evaluator.read(part, operation.read_operand))
            return operation.compute(operands, text, evaluator.accepted)

        result = cls(text, inputs_of(parts), evaluate, functions_of(parts))
        result.formula = Formula(symbol, tuple(parts))
        return result

    def _with_name_and_unit_of(
        self, original: "BaseQuantity", prefix: str = "", suffix: str = ""
    ) -> Self:
        """Set this new quantity's name and unit from those of `original`, and return it.

        With the prefix "abs(" and the suffix ")", the name "loss" becomes "abs(loss)". The unit is
        copied as it is. If the original has no name, this quantity gets none.
        """
        self.name = f"{prefix}{original.name}{suffix}" if original.name else None
        self.unit = original.unit
        return self


def constant_value(quantity: BaseQuantity) -> float | None:
    """Return the quantity's value if it is one plain, finite number, and otherwise None."""
    if quantity.inputs:
        return None
    evaluator = Evaluator(result_of=lambda _: None)  # Without inputs, `result_of` is never called.
    value = quantity.evaluate(evaluator).value
    is_one_number = np.ndim(value) == 0 and np.asarray(value).dtype.kind in NUMERIC_KINDS
    if is_one_number and np.isfinite(value):
        return float(value)
    return None


def functions_of(quantities: Iterable[BaseQuantity]) -> tuple[Any, ...]:
    """Return the user's functions in all these quantities, each once and in their order."""
    functions_by_id = {}  # a callable object need not be hashable
    for quantity in quantities:
        for function in quantity.functions:
            functions_by_id[id(function)] = function
    return tuple(functions_by_id.values())


def reads_only_columns(quantity: BaseQuantity) -> bool:
    """Tell whether the quantity is computed row by row from recorded columns, and nothing else."""
    return bool(quantity.columns) and not quantity.experiments and not quantity.summaries


def has_summary_without_seed_values(quantities: Iterable[BaseQuantity]) -> bool:
    """Tell whether any of the quantities reads a summary that has no value on a single seed.

    A metric such as F1 is such a summary, since it needs all its rows at once.
    """
    for quantity in quantities:
        if any(not summary.is_by_seed for summary in quantity.summaries):
            return True
    return False


def text_of_plain_value(value: object) -> str:
    """Write a value that is no quantity as it stands in a quantity's text, such as "0.333333"."""
    # A bool counts as an integer in Python, but is to be written "True", and not "1".
    if isinstance(value, bool) or not isinstance(value, Real):
        return reprlib.repr(value)  # a `repr` that is cut short if it is long
    if isinstance(value, Integral):
        return reprlib.repr(int(value))
    return f"{float(value):.6g}"


def name_unless_too_long(name: str) -> str | None:
    """Return a name that was put together from others, or None if it is too long for a report."""
    return name if len(name) <= _MAX_NAME_LENGTH else None


def _shortened(text: str) -> str:
    """Cut the middle out of a text that is too long."""
    if len(text) <= _MAX_TEXT_LENGTH:
        return text
    return f"{text[:_KEPT_OF_START]} ... {text[-_KEPT_OF_END:]}"
