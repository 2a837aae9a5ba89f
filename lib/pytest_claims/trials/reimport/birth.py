"""Finding when a file was made, which neither appending to it nor renaming it changes."""

import ctypes
import os
import struct
import sys

# From Linux's <linux/stat.h> and <fcntl.h>. Python's `os.stat` gives no time of birth there.
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_BTIME_OFFSET = 80


def birth_time(path: str) -> float | None:
    """Return the seconds since the epoch, or None if the system does not keep them."""
    if sys.platform != "linux":
        return getattr(os.lstat(path), "st_birthtime", None)
    statx = getattr(ctypes.CDLL(None), "statx", None)
    answer = ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None:
        return None
    failed = statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer)
    (fields_given,) = struct.unpack_from("I", answer)
    if failed or not fields_given & _STATX_BTIME:
        return None
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9)
