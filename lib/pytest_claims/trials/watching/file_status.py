"""Cheap ways to tell whether a file has changed, and whether this process may have changed it."""

import os
import sys
import time
from typing import NamedTuple

# The id of Linux's CLOCK_REALTIME_COARSE, which stamps files. Python has no constant for it.
_COARSE_CLOCK = 5

# This much of /proc/self/io is enough for its first two lines.
_IO_START_BYTES = 99


class FileStatus(NamedTuple):
    """A file's time of modification and its size, which are enough to tell that it has changed."""

    modified: int  # in nanoseconds
    size: int


def status_of(path: str) -> FileStatus | None:
    """Return the status of the file at this path, or None if there is no regular file."""
    if not os.path.isfile(path):
        return None
    try:
        status = os.stat(path)
    except OSError:
        return None
    return FileStatus(status.st_mtime_ns, status.st_size)


def wait_until_files_are_stamped_after(moment: int) -> None:
    """Wait until a file that is written gets a time of at least `moment`, in nanoseconds.

    Linux stamps files by a clock that lags by a few milliseconds. Without this wait, a file that a
    trial writes at once could look older than the trial. On other systems this returns at once.
    """
    if sys.platform == "linux":
        while time.clock_gettime_ns(_COARSE_CLOCK) < moment:
            time.sleep(0.001)


def bytes_written() -> int | None:
    """Return how many bytes this process and its finished children have written so far.

    Only Linux counts them. Elsewhere the answer is None.
    """
    try:
        with open("/proc/self/io", "rb", buffering=0) as file:
            start = file.read(_IO_START_BYTES)
    except OSError:
        return None
    # The file starts like "rchar: 4096\nwchar: 512\n", with the bytes read and the bytes written.
    _rchar_label, _read, _wchar_label, written, *_ = start.split()
    return int(written)
