"""Our exceptions. A claim that ends in one shows its message without a traceback."""


class ClaimError(Exception):
    """A claim is written wrongly, or its experiment gave something that can't be used."""


class StateError(ClaimError):
    """One trial's result depends on the trials before it."""


class NotFinite(ClaimError):
    """A check met NaN or an infinity."""

    def __init__(self, message: str, value: float, seed: int = 0) -> None:
        super().__init__(message)
        self.value, self.seed = value, seed

    def on_seed(self, seed: int, noun: str) -> "NotFinite":
        advice = "Such a value is never dropped: to score a diverged run on purpose, use .map(fn)."
        return NotFinite(f"On {noun} {seed}, {self}. {advice}", self.value, seed)


class CheckFailed(AssertionError):
    """A check was refuted or inconclusive."""


def explain(error: BaseException) -> str:
    """The message with its notes, and with its type unless it is a sentence of ours."""
    ours = isinstance(error, ClaimError | CheckFailed)
    headline = str(error) if ours else f"{type(error).__name__}: {error}"
    return "\n".join([headline, *getattr(error, "__notes__", [])])
