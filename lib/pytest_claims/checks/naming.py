"""Short texts for the sides of a check, where their whole calls would not fit in a sentence."""

from collections.abc import Sequence

from pytest_claims.quantities.quantity import Quantity

_LONGEST = 48


def short_texts(sides: Sequence[Quantity]) -> list[str]:
    texts = [str(side) for side in sides]
    for position, side in enumerate(sides):
        if side.columns and len(texts[position]) > _LONGEST:
            for column in side.columns:
                texts[position] = texts[position].replace(
                    f"{column.frame.text}[{column.name!r}]", column.name
                )
    if all(len(text) <= _LONGEST for text in texts):
        return texts
    shown = " ".join(texts)  # across many tasks, only the first is
    experiments = [
        e for side in sides for e in side.experiments if not side.summaries or e.text in shown
    ]
    for experiment in experiments:
        # Only the arguments that tell it from the check's other experiments are kept.
        differing = {
            name for other in experiments for name in experiment.differing_arguments(other)
        }
        texts = [text.replace(experiment.text, experiment.text_with(differing)) for text in texts]
    return [text if len(text) <= 2 * _LONGEST else f"{text[:60]}...{text[-30:]}" for text in texts]
