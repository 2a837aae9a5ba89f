"""One text and one name for several quantities that are alike, such as the points of a slope."""

import re
from collections.abc import Sequence

from pytest_claims.quantities.base import BaseQuantity

# One token of code: a string in quotes, a number, a name, or any other single character.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|-?\d[\d.]*(?:e[+-]?\d+)?|\w+|.""")


def shared_text(things: Sequence[object]) -> str:
    """Merge the texts of several objects, such as quantities, with "..." where they differ.

    `train(rate=0.1, depth=2)` and `train(rate=0.5, depth=2)` give "train(rate=..., depth=2)".

    The texts are compared token by token. If they differ in their number of tokens, the result is
    the first text and a count, as in "train(rate=0.1), and 2 more".
    """
    token_lists = [_TOKEN.findall(str(thing)) for thing in things]
    are_equally_long = len({len(tokens) for tokens in token_lists}) == 1
    if not are_equally_long:
        return f"{things[0]}, and {len(things) - 1} more"
    shared_tokens = []
    for alternatives in zip(*token_lists, strict=True):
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
