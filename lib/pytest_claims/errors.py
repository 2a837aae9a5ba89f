"""The package's exceptions. pytest shows a claim that ends in one without a traceback."""

import math


class ClaimError(Exception):
    """A claim is written wrongly, or its data can't be used, so that it gets no verdict.

    The message says what is wrong and what to do. Common causes are a margin that makes no
    sense, a column that does not exist, a NaN among the values, and trials that affect each other.

    If a verb raises it, the claim's verdict is "error", even if the test catches the exception.

    See Also
    --------
    CheckFailed : Raised where a check is sound, and the evidence does not support it.

    Examples
    --------
    >>> from pytest_claims import ClaimError, Session, recorded
    >>> accuracy = recorded([0.91, 0.93, 0.92, 0.94, 0.90, 0.92])
    >>> with Session() as session:
    ...     try:
    ...         session.claim("The accuracy is 92%.").equal(accuracy, 0.92, within=0)
    ...     except ClaimError as error:
    ...         print("within must be above 0" in str(error))
    True
    >>> session.record.claims[0].verdict
    'error'
    """


class StateError(ClaimError):
    """One trial has left something behind that changes the result of another."""


class NotFinite(ClaimError):
    """A value that a check has read is NaN or infinite, so that no mean can be taken.

    An infinity inside a condition, as in `loss < 1`, is allowed and does not raise this.

    The error is raised in two steps:

    1. The code that finds the value knows no seed. It says only "train() returned nan".
    2. A check on trials catches that, and raises `error.on_seed(3, "seed")` in its place. This
       says "On seed 3, train() returned nan." and adds the `advice`.
    """

    def __init__(self, message: str, value: float, seed: int = 0) -> None:
        """`value` is the NaN or the infinity. Only `on_seed` passes a real `seed`."""
        super().__init__(message)
        self.value = value
        self.seed = seed

    @property
    def advice(self) -> str:
        """The sentences that tell the user how to count such a value on purpose."""
        if math.isnan(self.value):
            return (
                "NaN is never dropped. To count such a run as diverged, give it a value, as in "
                "q.fillna(math.inf) for a loss, and compare that in claim.usually. Infinity "
                "less infinity is NaN too, so write a < b in place of a - b < 0."
            )
        return (
            "Infinity has no mean, and is never dropped. Count the runs with a condition, as in "
            "claim.usually(a < b, share=0.5), or cap them on purpose, as in np.clip(q, -10, 10)."
        )

    def on_seed(self, seed: int, noun: str) -> "NotFinite":
        """Return a copy whose message also names the seed and gives the advice.

        `noun` is what the check calls an observation, such as "seed" or "example".
        """
        return NotFinite(f"On {noun} {seed}, {self}. {self.advice}", self.value, seed)


class CheckFailed(AssertionError):
    """A check was refuted, or its evidence was inconclusive.

    The verbs of the `claim` fixture raise it, so that the test fails as it would on an `assert`.
    The message gives the verdict, the estimate and its interval. Catching the exception does not
    change the verdict. The verbs of a `Session` never raise it: they return the check.

    See Also
    --------
    ClaimError : Raised where a claim is written wrongly, and so can't be decided.

    Examples
    --------
    This test goes on to print a diagnosis after its check has failed:

    >>> from pytest_claims import CheckFailed, recorded
    >>> def test_accuracy(claim):
    ...     accuracy = recorded([0.61, 0.63, 0.62, 0.64, 0.60, 0.62])
    ...     try:
    ...         claim.greater(accuracy, 0.9)
    ...     except CheckFailed:
    ...         print("Was the model trained to the end?")
    ...         raise
    >>> issubclass(CheckFailed, AssertionError)
    True
    """


def explain(error: BaseException) -> str:
    """Return an exception as the text that users see: its message, and then its notes.

    The type is named too, except for the exceptions above, whose messages are whole sentences.
    """
    if isinstance(error, ClaimError | CheckFailed):
        message = str(error)
    else:
        message = f"{type(error).__name__}: {error}"
    notes = getattr(error, "__notes__", [])
    return "\n".join([message, *notes])
