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
from itertools import pairwise, takewhile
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
    "scikit_learn_data",
    "nltk_data",
    "tensorflow_datasets",
    "gensim-data",
    "seaborn-data",
    ".keras",
    ".matplotlib",
    ".triton",
    ".nv",
    ".cupy",
)
_IN_VARIABLES = (
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_DATASETS_CACHE",
    "TORCH_HOME",
    "KERAS_HOME",
    "MPLCONFIGDIR",
    "SCIKIT_LEARN_DATA",
    "TFDS_DATA_DIR",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
)
_IN_TEMPORARY = ("torchinductor_*", "data-gym-cache*")

_MOST_OFFERED = 5  # paths, so that the line stays readable

_NUMBER = r"\d+"
# Eight or more hexadecimal digits, among them a decimal one: a digest, an id or a large seed.
_DIGEST = r"(?=[a-f]*\d)[0-9a-f]{8,}"


class DataPaths:
    """The paths that one run's trials may share: its `claims_data`, and libraries' caches.

    In such a path, `*` stands for any part of one name.
    """

    def __init__(self, settings: Settings) -> None:
        self._listed = settings.data
        self._root = Path(settings.root).resolve()

    def without_exempt(self, paths: Collection[str]) -> list[str]:
        """Sort these resolved paths, and drop those in `claims_data` or in a library's cache."""
        if not paths:
            return []
        is_data = _pattern_for_all_inside([*self._listed, *library_caches()]).match
        return sorted(path for path in paths if not is_data(path))

    def line_to_exempt(
        self, paths: Collection[str], seed: int, touched: Collection[str] = ()
    ) -> str:
        """Write the `claims_data` line that adds these files, and their like on other seeds.

        The line repeats the entries that the user has already. `touched` are all the files that
        the trial on this seed has read or changed.
        """
        chooser = _EntryChooser(self._root, seed, touched=[*paths, *touched])
        entries = [chooser.entry_for(Path(path)) for path in sorted(paths)]
        distinct_entries = list(dict.fromkeys(entries))
        added = distinct_entries[:_MOST_OFFERED]
        words = [shlex.quote(self.shown(path)) for path in [*self._listed, *added]]
        return f"claims_data = {' '.join(words)}"

    def shown(self, path: str) -> str:
        """Write a path as a user would: from the project's root, or else from the home folder."""
        shown = Path(os.path.realpath(path))
        if shown.is_relative_to(self._root):
            shown = shown.relative_to(self._root)
        elif shown.is_relative_to(_home()):
            shown = Path("~", shown.relative_to(_home()))
        ending = "/" if os.path.isdir(path) else ""
        return shown.as_posix() + ending


class _EntryChooser:
    """Chooses entries of `claims_data` that cover one trial's files, and those of other seeds."""

    def __init__(self, root: Path, seed: int, touched: Collection[str]) -> None:
        """`root` is the project's folder, and `touched` are the files that the trial has used."""
        self._root = root
        self._touched = _with_all_parents(touched)
        # This matches the parts of a name that change with the seed: a digest, or the seed itself
        # where it is no part of a longer number.
        self._varies_with_seed = rf"{_DIGEST}|(?<!\d){seed}(?!\d)"
        # A folder that contains one of these would cover far too much.
        code = [Path(file).resolve() for file in project_modules().values()]
        temporary = Path(tempfile.gettempdir()).resolve()
        self._never_covered = [root, _home(), _user_cache(), temporary, *code]

    def entry_for(self, file: Path) -> str:
        """Choose the entry for one file: a folder if one will do, or else a pattern of names.

        On seed 3, "cache/3/a.npy" gives "cache", and "a_3.npy" in the root gives "a_*.npy".
        """
        folder = self._folder_to_cover(file)
        if folder is None:
            return _with_wildcards(file, f"{_DIGEST}|{_NUMBER}")  # any number is taken to vary
        return _with_wildcards(folder, self._varies_with_seed)

    def _folder_to_cover(self, file: Path) -> Path | None:
        """Return the file's folder, or one above that, or None if each would cover too much.

        It climbs past a folder that is named after the seed, and into any that is harmless.
        """
        candidates = list(takewhile(self._may_be_covered, file.parents))  # the innermost first
        if not candidates:
            return None
        for folder, parent in pairwise(candidates):
            is_named_after_seed = re.search(self._varies_with_seed, folder.name) is not None
            should_climb = is_named_after_seed or self._is_harmless_to_cover(parent)
            if not should_climb:
                return folder
        return candidates[-1]

    def _may_be_covered(self, folder: Path) -> bool:
        return not any(path.is_relative_to(folder) for path in self._never_covered)

    def _is_harmless_to_cover(self, folder: Path) -> bool:
        """Say whether a folder is in the project or `~/.cache`, or holds only the trial's files."""
        if folder.is_relative_to(self._root) or folder.is_relative_to(_user_cache()):
            return True
        return _holds_only(folder, self._touched)


def _with_wildcards(path: Path, varying: str) -> str:
    """Put `*` for each match of the regular expression `varying` in the stem of a path's name."""
    name_pattern = re.sub(varying, "*", path.stem) + path.suffix
    return str(path.with_name(name_pattern))


def _with_all_parents(paths: Collection[str]) -> set[Path]:
    """Return these paths, and all the folders that lead to them."""
    found = set()
    for path in paths:
        found.add(Path(path))
        found.update(Path(path).parents)
    return found


def _pattern_for_all_inside(paths: Collection[str]) -> re.Pattern[str]:
    """Make a regular expression whose `match` accepts these paths, and all that lies below them.

    "/data/run-*" accepts "/data/run-3" and "/data/run-3/a.npy". "/data" does not accept "/dataset".
    """
    separator = re.escape(os.sep)
    alternatives = "|".join(re.escape(os.path.realpath(path)) for path in paths)
    # Each `*`, which has just been escaped, stands for any characters within one name.
    with_wildcards = alternatives.replace(r"\*", f"[^{separator}]*")
    return re.compile(f"(?:{with_wildcards})(?:{separator}|$)")


def library_caches() -> Iterator[str]:
    """Yield the folders in which well-known libraries keep downloads. A name may end in `*`."""
    home = _home()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    yield from (str(cache / name) for name in _IN_USER_CACHE)
    yield from (str(home / name) for name in _IN_HOME)
    yield from (os.environ[name] for name in _IN_VARIABLES if os.environ.get(name))
    yield from (os.path.join(tempfile.gettempdir(), name) for name in _IN_TEMPORARY)


def _home() -> Path:
    return Path(os.path.expanduser("~")).resolve()


def _user_cache() -> Path:
    return (_home() / ".cache").resolve()


def _holds_only(folder: Path, paths: set[Path]) -> bool:
    """Say whether all that is in a folder is among these paths, apart from hidden files."""
    with suppress(OSError):
        return all(entry in paths or entry.name.startswith(".") for entry in folder.iterdir())
    return False
