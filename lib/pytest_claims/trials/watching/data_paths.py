"""The files that trials may share, and the `claims_data` line that would add others to them.

An error offers that line, so it has to cover the next seed's file too. But all that it covers goes
unwatched, so it must not take in a folder that holds other things, such as the project's code.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_claims.settings import Settings
from pytest_claims.trials.fingerprints.project import project_modules

# Where well-known libraries keep downloads and compiled kernels.
_IN_USER_CACHE = (
    "huggingface",
    "torch",
    "torch_extensions",
    "matplotlib",
    "clip",
    "whisper",
    "vllm",
)
_IN_HOME = (
    *("scikit_learn_data", "nltk_data", "tensorflow_datasets", "gensim-data", "seaborn-data"),
    *(".keras", ".matplotlib", ".triton", ".nv", ".cupy"),
)
_IN_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME", "KERAS_HOME", "MPLCONFIGDIR"),
    *("SCIKIT_LEARN_DATA", "TFDS_DATA_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"),
)
_IN_TEMPORARY = ("torchinductor_*", "data-gym-cache*")

_MOST_OFFERED = 5  # paths, so that the line stays readable

_NUMBER = r"\d+"
# Eight or more hexadecimal digits, among them a decimal one: a digest, an id or a large seed.
_DIGEST = r"(?=[a-f]*\d)[0-9a-f]{8,}"


class DataPaths:
    """Knows the `claims_data` of one run, in which `*` stands for any part of one name."""

    def __init__(self, settings: Settings) -> None:
        self._listed = settings.data
        self._root = Path(settings.root).resolve()

    def without_data(self, paths: Collection[str]) -> list[str]:
        """Return, in order, those of these resolved paths that trials may not share."""
        if not paths:
            return []
        separator = re.escape(os.sep)
        shared = (*self._listed, *library_caches())
        patterns = [re.escape(os.path.realpath(path)) for path in shared]
        any_of_them = "|".join(patterns).replace(r"\*", f"[^{separator}]*")
        data = re.compile(f"(?:{any_of_them})(?:{separator}|$)")
        return sorted(path for path in paths if not data.match(path))

    def line_for(self, paths: Collection[str], seed: int, touched: Collection[str] = ()) -> str:
        """Write the setting that adds these files, and their like on other seeds.

        `touched` are all the files that the trial on this seed has read or left.
        """
        code = [Path(file).resolve() for file in project_modules().values()]
        used = {part for path in (*paths, *touched) for part in (Path(path), *Path(path).parents)}
        covers = [self._cover(Path(path), seed, code, used) for path in sorted(paths)]
        added = list(dict.fromkeys(covers))[:_MOST_OFFERED]
        words = [shlex.quote(self.shown(path)) for path in (*self._listed, *added)]
        return f"claims_data = {' '.join(words)}"

    def shown(self, path: str) -> str:
        """Write a path as a user would: from the root directory, or else from the home folder."""
        shown = Path(os.path.realpath(path))
        for base, sign in ((self._root, ""), (_home(), "~")):
            if shown.is_relative_to(base):
                shown = Path(sign, shown.relative_to(base))
                break
        return f"{shown.as_posix()}/" if os.path.isdir(path) else shown.as_posix()

    def _cover(self, file: Path, seed: int, code: list[Path], used: set[Path]) -> str:
        """Choose the folder, or else the pattern of names, that stands for this file."""
        user_cache = (_home() / ".cache").resolve()
        landmarks = [self._root, _home(), user_cache, Path(tempfile.gettempdir()).resolve(), *code]
        of_this_seed = rf"{_DIGEST}|(?<!\d){seed}(?!\d)"
        cover = file
        for folder in file.parents:
            if any(landmark.is_relative_to(folder) for landmark in landmarks):
                break
            is_the_projects = folder.is_relative_to(self._root) or folder.is_relative_to(user_cache)
            is_too_narrow = cover == file or re.search(of_this_seed, cover.name)
            if not (is_the_projects or is_too_narrow or _holds_only(folder, used)):
                break
            cover = folder
        varying = f"{_DIGEST}|{_NUMBER}" if cover == file else of_this_seed
        return str(cover.with_name(re.sub(varying, "*", cover.stem) + cover.suffix))


def library_caches() -> Iterator[str]:
    """Yield the folders in which well-known libraries keep downloads. A name may end in `*`."""
    home = _home()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    yield from (str(cache / name) for name in _IN_USER_CACHE)
    yield from (str(home / name) for name in _IN_HOME)
    yield from filter(None, map(os.environ.get, _IN_VARIABLES))
    yield from (os.path.join(tempfile.gettempdir(), name) for name in _IN_TEMPORARY)


def _home() -> Path:
    return Path(os.path.expanduser("~")).resolve()


def _holds_only(folder: Path, paths: set[Path]) -> bool:
    with suppress(OSError):
        return all(entry in paths or entry.name.startswith(".") for entry in folder.iterdir())
    return False
