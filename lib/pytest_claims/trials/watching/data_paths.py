"""The files that trials may share, and the `claims_data` line that would add others to them.

An error offers that line, so it has to cover the next seed's file too. But all that it covers goes
unwatched, so it must not take in a folder that holds other things, such as the project's code.

An entry of `claims_data` *covers* the file or folder that it names, and all that lies below it. A
covered file is *exempt*: one trial may read it though another trial has written it.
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
        """Return the paths that trials may not share, sorted. The paths must have no links in them.

        Those are all but the ones in `claims_data` or in a library's cache.
        """
        if not paths:
            return []
        is_exempt = _pattern_for_all_inside([*self._listed, *library_caches()]).match
        return sorted(path for path in paths if not is_exempt(path))

    def line_to_exempt(
        self, paths: Collection[str], seed: int, touched: Collection[str] = ()
    ) -> str:
        """Write the `claims_data` line that lets trials share `paths`, on this seed and others.

        For "features/3.npy" on seed 3, that is "claims_data = features/", after any entries that
        the user has already. `touched` are all the files that the trial has read or changed. They
        are not added, and only show whether a folder holds anything but this trial's files.
        """
        chooser = _EntryChooser(self._root, seed, touched=[*paths, *touched])
        entries = [chooser.entry_for(Path(path)) for path in sorted(paths)]
        distinct_entries = list(dict.fromkeys(entries))
        added = distinct_entries[:_MOST_OFFERED]
        words = [shlex.quote(self.shortened(path)) for path in [*self._listed, *added]]
        return f"claims_data = {' '.join(words)}"

    def shortened(self, path: str) -> str:
        """Shorten a path for a message, as to "data/a.npy" or "~/models/".

        It starts from the project's root if it can, or else from the home folder. A folder ends in
        a slash.
        """
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._root):
            short = real.relative_to(self._root)
        elif real.is_relative_to(_home()):
            short = Path("~", real.relative_to(_home()))
        else:
            short = real
        ending = "/" if os.path.isdir(path) else ""
        return short.as_posix() + ending


class _EntryChooser:
    """Chooses entries of `claims_data` that cover one trial's files, and those of other seeds."""

    def __init__(self, root: Path, seed: int, touched: Collection[str]) -> None:
        """`root` is the project's folder, and `touched` are the files that the trial has used."""
        self._root = root
        self._touched = _with_all_parents(touched)
        # This matches the parts of a name that change with the seed: a digest, or the seed itself
        # where it is no part of a longer number. Seed 3 is found in "run-3", but not in "run-13".
        self._varies_with_seed = rf"{_DIGEST}|(?<!\d){seed}(?!\d)"
        code_files = [Path(file).resolve() for file in project_modules().values()]
        temporary = Path(tempfile.gettempdir()).resolve()
        # No entry may cover one of these whole folders, or any of the project's code.
        self._must_stay_watched = [root, _home(), _user_cache(), temporary, *code_files]

    def entry_for(self, file: Path) -> str:
        """Choose the entry for one file: a folder if one will do, or else a pattern of names.

        On seed 3, "cache/3/a.npy" gives "cache", and "a_3.npy" in the root gives "a_*.npy".
        """
        folder = self._folder_to_cover(file)
        if folder is None:
            # The entry has to match the file's own name on other seeds. Any number in that name may
            # differ there, and not only the seed.
            return _with_wildcards(file, f"{_DIGEST}|{_NUMBER}")
        # The folder's own name may have the seed in it: "run-3" becomes "run-*".
        return _with_wildcards(folder, self._varies_with_seed)

    def _folder_to_cover(self, file: Path) -> Path | None:
        """Choose the folder around a file that is to be the entry, or None if each is too wide.

        A wider folder is more likely to hold the other seeds' files too. So this starts at the
        file's own folder and moves outwards, for as long as the present folder is only one seed's,
        or the next may be offered whole. It never reaches a folder that must stay watched.
        """
        innermost_first = list(takewhile(self._spares_what_must_stay_watched, file.parents))
        if not innermost_first:
            return None
        for folder, parent in pairwise(innermost_first):
            is_named_after_seed = re.search(self._varies_with_seed, folder.name) is not None
            should_move_outwards = is_named_after_seed or self._may_be_offered_whole(parent)
            if not should_move_outwards:
                return folder
        return innermost_first[-1]

    def _spares_what_must_stay_watched(self, folder: Path) -> bool:
        """Say whether a folder contains none of the project's code, and no folder such as home."""
        return not any(path.is_relative_to(folder) for path in self._must_stay_watched)

    def _may_be_offered_whole(self, folder: Path) -> bool:
        """Say whether a folder can be taken to hold only data, so that an entry may cover it all.

        This is asked only of folders without loaded code of the project. One within the project or
        `~/.cache`, such as features/, is taken to be for data. One elsewhere, such as /scratch/ann,
        may hold unrelated work, so it must have nothing but this trial's files.
        """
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
    alternatives = "|".join(_regex_for_path(os.path.realpath(path)) for path in paths)
    end_of_a_name = f"(?:{re.escape(os.sep)}|$)"
    return re.compile(f"(?:{alternatives}){end_of_a_name}")


def _regex_for_path(path: str) -> str:
    """Write a path as a regular expression. Each `*` stands for any characters within one name."""
    any_characters_of_a_name = f"[^{re.escape(os.sep)}]*"
    literal_pieces = [re.escape(piece) for piece in path.split("*")]
    return any_characters_of_a_name.join(literal_pieces)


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
