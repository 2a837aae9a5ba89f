"""Finding when a file was made, which neither appending to it nor renaming it changes."""

import ctypes
import os
import struct
import sys

# From Linux's <linux/stat.h> and <fcntl.h>.
_AT_FDCWD = -100  # A relative path starts at the working directory.
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800  # the bit that stands for the time of birth
_STATX_BYTES = 256  # the size of `struct statx`
_BTIME_OFFSET = 80  # where `stx_btime` is in that struct


def birth_time(path: str) -> float | None:
    """Return when a file was made, in seconds since the epoch, or None if that is not recorded."""
    if sys.platform == "linux":
        return _birth_time_on_linux(path)
    return getattr(os.lstat(path), "st_birthtime", None)


def _birth_time_on_linux(path: str) -> float | None:
    """Ask the C library's `statx` for the time of birth, which `os.stat` lacks on Linux."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    if statx is None:
        return None
    answer = ctypes.create_string_buffer(_STATX_BYTES)
    has_failed = statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer)
    return None if has_failed else _birth_time_in_statx(answer.raw)


def _birth_time_in_statx(answer: bytes) -> float | None:
    """Read the time of birth from the bytes of a `struct statx`, or return None if it has none."""
    # The struct begins with a 32-bit mask of the fields that the file system has filled in.
    (filled_fields,) = struct.unpack_from("I", answer)
    if not filled_fields & _STATX_BTIME:
        return None
    # The time is a 64-bit count of seconds ("q"), followed by a 32-bit one of nanoseconds ("I").
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9)
