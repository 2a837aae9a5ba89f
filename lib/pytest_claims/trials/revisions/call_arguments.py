"""Lists all the values that an experiment is given, each with the expression that gave it.

Those are the keywords of `trial`, and also the values that are *bound* to its function. A partial
has bound arguments, and a method is bound to its object.
"""

import ast
import copyreg
import inspect
from collections.abc import Iterator
from functools import partial
from types import MethodType
from typing import Any, NamedTuple

from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.experiments.signatures import signature_of
from pytest_claims.trials.revisions.own_versions import is_top_level
from pytest_claims.trials.revisions.syntax import as_call_of_partial, keywords_in, positional_syntax

# The argument's name for the object whose method is the experiment, or which is itself called.
OWNER = "self"


class Argument(NamedTuple):
    """A value that an experiment is given, with its expression in the source, if that is known."""

    name: str
    value: Any
    syntax: ast.expr | None


def arguments_of(experiment: Experiment) -> list[Argument]:
    """List an experiment's arguments, once for each call of `trial` that may have made it.

    There is mostly one such call. But `assert trial(f, rate=0.1) > trial(f, rate=best)` has two
    that can't be told apart, and `rate` is then listed twice: with `0.1` and with `best`. The
    caller can then check each of the possible expressions.
    """
    calls = possible_calls_of(experiment)
    if not calls:
        return _arguments_in_call(experiment, None)
    arguments = []
    for call in calls:
        arguments += _arguments_in_call(experiment, call)
    return arguments


def possible_calls_of(experiment: Experiment) -> list[ast.Call]:
    """Return the calls in the user's source that may be the `trial(...)` of this experiment.

    As a rule there is one. Within an `assert`, there is each call that passes the same keywords as
    the experiment has. The list is empty if the source can't be read.
    """
    if experiment.call_site is None:
        return []
    return experiment.call_site.possible_calls(experiment.kwargs.keys())


def _arguments_in_call(experiment: Experiment, call: ast.Call | None) -> list[Argument]:
    """List the values that are bound to the experiment's function, and then its keywords.

    `call` is the source of its `trial(...)`, or None if that can't be read.
    """
    function_syntax = call.args[0] if call and call.args else None
    bound = bound_arguments(experiment.fn, function_syntax)
    # A keyword that is given to `trial` overrides a partial's keyword of the same name.
    arguments = [argument for argument in bound if argument.name not in experiment.kwargs]
    syntax_by_name = keywords_in(call)
    for name, value in experiment.kwargs.items():
        arguments.append(Argument(name, value, syntax_by_name.get(name)))
    return arguments


def bound_arguments(function: Any, syntax: ast.expr | None) -> list[Argument]:
    """List the values that a callable carries with it, apart from its code.

    - `partial(train, rate=0.1)` carries `rate`.
    - `model.predict` carries `model`, and so does a callable `model`. The argument is named "self".
    - A plain function or a class carries nothing.

    `syntax` is the expression that gave `function`, if it is known.
    """
    if isinstance(function, partial):
        return list(_arguments_of_partial(function, syntax))
    if _is_only_code(function):
        return []
    owner = function.__self__ if isinstance(function, MethodType) else function
    if _is_blank_instance(owner):  # Today's code has put nothing into it.
        return []
    return [Argument(OWNER, owner, syntax=None)]


def _is_only_code(function: Any) -> bool:
    """Say whether a callable is mere code, and not an object that may hold today's data.

    Mere code is a function, a class, the launcher of a command, or a callable that the revision can
    look up by its name, such as `np.tanh`.
    """
    if inspect.isfunction(function) or inspect.isclass(function):
        return True
    return is_top_level(function) or isinstance(function, Launcher)


def _arguments_of_partial(function: "partial[Any]", syntax: ast.expr | None) -> Iterator[Argument]:
    """Yield the values that a partial's function carries, and then the partial's arguments.

    `partial(model.fit, data, rate=0.1)` gives `model`, `data` and `rate`. Their expressions are
    known only if `syntax` is that very call of `partial`, and not a variable that holds it.
    """
    call = as_call_of_partial(syntax)
    # In `partial(f, a, b)`, the first expression is the function's, and the rest are arguments.
    expressions = positional_syntax(call, [function.func, *function.args])
    syntax_of_func = expressions[0]
    syntax_of_args = expressions[1:]
    yield from bound_arguments(function.func, syntax_of_func)
    for position, value in enumerate(function.args):
        yield Argument(_parameter_name(function.func, position), value, syntax_of_args[position])
    syntax_by_name = keywords_in(call)
    for name, value in function.keywords.items():
        yield Argument(name, value, syntax_by_name.get(name))


def _parameter_name(function: Any, position: int) -> str:
    """Name the parameter of `function` that takes the positional argument at this position.

    For `def f(a, *rest)`, position 0 gives "a", and all later ones give "rest". If no such
    parameter is known, as for some functions written in C, the name is "args".
    """
    signature = signature_of(function)
    if signature is None:
        return "args"
    names = [
        parameter.name
        for parameter in signature.parameters.values()
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
    ]
    if not names:
        return "args"
    if position < len(names):
        return names[position]
    return names[-1]  # the `*args`, which takes all the further ones


def _is_blank_instance(value: Any) -> bool:
    """Say whether an object holds no data, so that pickle would save nothing but its class."""
    try:
        # pickle, in protocol 4, saves an object as the call `build(*build_arguments)`, followed by
        # the contents to fill in: its attributes, and its items if it is a list or a dict.
        build, build_arguments, *contents = value.__reduce_ex__(4)
    except Exception:  # It can't be pickled, so what it holds is not known.
        return False
    make_blank_instance = vars(copyreg)["__newobj__"]  # pickle's way to write `cls.__new__(cls)`
    starts_blank = build is make_blank_instance and build_arguments == (type(value),)
    return starts_blank and all(content is None for content in contents)
