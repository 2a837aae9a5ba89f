"""What a fork on Linux loses or shares with its parent, and what is done about each.

A fork *loses* every thread but the one that forked. A *native* thread is one that a library has
started outside Python, and that library would wait for it for ever. So the parent ends those that
it can, and a fork is not used if any are left. `deadlocks` finds the hangs that get past this.

A fork *shares* its parent's positions in open files, its shared memory and its connections. Through
these a trial could change what the claim or another trial sees. So the fork takes its own copy of
each, or closes it. Files that are open for writing are dealt with in `open_files`.

Most of the facts come from Linux's /proc.
"""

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

from pytest_claims.trials.backends.fork import open_files
from pytest_claims.trials.backends.fork.open_files import OpenFile
from pytest_claims.trials.backends.threads import thread_pools

# From the headers of OpenMP and of Linux.
_OMP_PAUSE_SOFT = 1
_MAP_FIXED = 0x10

# A thread that has been told to end takes a moment to go. This is a judgement: with a thread that
# stays, each attempt to fork waits this long.
_SECONDS_FOR_THREADS_TO_END = 0.05

# 256 MB, a judgement. A larger block is taken to be shared on purpose, to save memory.
_MAX_BYTES_TO_UNSHARE = 2**28

# A line of /proc/self/maps for writable shared memory ("rw-s") that is not a semaphore, such as
# "7f00a000-7f00b000 rw-s 00000000 00:01 42 /dev/shm/torch_1". It captures the two addresses.
_SHARED_MEMORY = re.compile(rb"^(\w+)-(\w+) rw-s [^/\n]*/dev/(?:zero|shm/(?!sem\.))", re.MULTILINE)


def prepare_to_fork() -> None:
    """In the parent: end OpenMP's threads, and leave nothing in a file's buffer."""
    if _count_native_threads() > 0:
        _end_openmp_threads()
    writable_files = [file for file in _files_needing_care() if file.is_writable]
    open_files.flush_before_fork(writable_files)


def _end_openmp_threads() -> None:
    """Ask each OpenMP library to end its threads. It starts new ones when it next needs them."""
    for pool in thread_pools():
        # `dynlib` is the loaded C library. Only an OpenMP library has this function.
        pause = getattr(pool.dynlib, "omp_pause_resource_all", None)
        if pause:
            pause(_OMP_PAUSE_SOFT)


def has_native_threads() -> bool:
    """Say whether this process still has native threads, after a short wait for them to end."""
    deadline = time.monotonic() + _SECONDS_FOR_THREADS_TO_END
    while _count_native_threads() > 0 and time.monotonic() < deadline:
        time.sleep(0.001)
    return _count_native_threads() > 0


def _count_native_threads() -> int:
    """Count the threads that are not Python's.

    Those of the memory allocator jemalloc are not counted, since a fork works without them.
    """
    python_threads = len(sys._current_frames())
    all_threads = 0
    for thread_id in os.listdir("/proc/self/task"):
        with suppress(OSError):  # The thread has just ended.
            thread_name = Path(f"/proc/self/task/{thread_id}/comm").read_text()
            if "jemalloc" not in thread_name:
                all_threads += 1
    return max(all_threads - python_threads, 0)


def separate_from_parent() -> None:
    """In a new fork: cut the ties through which the fork could disturb its parent."""
    # Never collect an inherited object. A `TemporaryDirectory` would delete the parent's folder.
    gc.freeze()
    signal.set_wakeup_fd(-1)  # Otherwise a signal to the fork would wake the parent's event loop.
    _unshare_read_only_files()
    _unshare_memory()
    _forget_parents_workers()


def _unshare_read_only_files() -> None:
    """Give the fork its own position in each file that is open only for reading.

    A writable file keeps its shared position, so that neither process overwrites the other.
    """
    read_only_files = [file for file in _files_needing_care() if not file.is_writable]
    for file in read_only_files:
        _unshare_read_position(file.descriptor)


def _unshare_read_position(descriptor: int) -> None:
    """Open a file again under the same descriptor, so that the fork has its own position in it."""
    with suppress(OSError), open(f"/proc/self/fd/{descriptor}", "rb", buffering=0) as reopened:
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        reopened.seek(position)
        os.dup2(reopened.fileno(), descriptor, inheritable=os.get_inheritable(descriptor))


