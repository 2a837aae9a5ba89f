"""Asks the author of a gate about each argument that today's code may have built.

Both sides of `.at(revision)` get today's arguments. If the change under test went into one, such as
a model that a fixture has loaded, the gate compares today with today and passes. Neither a value
nor a diff shows where the value came from, so the author has to name such arguments in `same=`.

To name an argument there is to *answer* for it. Two kinds need no answer. One is a value that is
written out in the call of `trial`, such as `rate=0.1`. The other is a value of which each side gets
its own version, such as a path or a top-level function. Only the call's own syntax is read. No
variable is followed, since that would be a guess again.

A callable may *carry* further arguments: a partial carries those that it was made with, and a bound
method carries its object.
"""

import ast
import copyreg
import inspect
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.experiments.placeholders import Placeholder
from pytest_claims.trials.experiments.signatures import signature_of
from pytest_claims.trials.fingerprints.names import importable_name, look_up_global

__tracebackhide__ = True

# The name, in `same=`, of the object whose method is the experiment, or which is itself called.
_OWNER = "self"

# These build a value from their arguments alone, so `float("inf")` is as good as a literal.
_CONVERSIONS = {"float", "frozenset", "int", "list", "range", "set", "str", "tuple"}


class Argument(NamedTuple):
    """A value that an experiment is given, with the expression that the call has for it, if any."""

    name: str
    value: Any
    syntax: ast.expr | None


def checked_same(
    experiments: Sequence[Experiment], revision: str, same: Iterable[str]
) -> frozenset[str]:
    """Check the author's `same=` for the experiments of one quantity, and return its names.

    This raises ClaimError if an argument that needs an answer is not named, or if a name is no
    argument's. The experiments are taken together, so that one `same=` settles them all.
    """
    names = _as_names(same)
    known: list[str] = []  # the names of all the experiments' arguments
    unanswered: dict[Experiment, list[str]] = {}  # the names that each one lacks in `same=`
    for experiment in experiments:
        arguments = arguments_of(experiment)
        known += [argument.name for argument in arguments]
        missing = _unanswered_names(arguments, answered=names)
        if missing:
            unanswered[experiment] = missing

    # A misspelt name also leaves an argument unanswered, so the spelling is reported first.
    _refuse_unknown_names(names, known)
    if unanswered:
        raise _unanswered_error(unanswered, revision, names)
    return frozenset(names)


def _refuse_unknown_names(names: list[str], known: list[str]) -> None:
    """Raise ClaimError if a name in `same=` is not among the `known` names of arguments."""
    for name in names:
        if name not in known:
            raise _unknown_name_error(name, known)


def _unanswered_names(arguments: list[Argument], answered: list[str]) -> list[str]:
    """List the names of the arguments that must be in `same=`, and are not among `answered`."""
    return [
        argument.name
        for argument in arguments
        if argument.name not in answered and not _needs_no_answer(argument.value, argument.syntax)
    ]


def arguments_of(experiment: Experiment) -> list[Argument]:
    """List the experiment's arguments, each with the expression that the source has for it.

    It may be unclear which call of `trial` in the source has made the experiment. An argument then
    appears once for each candidate, and so needs an answer if any of them requires one. With the
    candidates `trial(f, rate=0.1)` and `trial(f, rate=best)`, `rate` needs one.
    """
    calls = _calls_of(experiment)
    if not calls:
        return _arguments_in_call(experiment, None)
    arguments = []
    for call in calls:
        arguments += _arguments_in_call(experiment, call)
    return arguments


def _arguments_in_call(experiment: Experiment, call: ast.Call | None) -> list[Argument]:
    """List what the experiment's function carries, and then the keywords given to `trial`.

    `call` is the source of that `trial(...)`, or None if it can't be read.
    """
    function_syntax = call.args[0] if call and call.args else None
    carried = _carried_by(experiment.fn, function_syntax)
    # A keyword that is given to `trial` overrides a partial's keyword of the same name.
    arguments = [argument for argument in carried if argument.name not in experiment.kwargs]
    written = _keywords_in(call)
    for name, value in experiment.kwargs.items():
        arguments.append(Argument(name, value, written.get(name)))
    return arguments


def is_path(value: Any) -> bool:
    """Say whether a value is a `Path` or the like, or text with a full path into a git checkout.

    Other text, such as "data" or "/v1/chat", may not be meant as a path at all.
    """
    if isinstance(value, PurePath):
        return True
    if type(value) is not str or not os.path.isabs(value):
        return False
    folders = [Path(value), *Path(value).parents]
    return any(os.path.exists(folder / ".git") for folder in folders)


def is_top_level(value: Any) -> bool:
    """Say whether a value is a function or class that can be looked up by its name."""
    if isinstance(value, np.ufunc):  # such as `np.tanh`, which may not tell its module
        return True
    return callable(value) and importable_name(uncopied_wrapper(value)) is not None


