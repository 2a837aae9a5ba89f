"""The labels that a summary row may have, such as "Mean", and the statistics that each can mean."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from pytest_claims.frames.cells import Array, ColumnCells
from pytest_claims.frames.remembering import once_for_each

SummaryFunction = Callable[[Array], float]


def _standard_deviation(values: Array, ddof: int) -> float:
    """Compute the standard deviation, dividing by n - `ddof`. That of a single value is 0."""
    usable_ddof = min(ddof, len(values) - 1)  # so that a single value is not divided by 0
    return float(values.std(ddof=usable_ddof))


def _variance(values: Array, ddof: int) -> float:
    return float(np.square(_standard_deviation(values, ddof)))


def _standard_error(values: Array, ddof: int) -> float:
    return float(_standard_deviation(values, ddof) / len(values) ** 0.5)


def _with_either_divisor(measure: Callable[..., float]) -> list[SummaryFunction]:
    """Give two functions for a measure such as the variance: dividing by n, and by n - 1."""
    return [partial(measure, ddof=0), partial(measure, ddof=1)]


# Each key is a regular expression for the word in a label. Hardly any run is called by these.
_SURE_WORDS: dict[str, list[SummaryFunction]] = {
    "mean|average|avg": [np.mean],
    "median": [np.median],
    # "std err", "Standard Error", "SEM"
    r"st(an)?d(ard)?\W*err(or)?|sem": _with_either_divisor(_standard_error),
    # "std", "Std. dev", "Standard deviation", "STDEV"
    r"st(an)?d(ard)?\W*(dev(iation)?)?|stdev": _with_either_divisor(_standard_deviation),
    "total|overall|summary": [np.mean, np.sum, len],
}
# These words are also ordinary names of tasks and settings.
_UNSURE_WORDS: dict[str, list[SummaryFunction]] = {
    "min(imum)?": [np.min],
    "max(imum)?": [np.max],
    "sum": [np.sum],
    "count": [len],
    "all": [np.mean, np.sum, len],
    "var(iance)?": _with_either_divisor(_variance),
    "sd": _with_either_divisor(_standard_deviation),
    "se": _with_either_divisor(_standard_error),
    "25%": [partial(np.percentile, q=25)],
    "50%": [partial(np.percentile, q=50)],
    "75%": [partial(np.percentile, q=75)],
}
_ALL_WORDS = _SURE_WORDS | _UNSURE_WORDS


@cache
def _label_pattern(word_regex: str) -> re.Pattern[str]:
    """Make the pattern for a whole label, from the regex for its main word, such as "mean|avg".

    A label may have a few more words around the main one, but is never a sentence.
    """
    opening = r"\W*((grand|overall|sub)\W*)?"  # "Grand total", "**Mean"
    punctuation = r"\W*"  # "Mean:"
    short_remark = r"\s*[(±:/+].{,20}"  # "Mean (5 seeds)", "Mean ± SD"
    few_words = r"\s+(of|over|across)(\s+\S+){1,3}"  # "Average of all runs"
    return re.compile(
        f"{opening}({word_regex})({punctuation}|{short_remark}|{few_words})", re.IGNORECASE
    )


_ANY_LABEL = _label_pattern("|".join(_ALL_WORDS))


def may_label_a_summary(text: str) -> bool:
    """Tell whether a cell's text could label a summary row."""
    return bool(_ANY_LABEL.fullmatch(text))


@once_for_each
def labels_in(cells: ColumnCells) -> set[str]:
    """Pick the texts of a column that could label a summary row."""
    return {text for text in cells.texts if may_label_a_summary(text)}


def surely_labels_a_summary(label: str) -> bool:
    """Tell whether a label is one such as "Mean", which unlike "max" could hardly name a run."""
    return any(_label_pattern(word).fullmatch(label) for word in _SURE_WORDS)


def statistics_of(label: str) -> list[SummaryFunction]:
    """List the statistics that a label may stand for."""
    statistics = []
    for word, meanings in _ALL_WORDS.items():
        if _label_pattern(word).fullmatch(label):
            statistics += meanings
    return statistics
