"""Checks an experiment's arguments against the signature of its function.

A misspelt keyword is then an error on the line that calls `trial`, and not later in a child.
"""

import inspect
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from inspect import Parameter
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.launcher import Launcher


def signature_of(fn: Callable[..., Any]) -> inspect.Signature | None:
    """Return the signature of an experiment's function, or None if Python can't tell it.

    A decorator may add, drop or change arguments. So for a decorated function this is the
    signature of the wrapper, and not of the function within.
    """
    if isinstance(fn, Launcher):  # such as `command(...)`, which knows the keywords that it takes
        return fn.signature
    try:
        return inspect.signature(fn, follow_wrapped=False)
    except (TypeError, ValueError):
        return None


def asks_for_seed(fn: Callable[..., Any]) -> bool:
    """Say whether a function has a parameter `seed`.

    A decorator's wrapper counts too, if it takes `**kwargs` and the function within has `seed`.
    `**kwargs` alone does not count, since it may be passed to a client that would refuse a seed.
    """
    parameters = _parameters_of(fn)
    inner_parameters = _parameters_of(inspect.unwrap(fn))
    passes_seed_on = _takes_any_keyword(parameters) and "seed" in inner_parameters
    return "seed" in parameters or passes_seed_on


def refuse_wrong_arguments(
    fn: Callable[..., Any], kwargs: dict[str, Any], call_text: str, *, gets_seed: bool
) -> None:
    """Refuse a second seed, an unknown keyword, or a call that lacks a required argument.

    `call_text` shows the call in messages, as in "train(lr=0.1)". `gets_seed` says that each trial
    will pass `seed=` as well as `kwargs`.
    """
    if gets_seed and "seed" in kwargs:
        raise ClaimError(
            f"{call_text}: the plugin supplies the seed. For fixed seeds, use claim.reproduces."
        )
    signature = signature_of(fn)
    if signature is None:
        return
    if not _takes_any_keyword(signature.parameters):
        _refuse_unknown_keywords(signature, kwargs, call_text, gets_seed=gets_seed)
    seed_argument = {"seed": 0} if gets_seed else {}  # any value will do, as nothing is called
    try:
        signature.bind(**seed_argument, **kwargs)
    except TypeError as error:
        raise ClaimError(f"{call_text} can't be called: {error}.") from None


def _refuse_unknown_keywords(
    signature: inspect.Signature, kwargs: dict[str, Any], call_text: str, *, gets_seed: bool
) -> None:
    """Refuse a function that has no parameter for the plugin's `seed`, or for one of `kwargs`."""
    accepted = _keywords_of(signature)
    if gets_seed and "seed" not in accepted:
        raise ClaimError(
            f"{call_text}: an experiment must take the keyword `seed` ({{seed}} in a command), or "
            "have SEED among its arguments, as in random_state=SEED."
        )
    for name in kwargs:
        if name not in accepted:
            raise _unknown_keyword_error(name, accepted, call_text)


def _keywords_of(signature: inspect.Signature) -> list[str]:
    """Name the parameters that can be passed by keyword."""
    return [
        name
        for name, parameter in signature.parameters.items()
        if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    ]


def _unknown_keyword_error(name: str, accepted: list[str], call_text: str) -> ClaimError:
    """Build the error for an unknown keyword, which suggests a similar one if there is any."""
    message = f"{call_text} has no keyword {name!r}; it takes {', '.join(accepted)}."
    similar_names = get_close_matches(name, accepted, n=1)
    if similar_names:
        message += f" Did you mean {similar_names[0]!r}?"
    return ClaimError(message)


def _parameters_of(fn: Callable[..., Any]) -> Mapping[str, Parameter]:
    signature = signature_of(fn)
    return {} if signature is None else signature.parameters


def _takes_any_keyword(parameters: Mapping[str, Parameter]) -> bool:
    """Say whether `**kwargs` is among these parameters."""
    return any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
