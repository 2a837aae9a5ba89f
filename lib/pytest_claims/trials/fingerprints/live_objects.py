"""Describes objects whose inner state says nothing about a result: loggers, locks and mocks.

Their attributes hold thread ids, streams and lists of calls. Those differ from one process to the
next and change with every use, so only what the author has chosen for such an object is described.
"""

import logging
import sys
import threading
from typing import Any

from pytest_claims.trials.fingerprints.descriptions import ValueDescription
from pytest_claims.trials.patches.mocks import MOCK_MODULES, is_mock

# An object of one of these classes is described by the name of its class alone.
_LIVE_TYPES = (
    type(threading.Lock()),
    type(threading.RLock()),
    threading.Condition,
    threading.Semaphore,
    threading.Thread,
    logging.Handler,
    logging.Manager,
)
# So is an object of a class from these modules. They are given by name, to avoid importing them.
_MODULES_OF_LIVE_TYPES = {
    "asyncio.locks",
    "concurrent.futures.process",
    "concurrent.futures.thread",
    "loguru._logger",
    "multiprocessing.synchronize",
}
# Where a mock keeps its `return_value`, its `side_effect` and the object that it wraps.
_MOCK_CALL_BEHAVIOUR = ("_mock_return_value", "_mock_side_effect", "_mock_wraps")
# The names of a mock's own bookkeeping, such as its list of calls, begin with one of these.
_MOCK_BOOKKEEPING = ("_mock_", "_spec_", "method_calls", "_is_coroutine", "__")


def describe_live_object(value: Any) -> ValueDescription | None:
    """Describe a mock, a logger, a lock or the like. Return None for any other value.

    A description is what a fingerprint digests in place of the object: a header in plain values,
    and optionally the values within the object, which are digested in turn.
    """
    kind = type(value)  # `isinstance` would believe a mock that poses as another class
    if is_mock(value):
        return ValueDescription("mock", _settings_of_mock(value))
    if issubclass(kind, logging.Logger):
        return ValueDescription(["logger", value.name])
    if issubclass(kind, _LIVE_TYPES) or kind.__module__ in _MODULES_OF_LIVE_TYPES:
        return ValueDescription(["live", kind.__name__])
    return None


def _settings_of_mock(root: Any) -> list[Any]:
    """List all that the author has set on a mock and its child mocks: name, value, name, value...

    After `root.fetch.return_value = 3`, the list is `[".fetch._mock_return_value", 3]`. Merely
    reading `root.other` also makes a child mock, but nothing is set on that one, so it adds
    nothing.
    """
    settings: list[Any] = []
    waiting = [("", root)]  # each mock with its dotted path from the root, such as ".fetch"
    seen_mocks = {id(root)}
    while waiting:
        path, mock = waiting.pop()
        for name, value in sorted(_attributes_of_mock(mock).items()):
            if _means_unset(value) or id(value) in seen_mocks:
                continue
            if is_mock(value):
                seen_mocks.add(id(value))
                waiting.append((f"{path}.{name}", value))
            else:
                settings += [f"{path}.{name}", value]
    return settings


def _means_unset(value: Any) -> bool:
    """Say whether this is `mock.DEFAULT`, which a mock holds where nothing has been set."""
    # `unittest.mock` and the separate package `mock` each have a DEFAULT of their own.
    return any(value is sys.modules[name].DEFAULT for name in MOCK_MODULES if name in sys.modules)


def _attributes_of_mock(mock: Any) -> dict[str, Any]:
    """Return what one mock holds directly, by name, without its bookkeeping of calls.

    That is any attribute that the author has assigned, its child mocks, and what it does when it is
    called.
    """
    state = vars(mock)
    plain = {name: value for name, value in state.items() if not name.startswith(_MOCK_BOOKKEEPING)}
    return plain | _child_mocks(state) | _behaviour_when_called(state)


def _child_mocks(state: dict[str, Any]) -> dict[str, Any]:
    """Return the mocks directly below a mock by name, given its `vars`, except for magic methods.

    MagicMock makes the child for a method such as `__len__` on first use. Such children would make
    the description depend on whether the mock has been used.
    """
    children = {}
    for name, child in state.get("_mock_children", {}).items():
        if is_mock(child) and not name.startswith("__"):
            children[name] = child
    return children


def _behaviour_when_called(state: dict[str, Any]) -> dict[str, Any]:
    """Return a mock's return value, and its side effect and wrapped object if it has those.

    `state` is the mock's `vars`. The result is like `{"_mock_return_value": 3}`.
    """
    settings = {}
    for name in _MOCK_CALL_BEHAVIOUR:
        if name not in state:
            continue
        # None means "no side effect" or "wraps nothing". But None is a real return value.
        is_unset = state[name] is None and name != "_mock_return_value"
        if not is_unset:
            settings[name] = state[name]
    return settings
