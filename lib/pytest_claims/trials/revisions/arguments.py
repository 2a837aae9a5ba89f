"""Asks the author of a gate about each argument that today's code may have built.

Both sides of `.at(revision)` get today's arguments. If the change under test went into one, such as
a model that a fixture has loaded, the gate compares today with today and passes. Neither a value
nor a diff shows where the value came from, so the author has to name such arguments in `same=`.

Two kinds of argument are *exempt* from that. One is a value that is written out in the call of
`trial`, such as `rate=0.1`. The other is a value of which each side gets its own version, such as a
path or a top-level function. Only the call's own syntax is read. No variable is followed, since
that would be a guess again.
"""

import ast
import json
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import chain
from types import MethodType
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.placeholders import Placeholder
from pytest_claims.trials.revisions.call_arguments import (
    OWNER,
    Argument,
    arguments_of,
    bound_arguments,
    possible_calls_of,
)
from pytest_claims.trials.revisions.own_versions import is_path, is_top_level
from pytest_claims.trials.revisions.syntax import dict_entries, is_literal, match_one_to_one

__tracebackhide__ = True


def validated_same_names(
    experiments: Sequence[Experiment], revision: str, same: Iterable[str]
) -> frozenset[str]:
    """Validate the `same=` of `.at(revision, same=...)`, and return the argument names in it.

    This raises ClaimError if `same=` has a name that no argument has, or if it lacks an argument
    that is not exempt. `experiments` are all those of one quantity. They are judged together, so
    that the error can offer one `same=` that suits them all.
    """
    same_names = _as_names(same)
    arguments_by_experiment = {experiment: arguments_of(experiment) for experiment in experiments}
    # A misspelt name also leaves its argument out of `same=`, so the spelling is reported first.
    _refuse_unknown_names(same_names, chain.from_iterable(arguments_by_experiment.values()))

    missing_by_experiment = {}
    for experiment, arguments in arguments_by_experiment.items():
        missing = _names_missing_from_same(arguments, same_names)
        if missing:
            missing_by_experiment[experiment] = missing
    if missing_by_experiment:
        raise _missing_names_error(missing_by_experiment, revision, same_names)
    return frozenset(same_names)


def _refuse_unknown_names(same: list[str], arguments: Iterable[Argument]) -> None:
    """Raise ClaimError if a name in `same=` is that of none of these arguments."""
    known = [argument.name for argument in arguments]
    for name in same:
        if name not in known:
            raise _unknown_name_error(name, known)


def _names_missing_from_same(arguments: list[Argument], same: list[str]) -> list[str]:
    """Name the arguments that the author has to add to `same=`, since they are not exempt."""
    return [
        argument.name
        for argument in arguments
        if argument.name not in same and not _is_exempt(argument.value, argument.syntax)
    ]


def _is_exempt(value: Any, syntax: ast.expr | None) -> bool:
    """Say whether an argument can be left out of `same=`, since today's code can't have built it.

    `syntax` is the expression that gave the value, if it is known.
    """
    if isinstance(value, Placeholder) or is_path(value) or is_top_level(value):
        return True  # each side gets its own version
    if is_literal(syntax):
        return True
    if isinstance(value, partial):
        return _is_exempt_partial(value, syntax)
    if isinstance(value, MethodType):
        # `Model.load` is bound to a class, of which each side has its own version. `model.predict`
        # is bound to an object, which today's code has built.
        return is_top_level(value.__self__)
    if type(value) in (list, tuple):
        return _is_exempt_sequence(value, syntax)
    if type(value) is dict:
        return _is_exempt_dict(value, syntax)
    return False


def _is_exempt_partial(value: "partial[Any]", syntax: ast.expr | None) -> bool:
    """Say whether a partial calls a top-level function or a method, and binds only exempt values.

    For `partial(model.predict, rate=0.1)`, the bound values are `model` and 0.1.
    """
    # The revision looks these up in its own code. A lambda would be today's on both sides.
    is_found_by_name = is_top_level(value.func) or isinstance(value.func, MethodType)
    if not is_found_by_name:
        return False
    return all(_is_exempt(bound.value, bound.syntax) for bound in bound_arguments(value, syntax))


