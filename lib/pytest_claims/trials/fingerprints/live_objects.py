"""Describes objects whose inner state says nothing about a result: loggers, locks and mocks.

Their attributes hold thread ids, streams and lists of calls. Those differ from one process to the
next and change with every use, so only what the author has chosen for such an object is described.
"""

import logging
import sys
import threading
from typing import Any

_KNOWN_BY_TYPE = (
    type(threading.Lock()),
    type(threading.RLock()),
    threading.Condition,
    threading.Semaphore,
    threading.Thread,
    logging.Handler,
    logging.Manager,
)
# These are named by module, so that describing a value never imports them.
_MODULES_KNOWN_BY_TYPE = {
    "asyncio.locks",
    "concurrent.futures.process",
    "concurrent.futures.thread",
    "loguru._logger",
    "multiprocessing.synchronize",
}
_MOCK_SETTINGS = ("_mock_return_value", "_mock_side_effect", "_mock_wraps")
_MOCK_RECORDS = ("_mock_", "_spec_", "method_calls", "_is_coroutine", "__")


def describe_live_object(value: Any) -> tuple[object, list[Any]] | None:
    """Gives a plain description of such an object and the values that it holds, or None."""
    kind = type(value)  # `isinstance` would believe a mock that poses as another class
    if _is_mock(value):
        return "mock", _settings_of_mock(value)
    if issubclass(kind, logging.Logger):
        return ["logger", value.name], []
    if issubclass(kind, _KNOWN_BY_TYPE) or kind.__module__ in _MODULES_KNOWN_BY_TYPE:
        return ["live", kind.__name__], []
    return None


def _is_mock(value: Any) -> bool:
    mock = sys.modules.get("unittest.mock")
    return mock is not None and issubclass(type(value), mock.NonCallableMock)


def _settings_of_mock(top: Any) -> list[Any]:
    """Lists what was set on a mock and on the mocks below it, as a name and a value in turn.

    A mock grows a child whenever it is called or asked for an attribute. Such a child adds nothing
    to the list until something is set on it.
    """
    not_set = sys.modules["unittest.mock"].DEFAULT
    settings: list[Any] = []
    waiting = [("", top)]
    seen = {id(top)}
    while waiting:
        path, mock = waiting.pop()
        for name, value in sorted(_attributes_of_mock(mock).items()):
            if _is_mock(value):
                if id(value) not in seen:
                    seen.add(id(value))
                    waiting.append((f"{path}.{name}", value))
            elif value is not not_set:
                settings += [f"{path}.{name}", value]
    return settings


def _attributes_of_mock(mock: Any) -> dict[str, Any]:
    state = vars(mock)
    found = {name: value for name, value in state.items() if not name.startswith(_MOCK_RECORDS)}
    for name, child in state.get("_mock_children", {}).items():
        if _is_mock(child) and not name.startswith("__"):  # MagicMock sets those up as it is used
            found[name] = child
    for name in _MOCK_SETTINGS:
        # A return value of None is a choice. For the other two, None is the default.
        if name in state and (state[name] is not None or name == "_mock_return_value"):
            found[name] = state[name]
    return found
