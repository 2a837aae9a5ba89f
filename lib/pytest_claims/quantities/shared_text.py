"""One text and one name for several quantities that are alike, such as the points of a slope."""

import re
from collections.abc import Sequence

from pytest_claims.quantities.base import BaseQuantity

# One token of code: a string in quotes, a number, a name, or any other single character.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|-?\d[\d.]*(?:e[+-]?\d+)?|\w+|.""")


def shared_text(things: Sequence[object]) -> str:
    """Write the code of several things as one, with "..." where they differ.

    `train(rate=0.1, depth=2)` and `train(rate=0.5, depth=2)` give "train(rate=..., depth=2)". If
    their code has different shapes, the first is written whole, and the others are counted.
    """
    tokens_by_thing = [_TOKEN.findall(str(thing)) for thing in things]
    have_one_shape = len({len(tokens) for tokens in tokens_by_thing}) == 1
    if not have_one_shape:
        return f"{things[0]}, and {len(things) - 1} more"
    shared_tokens = []
    for alternatives in zip(*tokens_by_thing, strict=True):
        are_equal = len(set(alternatives)) == 1
        shared_tokens.append(alternatives[0] if are_equal else "...")
    return "".join(shared_tokens)


def shared_words(quantities: Sequence[BaseQuantity]) -> str | None:
    """Return the words that all the quantities have in their names, or None if there are none.

    The names "ours rate=0.1 loss" and "ours rate=0.5 loss" give "ours loss".
    """
    first_words, *other_words = [(quantity.name or "").split() for quantity in quantities]
    shared = [word for word in first_words if all(word in words for words in other_words)]
    return " ".join(shared) or None
