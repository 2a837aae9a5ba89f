"""Keeping a second import of the project from destroying the user's files.

A training script often empties its output folder as it is imported. The claim's process did that
once, as its user expects. A new interpreter would do it again, perhaps after a day of training.

An audit hook (`sys.addaudithook`) runs before the operation that it is told of, so it can stop it.
This one acts while the interpreter loads its experiment, and while a trial imports a module that
the claim's process had imported already. The trials themselves may do as they like. To stop an
operation, the guard trips the `Alarm`, which tells the claim's process and raises.

C code raises no audit event. `torch.save` and SQLite (see `databases`) are wrapped for that reason,
but other such writers, as of HDF5 or Parquet, go unseen. So do the insides of a script, and a file
that is opened for updating.
"""

import functools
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
from pytest_claims.trials.reimport.databases import DatabaseGuard
from pytest_claims.trials.reimport.import_hook import around_each_import
from pytest_claims.trials.reimport.logs import make_log_handlers_harmless
from pytest_claims.trials.reimport.users_files import UsersFiles
from pytest_claims.trials.system.temporary import is_in_temporary_folder
from pytest_claims.trials.watching.startup.pytest_claims_hook import whose_code

# These modules keep a cache in whatever folder they are given, which may be in the project.
_CACHE_KEEPERS = ("joblib.memory", "huggingface_hub.file_download", "datasets.builder", "diskcache")

_MACOS_MAX_PATH_BYTES = 1024  # MAXPATHLEN, which is the size of buffer that F_GETPATH needs


