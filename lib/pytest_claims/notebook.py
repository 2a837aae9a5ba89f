"""Telling one execution of a notebook's cell from the next."""

import inspect
import os
import sys


def current_cell() -> object:
    """Equal for all calls during one execution of a cell. None in a script, which has no cells."""
    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        return shell.execution_count
    # Other notebooks, and Python's own prompt, run each cell as a module that is in no file.
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame if frame and not os.path.exists(frame.f_code.co_filename) else None
