"""An audit hook that appends each file access to a log, which `cache.watch` reads.

Python imports a module of this name as it starts. It may be another Python than pytest's, so this
file needs only the standard library. An entry is `kind time size path` and a zero byte.
"""

from __future__ import annotations

import os
import re
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every program
if TYPE_CHECKING:
    from typing import Any

LOG_VARIABLE = "PYTEST_CLAIMS_ACCESS_LOG"
LIBRARY_FOLDERS = ("site-packages", "dist-packages", os.path.dirname(os.__file__))

_KINDS = {
    "open": "open",
    "os.rename": "write",
    "os.mkdir": "folder",
    "os.listdir": "list",
    "os.scandir": "list",
    "sqlite3.connect": "update",
    "tempfile.mkstemp": "temporary",
    "tempfile.mkdtemp": "temporary",
    "subprocess.Popen": "program",
    "os.system": "program",
}

_real_stat = os.stat
_log: str | None = None
_has_hook = False


def log_to(path: str | None) -> None:
    """Start logging to this file, or stop with None. Python can't remove an audit hook."""
    global _log, _has_hook
    _log = path
    if not _has_hook:
        _has_hook = True
        sys.addaudithook(_on_event)
    if os.stat in (_real_stat, _stat):  # or else a test has put its own there
        os.stat = _stat if path else _real_stat


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if not _log or event not in _KINDS:
        return
    try:
        kind, caller = _KINDS[event], sys._getframe(1).f_globals.get("__name__", "")
        if kind == "program":
            _log_program(*(args[1:3] if event == "subprocess.Popen" else (args[0], None)))
        elif kind == "temporary" or not (caller in (__name__, "tempfile") or "importlib" in caller):
            path = args[1] if event == "os.rename" else args[0]
            _append(_kind_of_open(args[2]) if kind == "open" else kind, path or ".")
    except (TypeError, ValueError, OSError):  # a descriptor, or a path that the call will refuse
        return


def _kind_of_open(flags: int) -> str:
    if flags & os.O_APPEND:
        return "append"
    if flags & (os.O_WRONLY | os.O_TRUNC):
        return "write"
    return "update" if flags & os.O_RDWR else "read"


def _log_program(command: Any, folder: Any) -> None:
    """A program may not be Python's, so the files on its command line are taken as its inputs."""
    arguments = list(map(os.fsdecode, command if isinstance(command, (list, tuple)) else [command]))
    words = {*arguments, *re.split(r"[\s=]", " ".join(arguments))} - {sys.executable}
    for word in words:
        if os.path.isfile(path := os.path.join(os.fsdecode(folder or ""), word)):
            _append("argument", path)
    if "-m" in words:
        _append("module", ".")


def _stat(path: Any, *args: Any, **options: Any) -> os.stat_result:
    """Stands in for `os.stat`, which has no audit event: asking for a file's size reads it."""
    status, frame = _real_stat(path, *args, **options), sys._getframe(1)
    if frame.f_code.co_name in ("getsize", "getmtime", "stat") and frame.f_back:
        frame = frame.f_back
    file = frame.f_code.co_filename
    is_library = file.startswith("<frozen") or any(part in file for part in LIBRARY_FOLDERS)
    if not is_library and not isinstance(path, int):
        _append("read", path)
    return status


def _append(kind: str, given: Any) -> None:
    path = os.path.abspath(os.fsdecode(given))
    try:
        status = _real_stat(path)
        entry = f"{kind} {status.st_mtime_ns} {status.st_size} {path}\0"
    except OSError:
        entry = f"{kind} 0 0 {path}\0"
    try:
        # Opened each time, since a program may close all descriptors and use their numbers again.
        descriptor = os.open(_log or "", os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
    except OSError:  # the trial is over
        return
    try:
        os.write(descriptor, os.fsencode(entry))
    finally:
        os.close(descriptor)


def _import_the_hidden_sitecustomize() -> None:
    """Import the module of this name that Python would have found without this one."""
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _import_the_hidden_sitecustomize()
    log_to(os.environ.get(LOG_VARIABLE))