class FileGuard:
    """Trips the alarm before an import removes, replaces or truncates a file of the user's.

    Each `_on_...` method takes the arguments of one audit event. Each `_protect_...` method trips
    the alarm if the user would lose something. Its `harm`, such as "erase", goes into the message.
    """

    def __init__(self, folders: Collection[str], modules: Collection[str], alarm: Alarm) -> None:
        """Prepare to guard the user's files in `folders`, which hold the project.

        `modules` names the project's modules that the claim's process has imported. Importing one
        of those here repeats work that has been done once already.
        """
        self._users_files = UsersFiles(folders)
        self._imported_before = modules
        self._alarm = alarm
        self._is_loading = True
        self._start_time = time.time()
        self._created_files: set[str] = set()  # for a file system that keeps no times of birth
        self._handlers_by_event: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.truncate": self._on_truncate,
            "os.remove": self._on_remove,
            "shutil.rmtree": self._on_remove,
            "os.rename": self._on_rename,
            "os.system": self._on_system,
            "subprocess.Popen": self._on_popen,
        }

    def install(self) -> None:
        """Start guarding, for the rest of this process's life."""
        sys.addaudithook(self._on_event)

        # These two write from C, which raises no audit event, so they are wrapped.
        around_each_import(self._wrap_torch_save_after_import)
        DatabaseGuard(self._is_guarding, self._protect_file).install()

        # Setting up a log must not stop an import, so the log handlers are made harmless instead.
        make_log_handlers_harmless(self._is_guarding)

    def start_trials(self) -> None:
        """Note that the experiment is loaded. From here on, only second imports are guarded."""
        self._is_loading = False

    def _is_guarding(self) -> bool:
        """Say whether the code that is running now must be kept from destroying files.

        That is all code while the experiment is being loaded. Once trials have begun, it is only
        code that runs within the second import of a module.
        """
        return self._is_loading or any(map(self._is_second_import, _calling_frames()))

    def _is_second_import(self, frame: FrameType) -> bool:
        """Say whether a frame runs the top-level code of a module that has been imported before.

        "Before" means in the claim's process. A revision's modules all count too, since they are
        other versions of the project's. They are known by their place in one of the plugin's
        temporary folders.
        """
        if frame.f_code.co_name != "<module>":
            return False
        # Python sets `_initializing` during an import, but not during `importlib.reload`. A reload
        # is the trial's own doing, which would happen in the claim's process too.
        is_import = getattr(frame.f_globals.get("__spec__"), "_initializing", False)
        is_from_a_revision = is_in_temporary_folder(frame.f_code.co_filename)
        was_imported_before = frame.f_globals.get("__name__") in self._imported_before
        return is_import and (was_imported_before or is_from_a_revision)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Pass an audit event on to its handler, if it has one and the guard is acting."""
        handler = self._handlers_by_event.get(event)
        if handler and self._is_guarding():
            # A bad path makes the handler fail. The user's call will then raise the proper error.
            with suppress(OSError, TypeError, ValueError):
                handler(*arguments)

    def _on_open(self, path: Any, mode: object, flags: int) -> None:
        """Note a file that is being created, and protect one that would be emptied."""
        is_descriptor = isinstance(path, int)
        if is_descriptor:  # The file is open already, and is neither created nor emptied now.
            return
        may_create_or_empty = flags & (os.O_CREAT | os.O_TRUNC)
        if not may_create_or_empty:
            return
        # With O_EXCL, opening a file that exists fails, and so empties nothing.
        empties_existing_file = flags & os.O_TRUNC and not flags & os.O_EXCL
        if not os.path.exists(path):
            self._created_files.add(_resolved_path(path))
        elif empties_existing_file:
            self._protect_content(_resolved_path(path), "overwrite")

    def _on_truncate(self, path: Any, length: int) -> None:
        """Protect a file that would be cut short."""
        if length < os.path.getsize(path):
            self._protect_content(_resolved_path(path), "truncate")

    def _on_remove(self, path: Any, dir_fd: int | None) -> None:
        """Protect a file or a folder that would be removed."""
        self._protect_tree(_path_without_following_link(path, dir_fd), "erase")

    def _on_rename(self, source: Any, target: Any, source_dir_fd: int, target_dir_fd: int) -> None:
        """Protect the source of a move from being moved away, and its target from being replaced.

        A target that does not exist yet is noted as a new file, which the import may later destroy.
        """
        source = _path_without_following_link(source, source_dir_fd)
        target = _path_without_following_link(target, target_dir_fd)
        self._protect_tree(source, "move")
        if not os.path.lexists(target):
            self._created_files.add(target)
        elif not os.path.isdir(target):  # A move onto a folder with files in it fails anyway.
            self._protect_tree(target, "replace")

    def _on_system(self, line: Any) -> None:
        """Protect what a shell line of `os.system` would destroy."""
        self._protect_from_command(os.fsdecode(line), os.curdir)

    def _on_popen(self, executable: object, arguments: Any, cwd: Any, env: object) -> None:
        """Protect what a program of `subprocess` would destroy."""
        is_one_line = isinstance(arguments, str)
        command = arguments if is_one_line else [os.fsdecode(word) for word in arguments]
        self._protect_from_command(command, cwd or os.curdir)

    def _protect_from_command(self, command: str | list[str], working_directory: Any) -> None:
        """Protect each path that a command line would destroy."""
        for path in shell.paths_at_risk(command, _resolved_path(working_directory)):
            self._protect_tree(_path_without_following_link(path), "run a command that destroys")

    def _protect_content(self, file: str, harm: str) -> None:
        """Protect a file from losing its content. An empty file has none to lose."""
        if os.path.isfile(file) and os.path.getsize(file) > 0:
            self._protect_file(file, harm)

    def _protect_tree(self, path: str, harm: str) -> None:
        """Protect a file or a link, or else every file in a folder."""
        if os.path.islink(path) or os.path.isfile(path):
            self._protect_file(path, harm)
            return
        for folder, _, file_names in os.walk(path):
            for name in file_names:
                self._protect_file(os.path.join(folder, name), harm)

    def _protect_file(self, file: str, harm: str) -> None:
        """Trip the alarm if the file that is about to be harmed is one that the user would miss.

        Exempt are an empty lock file, a file that is newer than this guard, and any file that a
        tracker or a caching library is tidying up.
        """
        if _is_empty_lock_file(file) or self._is_new(file):
            return
        frames = list(_calling_frames())
        code_owner = whose_code(frames[0])  # "project", "library", or a "tracker" such as MLflow
        is_tidying_its_own_files = code_owner == "tracker" or _is_keeping_a_cache(frames)
        if is_tidying_its_own_files:
            return
        # A library, unlike the project, may also change its settings in a folder such as ~/.keras.
        if self._users_files.is_users_file(file, is_by_library=code_owner == "library"):
            self._alarm.trip(_message_for_stopped_import(file, harm, frames))

    def _is_new(self, file: str) -> bool:
        """Say whether a file was made after this guard was."""
        if file in self._created_files:
            return True
        born = birth_time(file)
        return born is not None and born >= self._start_time

    @contextmanager
    def _wrap_torch_save_after_import(self, spec: ModuleSpec) -> Iterator[None]:
        """A hook for `around_each_import`: wrap `torch.save` once its module has been imported."""
        yield  # The module of `spec` is imported here.
        if spec.name == "torch.serialization":
            self._wrap_torch_save(sys.modules[spec.name])

    def _wrap_torch_save(self, serialization: Any) -> None:
        """Make `torch.save`, which writes from C, tell the guard of its file as `open` would."""
        real_save = serialization.save

        @functools.wraps(real_save)
        def guarded_save(obj: Any, f: Any, *arguments: Any, **keywords: Any) -> Any:
            if isinstance(f, str | os.PathLike):  # `obj` and `f` are torch's names.
                self._on_event("open", (f, "wb", os.O_CREAT | os.O_TRUNC))
            return real_save(obj, f, *arguments, **keywords)

        serialization.save = guarded_save


def _message_for_stopped_import(file: str, harm: str, frames: list[FrameType]) -> str:
    """Tell the user which line of an import would have done `harm`, such as "erase", to a file."""
    line = describe_importing_line(frames) or "a thread that an import has started"
    working_directory_with_slash = os.path.join(os.getcwd(), "")
    shown_file = file.removeprefix(working_directory_with_slash)
    return (
        f"a new interpreter has to import the project again, and {line} "
        f"would then {harm} {shown_file}. That was stopped, and the file is unharmed. "
        'Put that line into a function, or under `if __name__ == "__main__":`'
    )


def _is_empty_lock_file(file: str) -> bool:
    return file.endswith(".lock") and os.lstat(file).st_size == 0


def describe_importing_line(frames: list[FrameType]) -> str | None:
    """Name the running line of the module that is being imported, or return None if none is.

    The result is like "line 12 of the module train (train.py)". `frames` begin with the innermost.
    If imports are nested, the innermost module of the project is named, and only failing that the
    innermost of a library.
    """
    module_frames = [
        frame
        for frame in frames
        if frame.f_code.co_name == "<module>" and "__file__" in frame.f_globals
    ]
    if not module_frames:
        return None
    project_frames = [
        frame for frame in module_frames if not is_library_file(frame.f_code.co_filename)
    ]
    frame = project_frames[0] if project_frames else module_frames[0]
    file = os.path.basename(frame.f_code.co_filename)
    return f"line {frame.f_lineno} of the module {frame.f_globals.get('__name__')} ({file})"


def _calling_frames() -> Iterator[FrameType]:
    """Yield this thread's frames from the innermost on, apart from those of this module."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def _is_keeping_a_cache(frames: list[FrameType]) -> bool:
    """Say whether one of `_CACHE_KEEPERS` is at work in these frames, given innermost first.

    A cache calls the project's function that it wraps, and what that function does is not the
    cache's work. So the search stops at the first frame of the project.
    """
    for frame in frames:
        if not is_library_file(frame.f_code.co_filename):
            return False
        if str(frame.f_globals.get("__name__")).startswith(_CACHE_KEEPERS):
            return True
    return False


def _resolved_path(path_or_descriptor: Any) -> str:
    """Return the full path of the file behind a path or an open descriptor. Links are followed.

    That is the file which writing would change.
    """
    if isinstance(path_or_descriptor, int):
        return _path_of_descriptor(path_or_descriptor)
    return os.path.realpath(os.fsdecode(path_or_descriptor))


def _path_of_descriptor(descriptor: int) -> str:
    """Ask the system for the path of the file or folder that is open as this descriptor."""
    if sys.platform == "darwin":
        import fcntl

        padded = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_MACOS_MAX_PATH_BYTES))
        return os.fsdecode(padded.rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")


def _path_without_following_link(path: Any, dir_fd: int | None = None) -> str:
    """Return the full path that removing or renaming acts on. For a link, that is the link itself.

    A relative path starts at the folder that is open as `dir_fd`, as in `os.remove`. If that is
    None or negative, it starts at the working directory.
    """
    start_folder = os.curdir if dir_fd is None or dir_fd < 0 else _resolved_path(dir_fd)
    parent, name = os.path.split(os.path.join(start_folder, os.fsdecode(path)))
    # Links among the parent folders are followed. Only the last name is left as it is.
    return os.path.normpath(os.path.join(os.path.realpath(parent), name))
