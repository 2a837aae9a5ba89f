"""Keeping a second import of the project from emptying or rotating the log that the first began.

Many modules set up a log as they are imported. That must not stop a new interpreter, so the log
handlers are made harmless instead.
"""

import functools
import logging.handlers
from collections.abc import Callable
from typing import Any


def make_log_handlers_harmless(is_guarding: Callable[[], bool]) -> None:
    """Change the standard library's handlers for the rest of this process's life.

    `is_guarding` says whether the running code is an import that must not destroy anything. At all
    other times the handlers work as usual.
    """
    _patch_to_append(is_guarding, logging.FileHandler)
    _patch_to_skip_rotation(is_guarding, logging.handlers.RotatingFileHandler)
    _patch_to_skip_rotation(is_guarding, logging.handlers.TimedRotatingFileHandler)


def _patch_to_append(is_guarding: Callable[[], bool], handler_class: Any) -> None:
    """Make handlers of this class open their files for appending during a guarded import."""
    real_init = handler_class.__init__

    @functools.wraps(real_init)
    def init_to_append(
        handler: Any, filename: Any, mode: str = "a", *arguments: Any, **keywords: Any
    ) -> None:
        if is_guarding():
            # "w" would empty the log that the first import began, and "x" would fail on it.
            mode = mode.replace("w", "a").replace("x", "a")
        real_init(handler, filename, mode, *arguments, **keywords)

    handler_class.__init__ = init_to_append


def _patch_to_skip_rotation(is_guarding: Callable[[], bool], handler_class: Any) -> None:
    """Keep handlers of this class from rotating their files during a guarded import.

    Rotating would rename the log that the first import began, and erase the oldest one.
    """
    real_rotate = handler_class.doRollover

    @functools.wraps(real_rotate)
    def rotate_unless_guarding(handler: Any) -> None:
        if not is_guarding():
            real_rotate(handler)

    handler_class.doRollover = rotate_unless_guarding
