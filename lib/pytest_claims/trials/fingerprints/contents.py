"""Digests files and folders, for two purposes.

`content_digest` reads all that a `Path` argument points to, for an experiment's key.
`cheap_path_digest` tells whether a file or a folder that a stored trial has read is still the same.
"""

import ast
import hashlib
import os
import time
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pytest_claims.digest import sha
from pytest_claims.trials.fingerprints.project import CannotIdentify

# These two limits are judgements, which keep a key from taking longer than the trials it saves.
MAX_FILES = 50_000  # in one folder and those below it
_MAX_BYTES_READ = 256 * 2**20  # of a file that a trial has read, perhaps only in part
_COARSEST_FILE_CLOCK_SECONDS = 2  # that of FAT

SOURCE_SUFFIXES = (
    *(".py", ".pyx", ".so", ".pyd", ".c", ".cpp", ".cu", ".h", ".sh", ".R", ".jl"),
    *(".yaml", ".yml", ".toml", ".gin"),
)
_STORE_FOLDER = ".claims_cache"
_GENERATED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "dist-packages"}

_digest_by_file_version: dict[tuple[object, ...], str] = {}


def file_digest(path: Path) -> str:
    """Digest the bytes of a file, or reuse the last digest if the file has not changed since."""
    status = path.stat()
    version = _version_of(path, status)
    if version in _digest_by_file_version:
        return _digest_by_file_version[version]
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if _next_change_will_show(status):
        _digest_by_file_version[version] = digest
    return digest


def _next_change_will_show(status: os.stat_result) -> bool:
    """Say whether a file was last changed so long ago that another change will alter its times.

    Two changes within one tick of the file system's clock get the same time.
    """
    return time.time() - status.st_ctime > _COARSEST_FILE_CLOCK_SECONDS


def _version_of(path: Path, status: os.stat_result) -> tuple[object, ...]:
    """Return a value that changes when a file is replaced or written to."""
    return path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def content_digest(path: Path) -> object:
    """Digest the file or the whole folder at a path, or raise CannotIdentify if it is unreadable.

    A file gives a digest such as "9f86...". A folder gives a list with all the files below it, such
    as `[("train/a.csv", "9f86...")]`. A path that does not exist gives None.
    """
    try:
        if path.is_dir():
            files = _files_below(path, only_authored=False)
            return [(str(file.relative_to(path)), content_digest(file)) for file in files]
        if path.is_file():
            return file_digest(path)
    except OSError as error:
        raise CannotIdentify(f"{path} can't be read ({error.strerror})") from None
    if path.exists():
        raise CannotIdentify(f"{path} is neither a file nor a folder")
    return None


def cheap_path_digest(path: str) -> str | None:
    """Return a cheap digest by which to tell later whether a file or a folder has changed.

    For a folder, it covers only the names directly in it, apart from hidden and generated ones. For
    a file, see `_file_state`. The result is None for a path that is missing or can't be read.
    """
    try:
        if os.path.isdir(path):
            return sha(sorted(name for name in os.listdir(path) if not _is_generated(name)))
        if not os.path.isfile(path):
            return None
        return _file_state(path)
    except (OSError, ValueError):
        return None


def _file_state(path: str) -> str:
    """Digest a huge file's size and time, a Python file's syntax, or any other file's bytes."""
    status = os.stat(path)
    if status.st_size > _MAX_BYTES_READ:
        return sha([status.st_size, status.st_mtime_ns])
    digest = file_digest(Path(path))
    return _syntax_digest(path, digest) if path.endswith(".py") else digest


@cache
def _syntax_digest(path: str, digest_of_bytes: str) -> str:
    """Digest the syntax tree of a Python file, since comments and layout change no result.

    `digest_of_bytes` is the answer for a file that can't be parsed. It is also a part of `@cache`'s
    key, so that a file that has changed is parsed again.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # parsing may give a SyntaxWarning
            return sha(ast.dump(ast.parse(Path(path).read_bytes())))
    except (SyntaxError, RecursionError):
        return digest_of_bytes


def source_files(root: Path) -> list[str]:
    """List the files of code and configuration below a folder, outside virtual environments."""
    files = _files_below(root, only_authored=True)
    return [str(file) for file in files if file.name.endswith(SOURCE_SUFFIXES)]


def _is_generated(name: str) -> bool:
    """Say whether a file or a folder is hidden, or is one that a tool makes."""
    return name.startswith(".") or name in _GENERATED_FOLDERS


def _files_below(top: Path, *, only_authored: bool) -> Iterator[Path]:
    """Yield all the files below a folder, in a fixed order. Links are followed.

    The store's folder is always skipped. With `only_authored`, so are the folders that the user has
    not written: virtual environments, and hidden and generated folders.

    Raises CannotIdentify once more than `MAX_FILES` files and folders have been met.
    """
    entry_count = 0
    for folder, subfolders, files in _walk_each_folder_once(top):
        # As with `os.walk`, changing `subfolders` in place decides which of them are entered.
        is_below_top = folder != str(top)
        if only_authored and is_below_top and _looks_like_environment(subfolders, files):
            subfolders.clear()
            continue
        entry_count += len(files) + len(subfolders)
        if entry_count > MAX_FILES:
            raise CannotIdentify(f"{top} holds more than {MAX_FILES:,} files")
        subfolders[:] = _folders_to_enter(subfolders, only_authored=only_authored)
        for name in sorted(files):
            yield Path(folder, name)


def _folders_to_enter(names: list[str], *, only_authored: bool) -> list[str]:
    """Sort the names of folders. Drop the store, and with `only_authored` all generated ones."""
    if only_authored:
        return sorted(name for name in names if not _is_generated(name))  # the store is hidden
    return sorted(name for name in names if name != _STORE_FOLDER)


def _walk_each_folder_once(top: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield `(folder, subfolders, files)` as `os.walk` does, but follow links to folders too.

    A folder that is reached a second time is skipped, so a circle of links does no harm.
    """
    visited = set()
    for folder, subfolders, files in os.walk(top, followlinks=True):
        real_path = os.path.realpath(folder)
        if real_path in visited:
            subfolders.clear()  # so that `os.walk` goes no deeper here
        else:
            visited.add(real_path)
            yield folder, subfolders, files


def _looks_like_environment(subfolders: list[str], files: list[str]) -> bool:
    """Say whether a folder with these entries is a virtual environment, of venv or of conda."""
    return "pyvenv.cfg" in files or "conda-meta" in subfolders
