"""Which files are the project's own, and digests of files."""

import ast
import hashlib
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from pytest_claims import environment
from pytest_claims.digest import sha

MOST_FILES = 50_000

_SOURCE_SUFFIXES = (".py", ".pyx", ".so", ".pyd", ".c", ".cpp", ".cu", ".h", ".sh")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
VERBS = {"greater", "less", "equal", "usually", "reproduces"}

_digests: dict[tuple[object, ...], str] = {}


class Uncertain(Exception):
    """Two calls can't be shown to be the same. The message says why."""


@cache
def is_project_file(file: str) -> bool:
    path = Path(file)
    in_library = file.startswith(_STANDARD_LIBRARY) or _LIBRARY_FOLDERS.intersection(path.parts)
    return not in_library and path.exists()


def module_file(name: str) -> str | None:
    """The file of a loaded module. A lazy module's attribute hook is not set off."""
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else None


def is_project_module(name: str) -> bool:
    file = module_file(name)
    ours = name.partition(".")[0] in ("pytest_claims", "__main__", "__mp_main__")
    return file is not None and not ours and is_project_file(file)


def own_packages(root: Path) -> set[str]:
    """The packages whose source is here, though a copy in site-packages may be what is imported."""
    patterns = ("*/__init__.py", "src/*/__init__.py", "lib/*/__init__.py")
    found = {file.parent.name for p in patterns for file in root.glob(p)} - {"pytest_claims"}
    return found | {"__main__"}  # a script or a notebook


def project_modules() -> dict[str, str]:
    """The project's loaded modules, and their files."""
    return {name: module_file(name) or "" for name in list(sys.modules) if is_project_module(name)}


def is_test_file(file: str, patterns: list[str]) -> bool:
    return any(Path(file).match(pattern) for pattern in patterns)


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
        raise Uncertain(f"{path} can't be read ({error.strerror})") from None
    if path.exists():
        raise Uncertain(f"{path} is neither a file nor a folder")
    return None


def definition_digest(file: str) -> str:
    """A source file without the literal margins and budgets of its checks.

    Those can't change a trial, and changing one should not cost the trials of that file.
    """
    try:
        tree = ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return str(content_digest(Path(file)))
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="claim"), attr=verb)) if (
                verb in VERBS
            ):
                node.keywords = [k for k in node.keywords if not _is_literal(k.value)]
                node.args = [a for a in node.args if not _is_literal(a)]
    return sha(ast.dump(tree))


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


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
        if seen > MOST_FILES:
            raise Uncertain(f"{top} holds more than {MOST_FILES:,} files")
        folders[:] = sorted(name for name in folders if not _is_skipped(name, sources_only))
        for name in sorted(files):
            if not sources_only or name.endswith(_SOURCE_SUFFIXES):
                yield Path(folder, name)


def _is_skipped(folder: str, sources_only: bool) -> bool:
    generated = folder.startswith(".") or folder in {
        "__pycache__",
        "node_modules",
        *_LIBRARY_FOLDERS,
    }
    return folder == ".claims_cache" or (sources_only and generated)


def _source_roots(root: Path) -> list[Path]:
    """The root directory, and wherever else the project's modules come from."""
    scripts = Path(sysconfig.get_path("scripts"))
    places = {Path(entry).absolute() for entry in sys.path if entry and is_project_file(entry)}
    for name, file in project_modules().items():
        if "." not in name:
            places.add(Path(file).parent if file.endswith("__init__.py") else Path(file))
    places = (places | {root}) - {scripts}
    return sorted(place for place in places if not places.intersection(place.parents))


def stamp(root: Path, test_patterns: list[str], since: float) -> str:
    """A digest of all that lies behind every trial: source, installed versions and CPU.

    Test files are left out, so that editing a claim keeps the trials. One that defines an
    experiment is part of that experiment's key.
    """
    sources = []
    for place in _source_roots(root):
        for file in _walk(place, sources_only=True) if place.is_dir() else [place]:
            try:
                if is_test_file(str(file), test_patterns) and b"def test" in file.read_bytes():
                    continue
                if since < file.stat().st_mtime <= time.time():
                    raise Uncertain(f"{file} changed after the run began")
                sources.append((str(file), file_digest(file)))
            except OSError:
                continue  # what can't be read can't have been imported
    distributions = list(metadata.distributions())
    # A package installed from git or from a folder can change and keep its version.
    rebuilt = [d.read_text("RECORD") for d in distributions if d.read_text("direct_url.json")]
    machine = [sys.version, environment.cpu(), environment.versions(distributions), rebuilt]
    return sha([sources, machine])[:16]
