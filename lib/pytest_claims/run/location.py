"""Finding the line of the user's code at which an error arose, for the reports to point to."""

import traceback
from pathlib import Path

from pytest_claims.trials.fingerprints.project import is_project_file

# This package counts as the project's code where it runs from a checkout, so it is passed over.
_PACKAGE_FOLDER = Path(__file__).parent.parent


def location_of(error: BaseException | None, root: str) -> str | None:
    """Return "file:line" for the innermost frame of an error that is in the project's code.

    The file is relative to the folder `root` if it lies there. The result is None if there is no
    error, or no such frame.
    """
    if error is None:
        return None
    frames_and_lines = list(traceback.walk_tb(error.__traceback__))
    for frame, line in reversed(frames_and_lines):
        file = Path(frame.f_code.co_filename)
        if is_project_file(str(file)) and not file.is_relative_to(_PACKAGE_FOLDER):
            shown_file = file.relative_to(root) if file.is_relative_to(root) else file
            return f"{shown_file}:{line}"
    return None
