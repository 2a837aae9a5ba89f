"""Digests of files and folders."""

import ast
import hashlib
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pytest_claims.digest import sha
from pytest_claims.trials.fingerprints.project import CannotIdentify

MAX_FILES = 50_000
_MAX_BYTES_READ = 256 * 2**20
SOURCE_SUFFIXES = (
    *(".py", ".pyx", ".so", ".pyd", ".c", ".cpp", ".cu", ".h", ".sh", ".R", ".jl"),
    *(".yaml", ".yml", ".toml", ".gin"),
)
_GENERATED = {"__pycache__", "node_modules", "site-packages", "dist-packages"}

_digests: dict[tuple[object, ...], str] = {}


def file_digest(path: Path) -> str:
    status = path.stat()
    identity = (
        path.absolute(),
        status.st_ino,
        status.st_size,
        status.st_mtime_ns,
        status.st_ctime_ns,
    )
    if identity in _digests:
        return _digests[identity]
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    # A file changed within the clock's resolution could change again and keep its times.
    if time.time() - status.st_ctime > 2:
        _digests[identity] = digest
    return digest


def content_digest(path: Path) -> object:
    """What a `Path` argument points to: a file, a folder of files, or nothing."""
    try:
        if path.is_dir():
            files = _walk(path, sources_only=False)
            return [(str(file.relative_to(path)), content_digest(file)) for file in files]
        if path.is_file():
            return file_digest(path)
    except OSError as error:
        raise CannotIdentify(f"{path} can't be read ({error.strerror})") from None
    if path.exists():
        raise CannotIdentify(f"{path} is neither a file nor a folder")
    return None


def path_state(path: str) -> str | None:
    """Changes when a file's content does, or a folder's list of names. None where nothing is."""
    try:
        if os.path.isdir(path):
            return sha(sorted(name for name in os.listdir(path) if not _is_generated(name)))
        if not os.path.isfile(path):
            return None
        if (status := os.stat(path)).st_size > _MAX_BYTES_READ:  # a trial may read just a part
            return sha([status.st_size, status.st_mtime_ns])
        digest = file_digest(Path(path))
        return _code_digest(path, digest) if path.endswith(".py") else digest
    except (OSError, ValueError):
        return None


@cache
def _code_digest(path: str, content: str) -> str:
    """Comments and layout change no result, so only the syntax tree counts."""
    with suppress(SyntaxError, RecursionError), warnings.catch_warnings(action="ignore"):
        return sha(ast.dump(ast.parse(Path(path).read_bytes())))
    return content


def source_files(root: Path) -> list[str]:
    return [str(file) for file in _walk(root, sources_only=True)]


def _is_generated(name: str) -> bool:
    return name.startswith(".") or name in _GENERATED


def _walk(top: Path, sources_only: bool) -> Iterator[Path]:
    seen, visited = 0, set()
    for folder, folders, files in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        is_environment = folder != str(top) and ("pyvenv.cfg" in files or "conda-meta" in folders)
        if real in visited or (sources_only and is_environment):
            folders.clear()
            continue
        visited.add(real)
        seen += len(files) + len(folders)
        if seen > MAX_FILES:
            raise CannotIdentify(f"{top} holds more than {MAX_FILES:,} files")
        folders[:] = sorted(
            name
            for name in folders
            if name != ".claims_cache" and not (sources_only and _is_generated(name))
        )
        for name in sorted(files):
            if not sources_only or name.endswith(SOURCE_SUFFIXES):
                yield Path(folder, name)


state_of = path_state  # BRIDGE
