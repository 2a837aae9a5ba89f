"""What a fork on Linux loses or shares with its parent, and what is done about each."""

import ctypes
import gc
import mmap
import os
import re
import signal
import socket
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_claims.trials.backends import open_files
from pytest_claims.trials.backends.isolation import thread_pools

_OMP_PAUSE_SOFT = 1
_SECONDS_FOR_THREADS_TO_END = 0.05
_FUTEX_CALLS = {"x86_64": "202", "aarch64": "98"}
_FUTEX_PRIVATE = 0x80
_MAP_FIXED = 0x10
_MAX_BYTES_UNSHARED = 2**28  # a larger block was shared on purpose, to save memory
_SHARED_MEMORY = re.compile(rb"^(\w+)-(\w+) rw-s [^/\n]*/dev/(?:zero|shm/(?!sem\.))", re.MULTILINE)


def prepare() -> None:
    """In the parent, before a fork: end OpenMP's threads, and leave nothing in a file's buffer."""
    for pool in thread_pools() if _native_threads() else ():
        if pause := getattr(pool.dynlib, "omp_pause_resource_all", None):
            pause(_OMP_PAUSE_SOFT)
    open_files.prepare(
        [(fd, s.st_ino) for fd, s, is_read_only in _open_files() if not is_read_only]
    )


def has_native_threads() -> bool:
    """A fork has none of them, so a library that waits for one would hang."""
    deadline = time.monotonic() + _SECONDS_FOR_THREADS_TO_END
    while _native_threads() and time.monotonic() < deadline:
        time.sleep(0.001)
    return _native_threads() > 0


def _native_threads() -> int:
    """Python's own are left out, and so are jemalloc's, which a fork does not miss."""
    count = -len(sys._current_frames())
    for thread in os.listdir("/proc/self/task"):
        with suppress(OSError):
            count += "jemalloc" not in Path(f"/proc/self/task/{thread}/comm").read_text()
    return max(count, 0)


def separate_from_parent() -> bool:
    """In the fork. Gives whether it had network connections, which two processes can't share."""
    gc.freeze()  # so that the parent's garbage, such as a temporary folder, is not finalised here
    signal.set_wakeup_fd(-1)
    for descriptor, _, is_read_only in list(_open_files()):
        if is_read_only:  # it needs a position of its own, or each read would move the others'
            with suppress(OSError), open(f"/proc/self/fd/{descriptor}", "rb", buffering=0) as own:
                own.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                os.dup2(own.fileno(), descriptor, os.get_inheritable(descriptor))
    _unshare_memory()
    # These remember worker processes that only the parent can use.
    if loky := sys.modules.get("joblib.externals.loky.reusable_executor"):
        vars(loky)["_executor"] = None
    if forkserver := sys.modules.get("multiprocessing.forkserver"):
        forkserver._forkserver.__init__()
    return any([_disconnect(fd) for fd, s in _descriptors() if stat.S_ISSOCK(s.st_mode)])  # noqa: C419


def _unshare_memory() -> None:
    """Take a copy of shared memory, such as holds a DataLoader's batches. Locks stay shared."""
    with open("/proc/self/maps", "rb") as maps:
        shared = _SHARED_MEMORY.findall(maps.read())
    flags, access = (
        mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED,
        mmap.PROT_READ | mmap.PROT_WRITE,
    )
    for start, size in ((int(a, 16), int(b, 16) - int(a, 16)) for a, b in shared):
        if size <= _MAX_BYTES_UNSHARED:
            content, address = ctypes.string_at(start, size), ctypes.c_void_p(start)
            ctypes.CDLL(None).mmap(
                address, ctypes.c_size_t(size), access, flags, -1, ctypes.c_long()
            )
            ctypes.memmove(address, content, size)


def _disconnect(descriptor: int) -> bool:
    """The client sees a connection that its server has closed, and most then open another."""
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
        if connection.family != socket.AF_UNIX and connection.type == socket.SOCK_STREAM:
            connection.getpeername()  # raises for a listening socket
            closed, other_end = socket.socketpair()
            with closed, other_end:
                os.dup2(closed.fileno(), descriptor, inheritable=False)
            return True
    return False


def _descriptors() -> Iterator[tuple[int, os.stat_result]]:
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # the listing's own is closed by now
            yield descriptor, os.fstat(descriptor)


def _open_files() -> Iterator[tuple[int, os.stat_result, bool]]:
    """Those with a name and apart from locks, each with whether it is open only for reading."""
    for descriptor, status in _descriptors():
        if stat.S_ISREG(status.st_mode) and status.st_nlink:
            with suppress(OSError):
                if not os.readlink(link := f"/proc/self/fd/{descriptor}").endswith(".lock"):
                    yield descriptor, status, not os.lstat(link).st_mode & stat.S_IWUSR


def is_blocked(pid: int) -> bool:
    """Whether each of its threads waits, with no time limit, for a lock of the process's own."""
    futex = _FUTEX_CALLS.get(os.uname().machine)
    with suppress(OSError, ValueError):
        calls = [file.read_text().split() for file in Path(f"/proc/{pid}/task").glob("*/syscall")]
        return bool(calls) and all(
            call[0] == futex and int(call[2], 16) & _FUTEX_PRIVATE and call[4] == "0x0"
            for call in calls
        )
    return False
