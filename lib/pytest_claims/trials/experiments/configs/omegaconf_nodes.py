"""Lets a placeholder be a value in an OmegaConf configuration.

OmegaConf keeps each value in a node, which takes only a few built-in types and offers no way to add
one. So, once a placeholder has been handed to OmegaConf, its check is wrapped to pass placeholders
by. Every other value is checked as before, and so is the value that a trial then fills in.
"""

import sys
from collections.abc import Callable, Iterable
from functools import cache, wraps
from types import FrameType
from typing import Any


def is_omegaconf(frame: FrameType) -> bool:
    """Say whether this frame runs OmegaConf's own code."""
    return str(frame.f_globals.get("__name__")).startswith("omegaconf.")


@cache  # so that the check is wrapped only once
def accept_as_value(placeholder_class: type) -> None:
    """Patch OmegaConf, for the rest of this process, to accept any value of this class as it is."""
    node_class = sys.modules["omegaconf"].ValueNode
    original_check = node_class.validate_and_convert

    @wraps(original_check)
    def check_unless_placeholder(node: Any, value: Any) -> Any:
        return value if isinstance(value, placeholder_class) else original_check(node, value)

    node_class.validate_and_convert = check_unless_placeholder


def fill_nodes(
    copies: Iterable[Any], placeholder_class: type, fill: Callable[[Any], object]
) -> None:
    """Replace the placeholder in each OmegaConf node among `copies` by `fill(placeholder)`.

    `copies` are all the objects that a deep copy has made. That copy fills in every other
    placeholder on its way, but a node copies itself without copying its value.
    """
    omegaconf = sys.modules.get("omegaconf")
    if omegaconf is None:
        return
    for node in copies:
        # `_val` is the node's value, without OmegaConf's checks.
        if isinstance(node, omegaconf.ValueNode) and isinstance(node._val, placeholder_class):
            node._val = _checked_by_node(node, fill(node._val), placeholder_class)


def _checked_by_node(node: Any, value: object, placeholder_class: type) -> object:
    """Return a value as the node would store it: a node of type `int` checks and converts it.

    A placeholder is returned as it is. That case arises when `trial` first copies its arguments.
    """
    # An untyped node is not asked, since it would refuse a list of seeds or a whole example.
    is_untyped = isinstance(node, sys.modules["omegaconf"].AnyNode)
    if is_untyped or isinstance(value, placeholder_class):
        return value
    return node.validate_and_convert(value)
