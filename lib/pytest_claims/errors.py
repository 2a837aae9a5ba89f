"""The plugin's exceptions. A claim that ends in one shows its message without a traceback."""


class ClaimError(Exception):
    """A claim is written wrongly, or its experiment gave something that can't be used."""


class NotFinite(ClaimError):
    """A check met NaN or an infinity."""

    def __init__(self, message: str, value: float) -> None:
        super().__init__(message)
        self.value = value


class CheckFailed(AssertionError):
    """A check was refuted or inconclusive."""


def explain(error: BaseException) -> str:
    """The message with its notes, and with its type unless it is a sentence of ours."""
    ours = isinstance(error, ClaimError | CheckFailed)
    headline = str(error) if ours else f"{type(error).__name__}: {error}"
    return "\n".join([headline, *getattr(error, "__notes__", [])])
