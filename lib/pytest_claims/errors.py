"""Our exceptions. A claim that ends in one shows its message without a traceback."""

import math


class ClaimError(Exception):
    """A claim is written wrongly, or its experiment gave something that can't be used."""


class StateError(ClaimError):
    """One trial's result depends on the trials before it."""


class NotFinite(ClaimError):
    """A check met NaN, or an infinity outside a condition."""

    def __init__(self, message: str, value: float, seed: int = 0) -> None:
        super().__init__(message)
        self.value, self.seed = value, seed

    @property
    def advice(self) -> str:
        """Say how to count such a run on purpose."""
        if math.isnan(self.value):
            return (
                "NaN is never dropped. To count such a run as diverged, give it a value, as in "
                "np.where(np.isnan(q), np.inf, q), and compare that in claim.usually. Infinity "
                "less infinity is NaN too, so write a < b in place of a - b < 0."
            )
        return (
            "Infinity has no mean, and is never dropped. Count the runs with a condition, as in "
            "claim.usually(a < b, share=0.5), or cap them on purpose, as in np.clip(q, -10, 10)."
        )

    def on_seed(self, seed: int, noun: str) -> "NotFinite":
        return NotFinite(f"On {noun} {seed}, {self}. {self.advice}", self.value, seed)


class CheckFailed(AssertionError):
    """A check was refuted or inconclusive."""


def explain(error: BaseException) -> str:
    """The message with its notes, and with its type unless it is a sentence of ours."""
    ours = isinstance(error, ClaimError | CheckFailed)
    headline = str(error) if ours else f"{type(error).__name__}: {error}"
    return "\n".join([headline, *getattr(error, "__notes__", [])])