def _unshare_memory() -> None:
    """Replace each block of shared memory by a private copy, apart from the very large ones.

    A DataLoader's batches, for example, are in such blocks. Semaphores stay shared.
    """
    for start, size in _shared_memory_blocks():
        if size <= _MAX_BYTES_TO_UNSHARE:
            _replace_by_private_memory(start, size)


def _shared_memory_blocks() -> Iterator[tuple[int, int]]:
    """Yield the address and the size of each block of writable shared memory, but no semaphore."""
    with open("/proc/self/maps", "rb") as maps:
        address_ranges = _SHARED_MEMORY.findall(maps.read())
    for start_in_hex, end_in_hex in address_ranges:
        start = int(start_in_hex, 16)
        yield start, int(end_in_hex, 16) - start


def _replace_by_private_memory(start: int, size: int) -> None:
    """Map private memory over a shared block, at the same address and with the same content."""
    content = ctypes.string_at(start, size)
    address = ctypes.c_void_p(start)
    protection = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
    no_file = -1
    offset = ctypes.c_long(0)
    # Python's own `mmap` can't be told an address, so this calls the C library's. With
    # `_MAP_FIXED`, new and empty memory takes the block's place. The content is then copied back.
    c_library = ctypes.CDLL(None)
    c_library.mmap(address, ctypes.c_size_t(size), protection, flags, no_file, offset)
    ctypes.memmove(address, content, size)


def _forget_parents_workers() -> None:
    """Make joblib and multiprocessing forget the processes that only the parent can use."""
    loky = sys.modules.get("joblib.externals.loky.reusable_executor")
    if loky:
        # loky is joblib's pool of workers. Without an executor, it starts a new one when needed.
        vars(loky)["_executor"] = None
    forkserver = sys.modules.get("multiprocessing.forkserver")
    if forkserver:
        forkserver._forkserver.__init__()  # This resets it to "no server has been started".


def close_network_connections() -> bool:
    """In a new fork: close the connections that it has inherited, and say whether it had any.

    Two processes that used one connection would get each other's answers. The parent's stay open.
    """
    had_connections = False
    for descriptor, status in _open_descriptors():
        if stat.S_ISSOCK(status.st_mode) and _disconnect_if_tcp(descriptor):
            had_connections = True
    return had_connections


def _disconnect_if_tcp(descriptor: int) -> bool:
    """If a socket is a TCP connection, cut the fork off from it and return True.

    The descriptor stays open, but leads to a dead socket. To the library that owns the connection,
    its server seems to have hung up, and most libraries then connect again.
    """
    # A `socket` object closes its descriptor at the end, so it is given a duplicate to look at.
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as inherited:
        # A Unix socket is no network connection. multiprocessing, for one, uses these as pipes.
        is_tcp = inherited.family != socket.AF_UNIX and inherited.type == socket.SOCK_STREAM
        if is_tcp and _has_peer(inherited):
            _replace_by_dead_socket(descriptor)
            return True
    return False


def _has_peer(tcp_socket: socket.socket) -> bool:
    """Say whether a socket is connected to another. One that only listens is not."""
    try:
        tcp_socket.getpeername()
    except OSError:
        return False
    return True


def _replace_by_dead_socket(descriptor: int) -> None:
    """Point a descriptor at a socket whose other end is closed."""
    replacement, other_end = socket.socketpair()
    with replacement, other_end:
        os.dup2(replacement.fileno(), descriptor, inheritable=False)


def _open_descriptors() -> Iterator[tuple[int, os.stat_result]]:
    """Yield each open file descriptor of this process, with its `os.fstat`."""
    for name in os.listdir("/proc/self/fd"):
        descriptor = int(name)
        with suppress(OSError):  # The descriptor that made the listing is closed by now.
            yield descriptor, os.fstat(descriptor)


def _files_needing_care() -> Iterator[OpenFile]:
    """Yield the open files that have to be flushed before a fork, or reopened after it.

    These are all the regular files but two kinds, which simply stay shared with the fork:

    - A ".lock" file, such as the store's. It is taken to hold no data to flush or to read.
    - A file without a name, such as a `tempfile.TemporaryFile`, in which pytest captures output. It
      is gone once it is closed, so no lasting file can be corrupted through it.
    """
    for descriptor, status in _open_descriptors():
        has_a_name = status.st_nlink > 0
        if not (stat.S_ISREG(status.st_mode) and has_a_name):
            continue
        with suppress(OSError):
            path = os.readlink(f"/proc/self/fd/{descriptor}")
            if not path.endswith(".lock"):
                yield OpenFile(descriptor, status.st_ino, open_files.is_writable(descriptor))
