"""Lets a placeholder be a value in an OmegaConf configuration.

OmegaConf keeps each value in a node, which takes only a few built-in types and offers no way to add
one. So, once a placeholder has been handed to OmegaConf, its check is wrapped to pass placeholders
by. Every other value is checked as before, and so is the value that a trial then fills in.
"""

import sys
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any


@cache
def admit(kind: type) -> None:
    """Make all of OmegaConf's nodes accept values of this class as they are."""
    node_class = sys.modules["omegaconf"].ValueNode
    check = node_class.validate_and_convert

    @wraps(check)
    def check_others(node: Any, value: Any) -> Any:
        return value if isinstance(value, kind) else check(node, value)

    node_class.validate_and_convert = check_others


def fill_nodes(copies: Iterable[Any], kind: type, fill: Callable[[Any], object]) -> None:
    """Fill in the nodes among these objects, since a node's deep copy does not copy its value."""
    omegaconf = sys.modules.get("omegaconf")
    if omegaconf is None:
        return
    for node in copies:
        if not (isinstance(node, omegaconf.ValueNode) and isinstance(node._val, kind)):
            continue
        value = fill(node._val)
        # An untyped node may get a list of seeds or a whole example, which it would refuse.
        if not isinstance(value, kind) and not isinstance(node, omegaconf.AnyNode):
            value = node.validate_and_convert(value)
        node._val = value
