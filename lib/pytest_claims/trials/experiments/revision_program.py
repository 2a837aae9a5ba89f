"""What the rest of `trials` needs to know of an experiment that runs at a git revision.

`revisions.call.RevisionCall` is the one implementation. It is built with the help of keys,
and a keyed experiment holds one, so naming that class in `cache.keys` would be a circle of imports.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Protocol, Self

from pytest_claims.trials.experiments.experiment import Experiment


class HasTestFiles(Protocol):
    """Says where the test files are that an experiment at a revision needs."""

    @property
    def test_files(self) -> Mapping[str, str]:
        """The path of each of today's test files that the experiment names, by module name."""


class RevisionProgram(Protocol):
    """An experiment that is packed up, so that a new interpreter runs it with a commit's code."""

    @property
    def commit(self) -> str:
        """The full hash of the commit."""

    @property
    def layout(self) -> HasTestFiles:
        """Where the files lie that the experiment needs."""

    def may_be_a_cache(self, path: str) -> bool:
        """Say whether a file that a trial has read may be a cache that today's code has filled.

        If today's code has saved features to `cache/features.npy` and the revision loads them, the
        revision works with today's results, and not with its own.
        """

    def with_copy_made(self) -> Self:
        """Copy the commit's files onto this machine, and return a program that uses the copy."""

    def load(self) -> tuple[Experiment, dict[str, ModuleType]]:
        """In the new interpreter, import the commit's code, and return the experiment and `{}`.

        The empty dict is there so that a revision loads like any other experiment. Those return
        their stand-ins for test files in that place. A revision needs no stand-ins, since it runs
        the test files themselves.
        """
