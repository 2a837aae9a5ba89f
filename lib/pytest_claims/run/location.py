"""Where in the user's code an error arose."""

import traceback
from pathlib import Path

from pytest_claims.trials.fingerprints.project import is_project_file

_PLUGIN = Path(__file__).parent.parent


def location_of(error: BaseException | None, root: str) -> str | None:
    """`file:line` of the innermost frame that belongs to the project."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__ if error else None))):
        file = Path(frame.f_code.co_filename)
        if is_project_file(str(file)) and not file.is_relative_to(_PLUGIN):
            return f"{file.relative_to(root) if file.is_relative_to(root) else file}:{line}"
    return None
