"""Keeping each check of a claim for the record, including those that end in an error.

A claim's code may catch the exception that a verb raises. The check is kept before that code sees
the exception, so the claim still ends as an error.
"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from msgspec import structs

from pytest_claims.checks.build_check import unanswered_check
from pytest_claims.checks.decision import Aborted
from pytest_claims.checks.question import Question
from pytest_claims.record import Check, ClaimEntry
from pytest_claims.run.location import location_of

__tracebackhide__ = True

_Result = TypeVar("_Result")


class KeptChecks:
    """The checks that one claim has made so far, and the record keys that it has used.

    Attributes
    ----------
    checks
        The checks in their order, as the record will hold them. The caller appends each one that
        it has decided. This class appends those that end in an error.
    """

    def __init__(self, claim: ClaimEntry, root: str) -> None:
        """Start with no checks. `root` is the project's folder, from which files are named."""
        self.checks: list[Check] = []
        self._claim = claim
        self._root = root
        self._used_keys: set[str] = set()
        self._latest_error: BaseException | None = None  # the last exception to end a check

    def with_record_key(self, question: Question) -> Question:
        """Return a copy of the question that has the record key of the claim's next check."""
        return dataclasses.replace(question, key=self.new_record_key(question.label))

    def new_record_key(self, label: str | None) -> str:
        """Make the record key of the next check, table or curve, and note that the key is taken.

        The third check of the claim "test_a" gets "test_a#gain" if its label is "gain", and
        "test_a#3" if it has none. If that label is taken already, it gets "test_a#gain#3".
        """
        position = len(self.checks) + 1
        key = f"{self._claim.key}#{label or position}"
        if key in self._used_keys:
            key += f"#{position}"
        self._used_keys.add(key)
        return key

    @contextmanager
    def recording_misuse(self, question: Question) -> Iterator[None]:
        """Guard code that runs before or after the deciding, such as the testing of arguments.

        If the `with` block raises, keep a check of `question` that has the error, and raise the
        error again. The question gets its record key only then.
        """
        try:
            yield
        except BaseException as error:
            check = unanswered_check(self.with_record_key(question))
            self._keep_and_raise(Aborted(check, error))

    def decide_or_record_error(self, question: Question, decide: Callable[[], _Result]) -> _Result:
        """Call `decide`, which answers a question that has its record key, and return the result.

        If `decide` raises, keep a check that has the error, and raise the error again.
        """
        try:
            return decide()
        except Aborted as error:  # it holds the original error, and what was known of the check
            aborted = error
        except BaseException as error:  # nothing is known of the check but its question
            aborted = Aborted(unanswered_check(question), error)
        # This is outside the handlers, or else the user's traceback would show `Aborted` too.
        self._keep_and_raise(aborted)

    def _keep_and_raise(self, aborted: Aborted) -> NoReturn:
        """Keep a check that ended in an error, and raise that error for the claim's code.

        `aborted` only carries the two, and is not raised itself. The claim's location in the record
        becomes the user's line at which the error arose.
        """
        error = aborted.error
        self.checks.append(aborted.check)
        self._latest_error = error
        self._claim.location = location_of(error, self._root) or self._claim.location
        raise error

    def clear_error_caused_by_skip(self, skip: BaseException | None) -> None:
        """If `skip` is what ended the last check, leave that check without a verdict or an error.

        An experiment may call `pytest.skip`. Its check was kept as an error, as after any other
        exception, but a skip is no error.
        """
        if skip is self._latest_error:
            # `replay` is the command that would reproduce the error, so it goes too.
            self.checks[-1] = structs.replace(
                self.checks[-1], verdict=None, error=None, replay=None
            )
