"""What the record keeps of a check's rows, so that reports can name and plot them.

Nothing here affects a verdict. The limits are judgements, which trade the detail of a plot against
the size of the record.
"""

import re

import numpy as np

from pytest_claims.frames.query import FrameQuery
from pytest_claims.rules.samples import Values
from pytest_claims.units import noun_of_group

MAX_KEPT_VALUES = 2000  # of one sample
MAX_TASKS_SHOWN = 200  # in the plot of a check task by task

# Words that say what a row is, if they occur in the name of the column that is given as `by`.
_ROW_NOUNS = re.compile(r"seed|dataset|example|fold|split|task|run|subject|image|question")
_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]")


def evenly_spaced(sorted_values: Values) -> list[float]:
    """Pick at most `MAX_KEPT_VALUES` of the sorted values, for the record to keep.

    A small sample is kept whole. Of a sample five times too large, about every fifth value is kept,
    from the lowest to the highest.
    """
    kept_count = min(len(sorted_values), MAX_KEPT_VALUES)
    positions = np.linspace(0, len(sorted_values) - 1, kept_count).round().astype(int)
    return list(sorted_values[positions].tolist())


def noun_of_row(query: FrameQuery) -> str:
    """Choose the word that sentences use for one row, such as "seed" for `by="params.seed"`.

    The first of these that applies is taken:

    - "run", if there is no `by` and each row is a run's last or best one in a log;
    - a known noun, such as "seed", in the name of a single `by` column;
    - a word made from the names of the `by` columns, if the rows are averaged by them;
    - "row".
    """
    picks_one_step_of_each_run = query.step_choice is not None
    if picks_one_step_of_each_run and not query.by:
        return "run"
    if len(query.by) == 1:
        # Without its punctuation, a column "Data_Set" matches "dataset".
        plain_name = _NOT_A_LETTER_OR_DIGIT.sub("", query.by[0]).lower()
        known_noun = _ROW_NOUNS.search(plain_name)
        if known_noun:
            return known_noun.group().replace("dataset", "data set")
    return noun_of_group(query.by) if query.average else "row"
