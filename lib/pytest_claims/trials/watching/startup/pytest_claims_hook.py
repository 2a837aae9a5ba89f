"""An audit hook that appends each file access to a log, which `watching.access_log` reads.

It runs in a trial's process, and `sitecustomize` starts it in each Python program that the trial
runs. That may be another Python than pytest's, from 3.8 on, so this file needs only the standard
library. An entry is `kind caller time size path` and a zero byte. The time and the size are the
file's, just before the access. These are the kinds:

- "read", "write", "append" and "update": a file was opened. "update" is for reading and writing.
- "list": a folder was listed. "pattern": `glob` was given this pattern.
- "folder": a folder was made. "temporary": `tempfile` made this path.
- "argument": a file was on a program's command line. "module": a program was run with `-m`.
- "uncached": the cache of Hugging Face's `datasets` was turned off.

A **tracker** is a library such as MLflow or wandb. It reads and rewrites files that all trials
share, which would look like state. Its folder can't simply be exempt, since checkpoints are kept
there too. So each entry says whose code made the access, and only a tracker's own record keeping is
exempt.
"""

from __future__ import annotations

import os
import re
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every program
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

LOG_VARIABLE = "PYTEST_CLAIMS_ACCESS_LOG"
NO_CACHES_VARIABLE = "PYTEST_CLAIMS_WITHOUT_CACHES"

_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
# The beginnings of the names of code's files. Generated code has a name such as "<string>".
_STANDARD_LIBRARY = ("<frozen", os.path.dirname(os.__file__))
_STANDARD_OR_GENERATED = (*_STANDARD_LIBRARY, "<")

# The beginnings of the full names of the functions with which trackers keep their records. Those
# that load an artifact, and those that wrap a call of training code, are left out on purpose.
_RECORD_KEEPING = (
    "mlflow.store.db.",
    "mlflow.store.tracking.",
    "mlflow.store.model_registry.",
    "mlflow.store.workspace.",
    "mlflow.store.artifact.local_artifact_repo.log_artifact",
    "mlflow.telemetry.",
    "wandb.sdk.",
    "tensorboard.summary.",
    "tensorboardX.",
    "torch.utils.tensorboard.",
    "lightning.fabric.loggers.",
    "lightning.pytorch.loggers.",
    "lightning_fabric.loggers.",
    "pytorch_lightning.loggers.",
)
# The trackers' top-level packages. torch only contains one.
TRACKERS = {name.partition(".")[0] for name in _RECORD_KEEPING} - {"torch"}

# The audit events that always give the same kind of entry.
_KIND_BY_EVENT = {
    "os.rename": "write",
    "os.mkdir": "folder",
    "os.listdir": "list",
    "os.scandir": "list",
    "glob.glob": "pattern",
    "pathlib.Path.glob": "pattern",
    "pathlib.Path.rglob": "pattern",
    "sqlite3.connect": "update",
    "tempfile.mkstemp": "temporary",
    "tempfile.mkdtemp": "temporary",
}
_LOGGED_EVENTS = {*_KIND_BY_EVENT, "open", "subprocess.Popen", "os.system"}

_real_stat = os.stat
_log_path: str | None = None  # the path of the log, while a trial runs
_has_hook = False
_wants_datasets_cache_off = False
_is_searching_runs = False  # whether MLflow's `search_runs` is running
# For each library that has been patched, the function that undoes this.
_undo_by_patched_library: dict[str, Callable[[], object]] = {}


def log_to(path: str | None, without_caches: bool = False) -> None:
    """Start logging file accesses to the file at `path`, or stop with None.

    While there is a log, `os.stat` and MLflow's searches are patched so that they are logged too.
    With `without_caches`, the cache of Hugging Face's `datasets` is off during that time.
    """
    global _log_path, _wants_datasets_cache_off
    _log_path = path
    _wants_datasets_cache_off = without_caches
    _add_hook_once()
    _patch_or_restore_stat(is_watched=bool(path))
    # Always start from unpatched libraries, since the previous log may have wanted other patches.
    _unpatch_libraries()
    if path:
        _patch_libraries()


def _add_hook_once() -> None:
    """Add the audit hook on the first call. Python can't remove it, so it idles without a log."""
    global _has_hook
    if not _has_hook:
        _has_hook = True
        sys.addaudithook(_on_event)


def _patch_or_restore_stat(is_watched: bool) -> None:
    """Make `os.stat`, which raises no audit event, log its calls, or put the real function back."""
    if os.stat in (_real_stat, _watched_stat):  # a user's patch of `os.stat` is left alone
        os.stat = _watched_stat if is_watched else _real_stat


def join_the_trial() -> None:
    """In a program that a trial has started, begin logging to that trial's log."""
    log_to(os.environ.get(LOG_VARIABLE), NO_CACHES_VARIABLE in os.environ)


