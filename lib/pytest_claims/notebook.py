"""Telling one execution of a notebook's cell from the next.

A `Session` needs this, because a cell that is run again replaces the claims that it made before.
"""

import inspect
import os
import sys
from types import FrameType


def current_cell() -> object:
    """Return a token for the execution of a cell that is under way, or None in a script.

    All calls during one execution return equal tokens. Running the cell again gives another.
    """
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell:
        return shell.execution_count
    return _frame_of_cell()


def _frame_of_cell() -> FrameType | None:
    """Return the frame of the running cell in a notebook without IPython, or None in a script.

    Such notebooks, and Python's own prompt, run each cell as a module that is in no file. The frame
    of that module's code is new for each execution.
    """
    frame = inspect.currentframe()
    # Walk out through the calling functions, up to the top-level code of a module.
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame is None:
        return None
    is_script = os.path.exists(frame.f_code.co_filename)  # a cell has a name such as "<stdin>"
    return None if is_script else frame
