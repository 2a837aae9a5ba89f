"""Recognising and pickling the mocks of `unittest.mock`.

Each mock has a class of its own, which holds its magic methods. It answers any question with
another mock, and remembers that it was asked. So it is taken apart here without a question.
"""

import sys
from typing import Any

# The standard library's, and the same code as a package of its own.
MOCK_MODULES = ("unittest.mock", "mock.mock")


def is_mock(value: Any) -> bool:
    """A mock with a spec lies to `isinstance`, so this looks at its real type."""
    return _is_of(type(value), "NonCallableMock")


def reduce_mock(value: Any) -> tuple[Any, ...] | None:
    """Return what pickle needs for a mock or for its record of a call, and otherwise None."""
    kind = type(value)
    if is_mock(value):
        made_by_python = ("__dict__", "__weakref__")
        members = {name: m for name, m in vars(kind).items() if name not in made_by_python}
        state = members, dict(vars(value))
        return _empty_mock, (kind.__name__, kind.__bases__), state, None, None, _fill_mock
    if _is_of(kind, "_Call"):
        # The arguments of earlier calls stay behind. They may be anything, and change no answer.
        name = tuple(value)[:-2]
        return kind, ((*name, (), {}), "", None, not name)
    return None


def _is_of(kind: type, name: str) -> bool:
    for module in MOCK_MODULES:
        base = getattr(sys.modules.get(module), name, None)
        if base is not None and issubclass(kind, base):
            return True
    return False


def _empty_mock(name: str, bases: tuple[type, ...]) -> Any:
    return object.__new__(type(name, bases, {}))


def _fill_mock(mock: Any, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    members, attributes = state
    for name, member in members.items():
        setattr(type(mock), name, member)
    vars(mock).update(attributes)