def _patch_libraries() -> None:
    """Turn off the cache of `datasets` if that is wanted, and watch MLflow's searches.

    A library that is already patched, or not yet imported, is skipped. The trial may import one at
    any time, so this is called again on each file access. An import opens many files, and so the
    patch is in place before the trial can use the library.
    """
    if _wants_datasets_cache_off and "datasets" not in _undo_by_patched_library:
        _disable_datasets_cache(sys.modules.get("datasets.fingerprint"))
    if "mlflow" not in _undo_by_patched_library:
        _watch_mlflow_searches(sys.modules.get("mlflow.store.tracking.abstract_store"))


def _unpatch_libraries() -> None:
    """Put back all that `_patch_libraries` has changed."""
    while _undo_by_patched_library:
        _, undo = _undo_by_patched_library.popitem()
        undo()


def _disable_datasets_cache(module: Any) -> None:
    """Make `datasets` compute each `map` and `filter` anew, and log that its cache is off.

    A repeat needs this. With the cache, it would load what the first trial stored, right or wrong.

    `module` is `datasets.fingerprint`. Nothing is done while that is None or only partly imported.
    """
    is_loaded = hasattr(module, "disable_caching") and hasattr(module, "is_caching_enabled")
    if is_loaded and module.is_caching_enabled():
        module.disable_caching()
        _undo_by_patched_library["datasets"] = module.enable_caching
        _add_entry("uncached", ".")


def _watch_mlflow_searches(module: Any) -> None:
    """Count MLflow's `search_runs` as reading its store, since it gives other trials' results.

    A query raises no audit event, and its connection may have been opened long before. So the
    method is wrapped. `module` is the one that defines it, or None if MLflow is not loaded.
    """
    store_class: Any = getattr(module, "AbstractStore", None)
    real_search = getattr(store_class, "search_runs", None)
    if real_search is None:
        return

    def search_runs(store: Any, *args: Any, **options: Any) -> Any:
        """Log an access to the store's database, and then make the real search.

        MLflow's reads of its own files are usually exempt, as record keeping. A search hands what
        it reads to the trial, so `_is_searching_runs` tells `whose_code` not to exempt them.
        """
        global _is_searching_runs
        address = str(getattr(store, "db_uri", ""))
        database = re.match(r"sqlite:///(?P<file>[^?]*)", address)
        if database:
            _add_entry("update", database["file"])  # as `sqlite3.connect` would have logged it
        _is_searching_runs = True
        try:
            return real_search(store, *args, **options)
        finally:
            _is_searching_runs = False

    store_class.search_runs = search_runs
    _undo_by_patched_library["mlflow"] = lambda: setattr(store_class, "search_runs", real_search)


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    """Log an audit event, if it is a file access. Python calls this for every event.

    Any library that has been imported since the last access is patched first.
    """
    if not _log_path or event not in _LOGGED_EVENTS:
        return
    try:
        _patch_libraries()
        frame = sys._getframe(1)  # the code that has raised the event
        if event == "subprocess.Popen":  # its `args` are (executable, command, cwd, env)
            _log_program(command=args[1], folder=args[2], whose=whose_code(frame))
        elif event == "os.system":
            _log_program(command=args[0], folder=None, whose=whose_code(frame))
        else:
            _log_access(event, args, frame)
    except (TypeError, ValueError, OSError):  # a descriptor, or a path that the call will refuse
        return


def _log_access(event: str, args: tuple[Any, ...], frame: FrameType) -> None:
    """Log the file access of an audit event, which the code in `frame` has raised.

    Accesses by imports, by `tempfile` and by this hook are skipped, since they carry no data.
    """
    kind = _kind_of(event, args)
    # A new temporary path is always logged, so that the log's reader can ignore its later uses.
    if kind == "temporary" or not _is_import_tempfile_or_hook(frame):
        _add_entry(kind, _path_of(event, args), whose_code(frame))


def _is_import_tempfile_or_hook(frame: FrameType) -> bool:
    """Say whether a frame runs the code of an import, of `tempfile`, or of this hook itself."""
    module = frame.f_globals.get("__name__", "")
    return module in (__name__, "tempfile") or "importlib" in module


def _kind_of(event: str, args: tuple[Any, ...]) -> str:
    """Name the kind of entry for an audit event with these arguments."""
    if event == "open":  # its `args` are (path, mode, flags)
        return _kind_of_open(flags=args[2])
    return _KIND_BY_EVENT[event]


def _kind_of_open(flags: int) -> str:
    """Name the kind of access that these flags of `os.open` ask for."""
    if flags & os.O_APPEND:
        return "append"
    # The mode "w+" can read too, but it first empties the file, so no older content is seen.
    if flags & (os.O_WRONLY | os.O_TRUNC):
        return "write"
    return "update" if flags & os.O_RDWR else "read"


def _path_of(event: str, args: tuple[Any, ...]) -> Any:
    """Pick the path or the pattern among the arguments of an audit event."""
    # A rename's `args` begin with (source, destination), and these globs' with (folder, pattern).
    is_second = event in ("os.rename", "pathlib.Path.glob", "pathlib.Path.rglob")
    path = args[1] if is_second else args[0]
    return path or "."  # `os.listdir()` has no path, and lists "."


