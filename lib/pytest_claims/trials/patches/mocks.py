"""Recognising and pickling the mocks of `unittest.mock`.

A mock can't be pickled in the usual way. Each has a class of its own, which holds its magic
methods. And it answers a request for any attribute with another mock, and remembers the request.
So this module reads only a mock's real type and its `vars`.
"""

import sys
from typing import Any, NamedTuple

# The standard library's module, and the same code as a package of its own.
MOCK_MODULES = ("unittest.mock", "mock.mock")


def is_mock(value: Any) -> bool:
    """Say whether a value is a mock, even one with a spec, which misleads `isinstance`."""
    return _derives_from(type(value), "NonCallableMock")


def reduce_mock(value: Any) -> tuple[Any, ...] | None:
    """Tell pickle how to rebuild a mock, or a mock's record of a call, as `__reduce__` would.

    Return None for any other value.
    """
    if is_mock(value):
        return _reduce_mock_object(value)
    if _derives_from(type(value), "_Call"):
        return _reduce_call_record(value)
    return None


def _derives_from(cls: type, base_name: str) -> bool:
    """Say whether a class derives from the class of this name in a mock module that is loaded."""
    for module in MOCK_MODULES:
        base = getattr(sys.modules.get(module), base_name, None)
        if base is not None and issubclass(cls, base):
            return True
    return False


class _MockState(NamedTuple):
    """All that one mock holds."""

    class_members: dict[str, Any]  # those of the class that was made for this mock alone
    attributes: dict[str, Any]


def _reduce_mock_object(mock: Any) -> tuple[Any, ...]:
    """Tell pickle to call `_empty_mock(*arguments)`, and then `_fill_mock(mock, state)`.

    It takes two steps since a mock's children refer back to it. The mock has to exist before its
    state is unpickled.
    """
    cls = type(mock)
    made_by_python = ("__dict__", "__weakref__")
    members = {name: member for name, member in vars(cls).items() if name not in made_by_python}
    state = _MockState(members, dict(vars(mock)))
    arguments = (cls.__name__, cls.__bases__)
    list_items = dict_items = None  # Pickle's recipe has places for these, but a mock has neither.
    return _empty_mock, arguments, state, list_items, dict_items, _fill_mock


def _empty_mock(name: str, bases: tuple[type, ...]) -> Any:
    """Make a new class, and an instance of it whose `__init__` has not run."""
    return object.__new__(type(name, bases, {}))


def _fill_mock(mock: Any, state: _MockState) -> None:
    """Give an empty mock and its class the state of the mock that was pickled."""
    for name, member in state.class_members.items():
        setattr(type(mock), name, member)
    vars(mock).update(state.attributes)


def _reduce_call_record(call: Any) -> tuple[Any, ...]:
    """Tell pickle to rebuild a mock's record of an earlier call, but without the call's arguments.

    The arguments may be unpicklable, and they have no effect on what the mock returns.
    """
    # A record is `(args, kwargs)`, or `(name, args, kwargs)` for a call of a mock's method.
    is_pair = len(call) == 2
    without_arguments: tuple[Any, ...] = ((), {}) if is_pair else (call[0], (), {})
    # Pickle will call `_Call(value, name, parent, two)`, where `two` asks for the form of a pair.
    name, parent = "", None
    return type(call), (without_arguments, name, parent, is_pair)
