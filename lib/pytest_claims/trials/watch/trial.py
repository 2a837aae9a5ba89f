"""The audit hook, which tells a trial's two watchers what Python opens and starts."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from pytest_claims.trials.identity.project import is_library_file
from pytest_claims.trials.watch.accesses import Accesses
from pytest_claims.trials.watch.reads import ReadWatcher
from pytest_claims.trials.watch.writes import WriteWatcher

_EVENTS = {
    *("open", "os.rename", "os.listdir", "os.scandir", "sqlite3.connect"),
    *("tempfile.mkstemp", "tempfile.mkdtemp", "subprocess.Popen", "os.system", "os.fork"),
}


class TrialWatcher:
    """Fills `accesses` for one trial. `names` are strings in its code that may name folders."""

    active: "TrialWatcher | None" = None

    def __init__(self, names: Collection[str] = ()) -> None:
        self.accesses, self.names = Accesses(), names
        self._private: list[str] = []
        self._reads = ReadWatcher(self.accesses, self._matters)
        self._writes = WriteWatcher(self.accesses, self._matters, names)

    @contextmanager
    def watching(self, own_folder: os.PathLike[str] | None = None) -> Iterator[None]:
        """Files in `own_folder` are this trial's alone, and are ignored."""
        _install_hook()
        self._private += [os.fspath(own_folder)] if own_folder else []
        with ExitStack() as stack:
            stack.enter_context(self._writes.watching())
            stack.enter_context(self._reads.watching())
            stack.callback(setattr, TrialWatcher, "active", TrialWatcher.active)
            TrialWatcher.active = self
            yield

    def on_event(self, event: str, args: tuple[Any, ...], caller: str) -> None:
        if event == "os.fork":
            self._reads.on_fork()
        elif event == "subprocess.Popen":
            self._reads.on_process(*args[1:3])
        elif event == "os.system":
            self._reads.on_process(args[0], None)
        elif not caller.startswith(("importlib", "_frozen_importlib")):
            self._on_path(event, args, caller)

    def _on_path(self, event: str, args: tuple[Any, ...], caller: str) -> None:
        given = args[1 if event == "os.rename" else 0]
        if isinstance(given, int):
            return
        path = os.path.abspath(os.fsdecode(given or "."))
        if event.startswith("tempfile"):
            self._private += [path, os.path.realpath(path)]
        elif caller == "tempfile" or not self._matters(path):
            return
        elif event in ("os.listdir", "os.scandir"):
            self._reads.on_read(path)
        elif not os.path.isdir(path):
            flags = {"open": args[-1], "os.rename": os.O_WRONLY}.get(event, os.O_RDONLY)
            if not flags & (os.O_WRONLY | os.O_TRUNC):
                self._reads.on_read(path)
                self._writes.on_read(path)
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._writes.on_write(path, appends=bool(flags & os.O_APPEND))

    def _matters(self, path: str) -> bool:
        generated = "__pycache__" in path or ".claims_cache" in path or path.endswith(".lock")
        elsewhere = path.startswith(("/dev/", "/proc/", "/sys/", *self._private))
        return not (generated or elsewhere or is_library_file(path))


@cache
def _install_hook() -> None:
    """Python can't remove an audit hook, so one serves every trial."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in _EVENTS and (watcher := TrialWatcher.active):
            with suppress(TypeError, ValueError, OSError):  # the call itself will say so
                watcher.on_event(event, args, sys._getframe(1).f_globals.get("__name__", ""))

    sys.addaudithook(hook)