def uncopied_wrapper(value: Any) -> Any:
    """Return the wrapper that `value` is a copy of, or `value` itself if it is no such copy.

    A decorator that is a class, and calls `functools.update_wrapper(self, function)`, replaces a
    function by a wrapper object. `trial` copies that wrapper, as it does any argument, but only the
    one in the module can be looked up by its name.
    """
    is_wrapping_object = not inspect.isroutine(value) and hasattr(value, "__wrapped__")
    if not is_wrapping_object:
        return value
    module = getattr(value, "__module__", "")
    name = getattr(value, "__qualname__", "")
    original = look_up_global((module, name))
    # A copy has the original's class, and wraps the very same function.
    is_copy = type(original) is type(value) and original.__wrapped__ is value.__wrapped__
    return original if is_copy else value


def _calls_of(experiment: Experiment) -> list[ast.Call]:
    """Return the calls in the user's source that may be the `trial(...)` of this experiment."""
    if experiment.call_site is None:
        return []
    return experiment.call_site.candidates(experiment.kwargs.keys())


def _keywords_in(call: ast.Call | None) -> dict[str, ast.expr]:
    """Return a call's keyword arguments by name, with those of a `**{...}` that is written out."""
    if call is None:
        return {}
    written = {}
    for keyword in call.keywords:
        if keyword.arg is not None:
            written[keyword.arg] = keyword.value
        else:  # `**something`
            written |= _entries_in(keyword.value) or {}
    return written


def _entries_in(syntax: ast.expr | None) -> dict[Any, ast.expr] | None:
    """Return the entries of `{"a": x}` or `dict(a=x)` by key, or None for any other syntax.

    Every key has to be written out, so `{name: x}` and `dict(**options)` give None too.
    """
    if isinstance(syntax, ast.Dict):
        keys = [key.value for key in syntax.keys if isinstance(key, ast.Constant)]
        if len(keys) == len(syntax.values):
            return dict(zip(keys, syntax.values, strict=True))
    if isinstance(syntax, ast.Call) and ast.unparse(syntax.func) == "dict" and not syntax.args:
        entries = {keyword.arg: keyword.value for keyword in syntax.keywords}
        if None not in entries:  # None is the name of a `**something`
            return entries
    return None


def _carried_by(function: Any, syntax: ast.expr | None) -> Iterator[Argument]:
    """Yield the values that a partial, a bound method or a callable object brings along.

    `syntax` is the expression that gave `function`, if it is known. A partial brings its arguments.
    A method brings its object, and a callable object brings itself. An object with no state is left
    out in both cases, since today's code has put nothing into it.
    """
    if isinstance(function, partial):
        yield from _carried_by_partial(function, syntax)
        return
    # Each side has its own version of a function, a class, or anything that is found by its name.
    is_code = inspect.isfunction(function) or inspect.isclass(function) or is_top_level(function)
    if is_code or isinstance(function, Launcher):  # A launcher only runs another program.
        return
    owner = function.__self__ if isinstance(function, MethodType) else function
    if not _has_no_state(owner):
        yield Argument(_OWNER, owner, None)


def _carried_by_partial(function: "partial[Any]", syntax: ast.expr | None) -> Iterator[Argument]:
    """Yield a partial's arguments. They have syntax only if `partial(...)` is written in place."""
    call = _as_call_of_partial(syntax)
    # In `partial(f, a, b)`, the first expression is the function's, and the rest are arguments.
    inner_syntax, *positional_syntax = _positional_syntax(call, [function.func, *function.args])
    yield from _carried_by(function.func, inner_syntax)
    for position, value in enumerate(function.args):
        yield Argument(_parameter_name(function.func, position), value, positional_syntax[position])
    keyword_syntax = _keywords_in(call)
    for name, value in function.keywords.items():
        yield Argument(name, value, keyword_syntax.get(name))


def _as_call_of_partial(syntax: ast.expr | None) -> ast.Call | None:
    """Return the expression if it is `partial(...)` or `functools.partial(...)`, or else None."""
    if isinstance(syntax, ast.Call) and ast.unparse(syntax.func).split(".")[-1] == "partial":
        return syntax
    return None


def _positional_syntax(call: ast.Call | None, values: list[Any]) -> Sequence[ast.expr | None]:
    """Return the expression of each of a call's positional values, or a None for each if unsure."""
    if call and _match_one_to_one(call.args, values):
        return call.args
    return [None] * len(values)


def _parameter_name(function: Any, position: int) -> str:
    """Name the parameter that takes this positional argument, which may be the `*args`."""
    expected = signature_of(function)
    if expected is None:
        return "args"
    names = [
        parameter.name
        for parameter in expected.parameters.values()
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
    ]
    if not names:
        return "args"
    if position < len(names):
        return names[position]
    return names[-1]  # the `*args`, which takes all the further ones


def _has_no_state(value: Any) -> bool:
    """Say whether pickle would save nothing of an object but its class."""
    try:
        # This is how pickle, in protocol 4, would save it: a call that builds it, and its state.
        build, build_arguments, *state = value.__reduce_ex__(4)
    except Exception:
        return False
    # `copyreg.__newobj__(cls)` makes a blank instance of a class.
    starts_blank = build is vars(copyreg)["__newobj__"] and build_arguments == (type(value),)
    return starts_blank and all(part is None for part in state)


