"""Lets a placeholder be a value in an OmegaConf configuration.

OmegaConf keeps each value in a node, which takes only a few built-in types and offers no way to add
one. So, once a placeholder has been handed to OmegaConf, its validation is patched to let
placeholders through. All other values are validated as before. The value that a trial later fills
in is validated too, if its node has a declared type such as `int`.
"""

import sys
from collections.abc import Callable, Iterable
from functools import cache, wraps
from types import FrameType
from typing import Any


def is_omegaconf(frame: FrameType) -> bool:
    """Say whether this frame runs OmegaConf's own code."""
    return str(frame.f_globals.get("__name__")).startswith("omegaconf.")


@cache  # so that OmegaConf is patched only once
def accept_as_value(placeholder_class: type) -> None:
    """Make OmegaConf store instances of `placeholder_class` without validating them.

    `config.seed = SEED` is then allowed. The patch lasts for the rest of this process.
    """
    node_class = sys.modules["omegaconf"].ValueNode
    original_validate = node_class.validate_and_convert

    @wraps(original_validate)
    def validate_unless_placeholder(node: Any, value: Any) -> Any:
        return value if isinstance(value, placeholder_class) else original_validate(node, value)

    node_class.validate_and_convert = validate_unless_placeholder


def fill_nodes(
    copied_objects: Iterable[Any], placeholder_class: type, fill: Callable[[Any], object]
) -> None:
    """In each OmegaConf node that holds a placeholder, replace that by `fill(placeholder)`.

    A trial's placeholders are normally filled in while its arguments are deep-copied: the copy of
    SEED is the trial's seed. A node copies itself without copying its value, so its placeholder is
    missed. This function makes up for that afterwards. `copied_objects` are all the objects that
    the deep copy has made, and those that are no nodes are ignored.
    """
    omegaconf = sys.modules.get("omegaconf")
    if omegaconf is None:
        return
    for node in copied_objects:
        # `_val` is the node's value, without OmegaConf's checks.
        if isinstance(node, omegaconf.ValueNode) and isinstance(node._val, placeholder_class):
            filled_value = fill(node._val)
            node._val = _validated_if_typed(node, filled_value, placeholder_class)


def _validated_if_typed(node: Any, value: object, placeholder_class: type) -> object:
    """Have a node with a type, such as `int`, validate and convert the value that it is to hold.

    The value is returned unchanged if the node has no type, or if the value is a placeholder.
    """
    # An untyped node would refuse a list of seeds or a whole example.
    is_untyped = isinstance(node, sys.modules["omegaconf"].AnyNode)
    # `trial` copies its arguments before any seed exists. In that copy, placeholders stay.
    is_still_a_placeholder = isinstance(value, placeholder_class)
    if is_untyped or is_still_a_placeholder:
        return value
    return node.validate_and_convert(value)
