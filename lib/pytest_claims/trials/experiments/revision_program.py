"""What the rest of `trials` needs to know of an experiment that runs at a git revision.

`revisions.call.RevisionCall` is the one implementation. It is built with the help of keys,
and a keyed experiment holds one, so naming that class in `cache.keys` would be a circle of imports.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Protocol, Self

from pytest_claims.trials.experiments.experiment import Experiment


class HasTestFiles(Protocol):
    """The type of `RevisionProgram.layout`, of which a backend needs only the test files."""

    @property
    def test_files(self) -> Mapping[str, str]:
        """Today's test files that the experiment names, by the names of their modules."""


class RevisionProgram(Protocol):
    """An experiment that is packed up, so that a new interpreter runs it with a commit's code."""

    @property
    def commit(self) -> str:
        """The full hash of the commit."""

    @property
    def layout(self) -> HasTestFiles:
        """Where the files lie that the experiment needs."""

    def may_be_a_cache(self, path: str) -> bool:
        """Say whether a file that a trial has read may have been written by today's code.

        The revision would then be working with today's results, and not with its own.
        """

    def prepared(self) -> Self:
        """Copy the commit's files onto this machine, and return a program that uses the copy."""

    def load(self) -> tuple[Experiment, dict[str, ModuleType]]:
        """Unpack the experiment in the new interpreter, and import the commit's code for it.

        The second result is the stand-ins for test files, by their modules' names. It is always
        empty, since a revision runs the test files themselves.
        """
