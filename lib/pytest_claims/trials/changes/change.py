"""One thing that has changed since `trial` was called, as an error message names it."""

import os
from typing import NamedTuple


class Change(NamedTuple):
    """A variable, a setting or a file that has changed.

    Attributes
    ----------
    subject
        A label such as "models.OPTIONS" or "$HOME", or the absolute path of a file.
    place
        The key or the attribute within a variable at which it has changed, if that is known.
    """

    subject: str
    place: str | None = None

    @property
    def is_to_a_file(self) -> bool:
        return os.path.isabs(self.subject)

    def text(self) -> str:
        """Name it for a message, as in "models.OPTIONS (at 'lr')" or "the file data/a.csv"."""
        if self.is_to_a_file:
            working_directory_with_slash = os.path.join(os.getcwd(), "")
            return f"the file {self.subject.removeprefix(working_directory_with_slash)}"
        if self.place is None:
            return self.subject
        return f"{self.subject} (at {self.place!r})"
