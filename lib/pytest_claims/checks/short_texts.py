"""Short texts for the sides of a check, for reports in which the whole calls would not fit.

`train(depth=8, width=64, lr=0.1)` against `train(depth=2, width=64, lr=0.1)` keeps only `depth`,
the argument in which the two differ.
"""

from collections.abc import Sequence

from pytest_claims.quantities.base import BaseQuantity
from pytest_claims.trials.experiments.experiment import Experiment

# These lengths are in characters, and are chosen by eye. Two short texts fit on one line.
_SHORT = 48
_LONGEST = 2 * _SHORT  # a text that is still longer loses its middle
_KEPT_AT_START = 60
_KEPT_AT_END = 30


def short_texts(sides: Sequence[BaseQuantity]) -> list[str]:
    """Return a text for each side, shortened only as far as is needed.

    First a recorded column shrinks to its name. If a text is still long, the calls lose the
    arguments that they have in common. Last, a very long text loses its middle.
    """
    texts = [_with_bare_columns_if_long(side) for side in sides]
    if all(len(text) <= _SHORT for text in texts):
        return texts
    texts = _without_common_arguments(texts, _experiments_shown(sides, texts))
    return [_without_middle_if_long(text) for text in texts]


def _without_common_arguments(texts: list[str], experiments: list[Experiment]) -> list[str]:
    """Shorten each experiment's call in the texts to the arguments that tell it from the others."""
    for experiment in experiments:
        short_call = _call_with_differing_arguments(experiment, experiments)
        texts = [text.replace(experiment.text, short_call) for text in texts]
    return texts


def _with_bare_columns_if_long(side: BaseQuantity) -> str:
    """Return the side's text. In a long one, `recorded('runs.csv')['loss']` becomes `loss`."""
    text = str(side)
    if len(text) > _SHORT:
        for column in side.columns:
            text = text.replace(f"{column.frame_query.text}[{column.name!r}]", column.name)
    return text


def _experiments_shown(sides: Sequence[BaseQuantity], texts: list[str]) -> list[Experiment]:
    """List the experiments that a reader sees in `texts`, and so must be able to tell apart.

    The text of an ordinary side has the call of each of its experiments. The text of a summary
    across many tasks has only the first task's call, so for a summary the texts are searched.
    """
    all_texts = " ".join(texts)
    experiments = []
    for side in sides:
        for experiment in side.experiments:
            is_shown = not side.summaries or experiment.text in all_texts
            if is_shown:
                experiments.append(experiment)
    return experiments


def _call_with_differing_arguments(experiment: Experiment, shown: list[Experiment]) -> str:
    """Write the call with only the arguments in which some other `shown` experiment differs.

    Beside `train(depth=2, lr=0.1)`, `train(depth=8, lr=0.1)` becomes `train(depth=8, ...)`.
    """
    differing: set[str] = set()
    for other in shown:  # this includes the experiment itself, which adds no argument
        differing.update(experiment.differing_arguments(other))
    return experiment.text_with_only(differing)


def _without_middle_if_long(text: str) -> str:
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_KEPT_AT_START]}...{text[-_KEPT_AT_END:]}"
