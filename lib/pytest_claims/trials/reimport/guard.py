"""Keeping a second import of the project from destroying what the first one has led to.

A training script often empties its output folder as it is imported. The claim's process did that
once, as its user expects. A new interpreter would do it again, perhaps after a day of training.

An audit hook runs before the operation that it is told of, so it can stop it. This one acts while
the interpreter loads its experiment, and while a trial imports a module that the claim's process
had imported already. The trials themselves may do as they like.

C code raises no audit event. `torch.save` is wrapped for that reason, but other such writers, as of
HDF5 or Parquet, go unseen. So do the insides of a script, and a file that is opened for updating.
"""

import functools
import logging.handlers
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Any

from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.reimport import shell
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.birth import birth_time
from pytest_claims.trials.reimport.import_hook import around_each_import
from pytest_claims.trials.reimport.users_files import UsersFiles
from pytest_claims.trials.system.temporary import is_in_temporary_folder
from pytest_claims.trials.watching.startup.pytest_claims_hook import caller

# These modules keep a cache in whatever folder they are given, which may be in the project.
_CACHE_KEEPERS = ("joblib.memory", "huggingface_hub.file_download", "datasets.builder", "diskcache")


class FileGuard:
    """Trips the alarm before an import removes, replaces or truncates a file of the user's."""

    def __init__(self, folders: Collection[str], modules: Collection[str], alarm: Alarm) -> None:
        """`folders` hold the project, and the claim's process has imported its `modules`."""
        self.is_loading = True
        self._users_files = UsersFiles(folders)
        self._modules = modules
        self._alarm = alarm
        self._started = time.time()
        self._created: set[str] = set()  # for a file system that keeps no times of birth
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.truncate": self._on_truncate,
            "os.remove": self._on_remove,
            "shutil.rmtree": self._on_remove,
            "os.rename": self._on_rename,
            "os.system": self._on_command,
            "subprocess.Popen": self._on_program,
        }

    def install(self) -> None:
        """Start guarding, for the rest of this process's life."""
        sys.addaudithook(self._on_event)
        around_each_import(self._wrapping_torch)
        self._append_to_logs()

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        handler = self._handlers.get(event)
        if handler and self._is_active():
            with suppress(OSError, TypeError, ValueError):  # the call itself will refuse that path
                handler(*arguments)

    def _is_active(self) -> bool:
        return self.is_loading or any(map(self._is_second_import, _callers()))

    def _is_second_import(self, frame: FrameType) -> bool:
        if frame.f_code.co_name != "<module>":
            return False
        # A trial that reloads a module does so in the claim's process too.
        is_import = getattr(frame.f_globals.get("__spec__"), "_initializing", False)
        is_of_a_revision = is_in_temporary_folder(frame.f_code.co_filename)
        is_known = frame.f_globals.get("__name__") in self._modules
        return is_import and (is_known or is_of_a_revision)

    def _on_open(self, path: Any, mode: object, flags: int) -> None:
        if isinstance(path, int) or not flags & (os.O_CREAT | os.O_TRUNC):
            return
        if not os.path.exists(path):
            self._created.add(_target(path))
        elif flags & os.O_TRUNC and not flags & os.O_EXCL:
            self._check_content(_target(path), "overwrite")

    def _on_truncate(self, path: Any, length: int) -> None:
        if length < os.path.getsize(path):
            self._check_content(_target(path), "truncate")

    def _on_remove(self, path: Any, folder: int | None) -> None:
        self._check_tree(_entry(path, folder), "erase")

    def _on_rename(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        source, target = _entry(source, source_folder), _entry(target, target_folder)
        self._check_tree(source, "move")
        if not os.path.lexists(target):
            self._created.add(target)
        elif not os.path.isdir(target):  # the system replaces a folder only if it is empty
            self._check_tree(target, "replace")

    def _on_command(self, line: Any) -> None:
        self._on_program(None, os.fsdecode(line), None, None)

    def _on_program(self, program: object, words: Any, folder: Any, variables: object) -> None:
        command = words if isinstance(words, str) else [os.fsdecode(word) for word in words]
        for path in shell.paths_at_risk(command, _target(folder or os.curdir)):
            self._check_tree(_entry(path, None), "run a command that destroys")

    def _check_content(self, file: str, verb: str) -> None:
        if os.path.isfile(file) and os.path.getsize(file):
            self._check_file(file, verb)

    def _check_tree(self, path: str, verb: str) -> None:
        if os.path.islink(path) or os.path.isfile(path):
            self._check_file(path, verb)
            return
        for folder, _, names in os.walk(path):
            for name in names:
                self._check_file(os.path.join(folder, name), verb)

    def _check_file(self, file: str, verb: str) -> None:
        is_lock = file.endswith(".lock") and not os.lstat(file).st_size
        if is_lock or self._is_new(file):
            return
        frames = list(_callers())
        actor = caller(frames[0])
        if actor == "tracker" or _is_keeping_a_cache(frames):
            return
        if self._users_files.include(file, is_by_library=actor == "library"):
            line = import_line(frames) or "a thread that an import has started"
            self._alarm.trip(
                f"a new interpreter has to import the project again, and {line} "
                f"would then {verb} {_shown(file)}. That was stopped, and the file is unharmed. "
                'Put that line into a function, or under `if __name__ == "__main__":`'
            )

    def _is_new(self, file: str) -> bool:
        return file in self._created or (birth_time(file) or 0) >= self._started

    def _append_to_logs(self) -> None:
        """Make a log that an import opens afresh, or rotates, go on where it was."""
        file_handler: Any = logging.FileHandler
        open_log = file_handler.__init__

        @functools.wraps(open_log)
        def open_to_append(
            handler: Any, filename: Any, mode: str = "a", *more: Any, **named: Any
        ) -> None:
            if self._is_active():
                mode = mode.replace("w", "a").replace("x", "a")
            open_log(handler, filename, mode, *more, **named)

        file_handler.__init__ = open_to_append
        self._skip_rotation(logging.handlers.RotatingFileHandler)
        self._skip_rotation(logging.handlers.TimedRotatingFileHandler)

    def _skip_rotation(self, kind: Any) -> None:
        rotate = kind.doRollover

        @functools.wraps(rotate)
        def rotate_unless_importing(handler: Any) -> None:
            if not self._is_active():
                rotate(handler)

        kind.doRollover = rotate_unless_importing

    @contextmanager
    def _wrapping_torch(self, spec: ModuleSpec) -> Iterator[None]:
        yield
        if spec.name != "torch.serialization":
            return
        serialization: Any = sys.modules[spec.name]
        save = serialization.save

        @functools.wraps(save)
        def save_unless_overwriting(obj: Any, f: Any, *more: Any, **named: Any) -> Any:
            if isinstance(f, str | os.PathLike):
                self._on_event("open", (f, "wb", os.O_CREAT | os.O_TRUNC))
            return save(obj, f, *more, **named)

        serialization.save = save_unless_overwriting


def import_line(frames: list[FrameType]) -> str | None:
    """Name the module and line that these frames, innermost first, are importing."""
    imports = [frame for frame in frames if frame.f_code.co_name == "<module>"]
    imports = [frame for frame in imports if "__file__" in frame.f_globals]
    of_project = [frame for frame in imports if not is_library_file(frame.f_code.co_filename)]
    if not imports:
        return None
    frame = (of_project or imports)[0]
    file = os.path.basename(frame.f_code.co_filename)
    return f"line {frame.f_lineno} of the module {frame.f_globals.get('__name__')} ({file})"


def _callers() -> Iterator[FrameType]:
    """Yield this thread's frames from the innermost on, apart from those of this module."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def _is_keeping_a_cache(frames: list[FrameType]) -> bool:
    """Only the frames below the project's innermost one count, since a cache calls back."""
    for frame in frames:
        if not is_library_file(frame.f_code.co_filename):
            break
        if str(frame.f_globals.get("__name__")).startswith(_CACHE_KEEPERS):
            return True
    return False


def _target(path: Any) -> str:
    """Resolve a path or a descriptor to the file that writing to it would change."""
    if not isinstance(path, int):
        return os.path.realpath(os.fsdecode(path))
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(path, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{path}")


def _entry(path: Any, folder: int | None) -> str:
    """Resolve a path to what removing it would take away, which for a link is the link."""
    start = os.curdir if folder is None or folder < 0 else _target(folder)
    parent, name = os.path.split(os.path.join(start, os.fsdecode(path)))
    return os.path.normpath(os.path.join(os.path.realpath(parent), name))


def _shown(file: str) -> str:
    return file.removeprefix(os.path.join(os.getcwd(), ""))
