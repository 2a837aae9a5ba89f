"""The errors that LaTeX and Markdown share, for a file that a text includes."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import MAX_NESTING, FileLine, nesting_error


class MissingFileError(ClaimError):
    """A text includes a file that does not exist. `problem` is the message without its advice."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Correct the name, or create the file.")
        self.problem = problem


class IncludeCommand(NamedTuple):
    """A command that includes a file, as messages name it."""

    written: str  # such as "\input{intro}"
    place: FileLine

    def error(self, problem: str) -> ClaimError:
        """Return an error that starts with the command's place and the command."""
        return ClaimError(f"{self.place}: {self.written} {problem}")

    def missing_file_error(self) -> ClaimError:
        """Return the error for a command whose file does not exist."""
        return MissingFileError(f"{self.place}: There is no file for {self.written}.")

    def refuse_if_circular_or_too_deep(self, path: Path, open_files: Collection[Path]) -> None:
        """Raise a ClaimError if including the file at `path` is circular, or nests too deeply.

        `open_files` has the resolved paths of the files that are being read: the main file, the
        file that it includes, and so on down to the one that has this command.
        """
        if path.resolve() in open_files:
            raise self.error(
                "is circular, since that file is already being read. Change the text so that no "
                "file includes itself."
            )
        if len(open_files) >= MAX_NESTING:
            raise nesting_error(self.place)