def _match_one_to_one(expressions: Sequence[ast.expr], values: Sequence[Any]) -> bool:
    """Say whether the expressions and the values match one to one. With a `*items` they don't."""
    has_star = any(isinstance(expression, ast.Starred) for expression in expressions)
    return not has_star and len(expressions) == len(values)


def _needs_no_answer(value: Any, syntax: ast.expr | None) -> bool:
    """Say whether an argument can be left out of `same=`, since today's code can't have built it.

    That holds for a literal, and for what each side gets its own version of: a placeholder, a path,
    or a top-level function or class. A partial, a method, a list, a tuple or a dict passes if all
    its parts do. `syntax` is the expression that gave the value, if it is known.
    """
    if isinstance(value, Placeholder) or is_path(value) or is_top_level(value):
        return True
    if _is_literal(syntax):
        return True
    if isinstance(value, partial | MethodType):
        return _callable_needs_no_answer(value, syntax)
    return _container_needs_no_answer(value, syntax)


def _callable_needs_no_answer(value: "partial[Any] | MethodType", syntax: ast.expr | None) -> bool:
    """Say whether a partial or a method is top-level code, and carries nothing to answer for.

    A class method passes. A method of an ordinary instance does not, even if that has no state,
    just as the instance itself would need an answer if it were the argument.
    """
    built_on = value.func if isinstance(value, partial) else value.__self__
    # It may be built on a method, as `partial(model.predict)` is, since what that method carries is
    # checked below.
    if not (is_top_level(built_on) or isinstance(built_on, MethodType)):
        return False
    return all(_needs_no_answer(part.value, part.syntax) for part in _carried_by(value, syntax))


def _container_needs_no_answer(value: Any, syntax: ast.expr | None) -> bool:
    """Say whether a value is a written-out list, tuple or dict whose items need no answer.

    One that comes from a variable always needs an answer, since today's code has chosen its items.
    """
    if isinstance(syntax, ast.List | ast.Tuple) and type(value) in (list, tuple):
        return _match_one_to_one(syntax.elts, value) and all(
            map(_needs_no_answer, value, syntax.elts)
        )
    entries = _entries_in(syntax)
    if entries is not None and type(value) is dict and entries.keys() == value.keys():
        return all(_needs_no_answer(value[key], entry) for key, entry in entries.items())
    return False


def _is_literal(syntax: ast.expr | None) -> bool:
    """Say whether an expression reads no variable, as `-0.5`, `1 / 3` and `[64] * 2` don't."""
    match syntax:
        case ast.Constant():
            return True
        case ast.UnaryOp(operand=operand):
            return _is_literal(operand)
        case ast.BinOp(left=left, right=right):
            return _is_literal(left) and _is_literal(right)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return all(map(_is_literal, items))
        case ast.Dict(keys=keys, values=values):
            return all(map(_is_literal, [*keys, *values]))
        case ast.Call(func=ast.Name(id=name), args=given, keywords=[]):
            return name in _CONVERSIONS and all(map(_is_literal, given))
    return False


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


def _unanswered_error(
    unanswered: dict[Experiment, list[str]], revision: str, answered: list[str]
) -> ClaimError:
    """Make the error that names the arguments, and gives both ways out.

    `unanswered` has the names that each experiment lacks in `same=`, and `answered` those that are
    there already. The message ends with a line to copy, whose `same=` has both kinds.
    """
    missing = list(dict.fromkeys(chain.from_iterable(unanswered.values())))  # each name once
    them = "it" if len(missing) == 1 else "them"
    # Each call is shown without its arguments, as in "train(...)".
    call_texts = [experiment.text_with_only(set()) for experiment in unanswered]
    calls = " and ".join(dict.fromkeys(call_texts))
    sentences = [
        f"Both sides of .at({revision!r}) would get today's {_listed(missing)}, so a change that "
        f"went into {them} would not be tested in {calls}."
    ]
    if _OWNER in missing:
        sentences.append(f"`{_OWNER}` is the object that is called, or whose method is.")
    if not all(map(_calls_of, unanswered)):
        sentences.append("The source of that call can't be read, so even a literal counts.")
    sentences.append(
        f"Build {them} inside the experiment, so that each side builds its own. Or, if today's "
        f"{'is' if len(missing) == 1 else 'are'} meant for both sides, say so:"
    )
    line_to_copy = _text_of_at(revision, same=[*answered, *missing])
    return ClaimError(f"{' '.join(sentences)}\n\n    {line_to_copy}")


def _text_of_at(revision: str, same: list[str]) -> str:
    """Write a call such as `.at("main", same=["judge"])`."""
    revision_text = json.dumps(revision, ensure_ascii=False)
    same_text = json.dumps(same, ensure_ascii=False)
    return f".at({revision_text}, same={same_text})"


def _listed(names: Iterable[str]) -> str:
    """Write distinct names as a list in a sentence: `a`, `b` and `c`."""
    *others, last = (f"`{name}`" for name in dict.fromkeys(names))
    return f"{', '.join(others)} and {last}" if others else last
