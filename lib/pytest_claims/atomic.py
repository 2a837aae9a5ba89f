"""Writing a file so that a reader sees either all of the new content or none of it.

Records, reports and stored results may be read by one process while another writes them.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path for the caller to create, and then move that file to `path`.

    If the `with` block raises, the temporary file is discarded and `path` stays as it was.
    """
    # The name is unique to this thread. It lies beside `path`, since a move is atomic only within
    # one file system.
    temporary = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        yield temporary
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def write(path: Path, content: str | bytes) -> None:
    """Replace the file's content in one step. Text is written as UTF-8."""
    if isinstance(content, str):
        # A lone surrogate, as in a file name that is not UTF-8, becomes an escape and no error.
        content = content.encode(errors="backslashreplace")
    with replacing(path) as temporary:
        temporary.write_bytes(content)