def whose_code(frame: FrameType | None) -> str:
    """Say whose code is running: the "project"'s, a "tracker"'s, or another "library"'s.

    This walks from `frame` to its callers, and stops at the first frame of the project's. Frames of
    the standard library are passed over. The answer depends on the frames on the way:

    - "tracker" if one of them is a tracker's record keeping, and `search_runs` is not running;
    - otherwise "library" if one of them is in an installed package;
    - otherwise "project". So a callback of the project's is "project", whoever has called it.
    """
    whose = "project"
    while frame is not None:
        file = frame.f_code.co_filename
        if _is_in_a_package(file):
            function = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
            if function.startswith(_RECORD_KEEPING) and not _is_searching_runs:
                return "tracker"
            whose = "library"
        elif not file.startswith(_STANDARD_OR_GENERATED):
            break  # this frame is the project's
        frame = frame.f_back
    return whose


def _is_in_a_package(file: str) -> bool:
    return any(folder in file for folder in _PACKAGE_FOLDERS)


def _log_program(command: Any, folder: Any, whose: str) -> None:
    """Log the files on the command line of a program that is about to start in `folder`.

    The program may not be Python's, and then these are all that is known of its inputs. A `-m` gets
    an entry too, since it runs code that no path names. `whose` is the answer of `whose_code`.
    """
    words = _words_of(command)
    for word in words:
        path = os.path.join(os.fsdecode(folder or ""), word)
        if os.path.isfile(path):
            _add_entry("argument", path, whose)
    if "-m" in words:
        _add_entry("module", ".", whose)


def _words_of(command: Any) -> set[str]:
    """Return the words of a command, given as text or as a list, that may be paths of its inputs.

    Each argument counts both whole and in pieces: "--config=a.yaml" also gives "--config" and
    "a.yaml". The path of this Python is left out, since it is the program and not an input.
    """
    if not isinstance(command, (list, tuple)):
        command = [command]
    arguments = [os.fsdecode(argument) for argument in command]
    pieces = re.split(r"[\s=]", " ".join(arguments))
    return {*arguments, *pieces} - {sys.executable}


class _WatchedStat:
    """Stands in for `os.stat`, which has no audit event: asking for a file's size reads it.

    This is a class, and not a plain function, for two reasons:

    - Up to Python 3.10, `pathlib` keeps `os.stat` in a class. A function would become a method.
    - `shutil` looks for `os.stat` in sets such as `os.supports_follow_symlinks`. To be found there,
      the stand-in equals the real function and has the same hash.
    """

    __wrapped__ = _real_stat

    def __call__(self, path: Any, *args: Any, **options: Any) -> os.stat_result:
        """Do what `os.stat` does, and log a read if the project's own code has asked."""
        status = _real_stat(path, *args, **options)
        # A descriptor, or a path that is relative to one, can't be logged as a full path.
        has_a_name = not isinstance(path, int) and options.get("dir_fd") is None
        if _log_path and has_a_name and _is_asked_by_the_project(sys._getframe().f_back):
            _add_entry("read", path)
        return status

    def __eq__(self, other: object) -> bool:
        return other is self or other is _real_stat

    def __hash__(self) -> int:
        return hash(_real_stat)

    def __getattr__(self, name: str) -> Any:
        return getattr(_real_stat, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle as `partial(os.stat)`, which acts like `os.stat` without this module.

        The process that unpickles it may not have this module.
        """
        from functools import partial

        return partial, (_real_stat,)


_watched_stat = _WatchedStat()


def _is_asked_by_the_project(frame: FrameType | None) -> bool:
    """Say whether the project's code has called `os.stat`, directly or through a thin wrapper.

    `frame` is the caller of `os.stat`. Unlike `whose_code`, this does not walk on through the
    standard library. So `os.path.getsize(path)` counts, but `os.makedirs(path)` does not.
    """
    # Wrappers such as `os.path.getsize` and `Path.stat` only pass the question on.
    if frame and frame.f_code.co_name in ("getsize", "getmtime", "getctime", "stat"):
        frame = frame.f_back
    if frame is None:
        return False
    file = frame.f_code.co_filename
    return not file.startswith(_STANDARD_LIBRARY) and not _is_in_a_package(file)


def _add_entry(kind: str, given_path: Any, whose: str = "project") -> None:
    """Add one entry to the log, with the time and the size that the path has just now.

    Both are 0 if nothing is at the path. `whose` is the answer of `whose_code`.
    """
    try:
        path = os.path.abspath(os.fsdecode(given_path))
    except OSError:  # the working directory is gone
        return
    try:
        status = _real_stat(path)
        entry = f"{kind} {whose} {status.st_mtime_ns} {status.st_size} {path}\0"
    except OSError:
        entry = f"{kind} {whose} 0 0 {path}\0"
    _write_to_log(entry)


def _write_to_log(entry: str) -> None:
    """Append a finished entry to the log's file, if that is still there."""
    path = _log_path or ""  # If logging has stopped, the empty path fails to open below.
    binary_flag = getattr(os, "O_BINARY", 0)  # only Windows has it
    try:
        # Opened each time, since a program may close all descriptors and use their numbers again.
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | binary_flag)
    except OSError:  # the trial is over
        return
    try:
        os.write(descriptor, os.fsencode(entry))
    finally:
        os.close(descriptor)
