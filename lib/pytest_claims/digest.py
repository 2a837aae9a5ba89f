"""The hash function behind every key, fingerprint and digest of the package."""

import hashlib


def sha(data: object) -> str:
    """Return the SHA-256 digest of `data`, as 64 hexadecimal digits.

    Bytes are hashed as they are, and any other value by its `repr`. So pass only plain values,
    such as numbers, strings and lists of them. The `repr` of an array leaves items out, and that
    of most objects holds an address that differs from run to run.
    """
    # `ascii` is `repr` with every character beyond ASCII written as an escape.
    content = data if isinstance(data, bytes | memoryview) else ascii(data).encode()
    return hashlib.sha256(content).hexdigest()