def _is_exempt_sequence(items: Sequence[Any], syntax: ast.expr | None) -> bool:
    """Say whether a list or a tuple is written out in the call, and has only exempt items.

    One that comes from a variable is never exempt, since today's code has chosen its items.
    """
    if not isinstance(syntax, ast.List | ast.Tuple) or not match_one_to_one(syntax.elts, items):
        return False
    items_with_syntax = zip(items, syntax.elts, strict=True)
    return all(_is_exempt(item, item_syntax) for item, item_syntax in items_with_syntax)


def _is_exempt_dict(values: dict[Any, Any], syntax: ast.expr | None) -> bool:
    """Say whether a dict is written out in the call, and has only exempt values."""
    syntax_by_key = dict_entries(syntax)
    if syntax_by_key is None or syntax_by_key.keys() != values.keys():
        return False
    return all(_is_exempt(value, syntax_by_key[key]) for key, value in values.items())


def _as_names(same: Any) -> list[str]:
    """Read `same=` as a list of names. A single name need not be in a list."""
    is_one_value = isinstance(same, str) or not isinstance(same, Iterable)
    names = [same] if is_one_value else list(same)
    for name in names:
        if not isinstance(name, str):
            raise ClaimError(
                'same= takes the names of arguments as text, as in same=["judge"], and was given '
                f"a value of type {type(name).__name__}."
            )
    return names


def _unknown_name_error(name: str, known: list[str]) -> ClaimError:
    """Make the error for a name in `same=` that is none of the `known` arguments."""
    message = f"same= names {name!r}, but trial was given no such argument."
    if known:
        message += f" It was given {_listed(known)}."
    close_names = get_close_matches(name, known, n=1)
    if close_names:
        message += f" Did you mean {close_names[0]!r}?"
    return ClaimError(message)


def _missing_names_error(
    missing_by_experiment: dict[Experiment, list[str]], revision: str, same: list[str]
) -> ClaimError:
    """Make the error that lists the arguments which `same=` lacks.

    It offers two remedies: to build the arguments inside the experiment, or to copy a line with the
    complete `same=`.
    """
    missing = _distinct(chain.from_iterable(missing_by_experiment.values()))
    it_or_them, is_or_are = ("it", "is") if len(missing) == 1 else ("them", "are")
    # Each call is shown without its arguments, as in "train(...)".
    calls = _distinct(experiment.text_with_only(names=()) for experiment in missing_by_experiment)
    sentences = [
        f"Both sides of .at({revision!r}) would get today's {_listed(missing)}, so a change that "
        f"went into {it_or_them} would not be tested in {' and '.join(calls)}."
    ]
    if OWNER in missing:
        sentences.append(f"`{OWNER}` is the object that is called, or whose method is.")
    is_all_source_known = all(possible_calls_of(experiment) for experiment in missing_by_experiment)
    if not is_all_source_known:
        sentences.append("The source of that call can't be read, so even a literal counts.")
    sentences.append(
        f"Build {it_or_them} inside the experiment, so that each side builds its own. Or, if "
        f"today's {is_or_are} meant for both sides, say so:"
    )
    line_to_copy = _text_of_at(revision, same=[*same, *missing])
    return ClaimError(f"{' '.join(sentences)}\n\n    {line_to_copy}")


def _text_of_at(revision: str, same: list[str]) -> str:
    """Write a call such as `.at("main", same=["judge"])`."""
    revision_text = json.dumps(revision, ensure_ascii=False)
    same_text = json.dumps(same, ensure_ascii=False)
    return f".at({revision_text}, same={same_text})"


def _listed(names: Iterable[str]) -> str:
    """Write distinct names as a list in a sentence: `a`, `b` and `c`."""
    *others, last = [f"`{name}`" for name in _distinct(names)]
    return f"{', '.join(others)} and {last}" if others else last


def _distinct(texts: Iterable[str]) -> list[str]:
    """List each of these texts once, in their order."""
    return list(dict.fromkeys(texts))
