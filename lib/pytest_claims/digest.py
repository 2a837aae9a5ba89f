"""The one way in which values are digested."""

import hashlib


def sha(data: object) -> str:
    """Of bytes, or of plain values that their `repr` spells out in full."""
    return hashlib.sha256(
        data if isinstance(data, bytes | memoryview) else ascii(data).encode()
    ).hexdigest()
