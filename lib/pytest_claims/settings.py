"""The settings of a run, and how each is read from what a user typed."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.seeds import MAX_SEEDS, random_block


class Settings(NamedTuple):
    """Plain values only, so that they can be sent to other processes."""

    run_id: str
    started: float
    root: str
    seed: int | None = None  # the block of seeds, if one was chosen
    alpha: float = 0.001
    min_seeds: int | None = None
    max_seeds: int | None = None
    threads: int = 1
    title: str | None = None
    source: Sequence[str] = ()
    report: str | None = None
    history: str | None = None
    dask: str | None = None
    reuse: bool = False
    allow_inconclusive: bool = False
    verify: bool | Literal["strict"] = "strict"
    data: Sequence[str] = ()  # files and folders that trials may write and share
    fork: bool = True
    one_at_a_time: bool = False
    replay: int | None = None
    in_process: bool = False  # for a replay or a debugger: trials run in the claim's process
    # For all the processes that the run starts, where the user has set no PYTHONHASHSEED.
    hash_seed: int | None = None
    # From the command line, where they overrule a check's own.
    forced_alpha: float | None = None
    forced_min_seeds: int | None = None
    forced_max_seeds: int | None = None

    @property
    def block(self) -> int:
        """Not 0 by default: there, `seed + fold` overlaps from one seed to the next."""
        return 1 if self.seed is None else self.seed

    @property
    def cache(self) -> Path:
        return Path(self.root, ".claims_cache")


def new_settings(root: Path, has_workers: bool = False, **chosen: Any) -> Settings:
    """For a run that starts now. None stands for the default."""
    if (has_workers or chosen.get("dask")) and not os.environ.get("PYTHONHASHSEED", "").isdigit():
        chosen["hash_seed"] = chosen.get("hash_seed") or 1 + int.from_bytes(os.urandom(2))
    given = {name: value for name, value in chosen.items() if value is not None}
    return Settings(os.urandom(6).hex(), time.time(), str(root), **given)


class Kind(NamedTuple):
    """A kind of value: how to parse it, which values are allowed, and how to say so."""

    parse: Callable[[str], Any]
    accepts: Callable[[Any], bool]
    form: str

    def read(self, source: str, given: object, base: Path = Path()) -> Any:
        """Any value is read from its text. A path is relative to `base`."""
        if given is None or (given == "default" and self.parse is int):  # to undo a setting
            return None
        is_list = self in (_PATHS, _FILES)
        given = [given] if is_list and isinstance(given, os.PathLike) else given
        try:
            is_parsed = is_list and isinstance(given, list | tuple)
            value: Any = given if is_parsed else self.parse(str(given).strip())
            if self.accepts(value):
                if is_list:
                    return [_FILE.read(source, path, base) for path in value]
                return os.path.normpath(base / value) if self in (_FOLDER, _FILE) else value
        except ValueError:
            pass
        raise ClaimError(f"{source} takes {self.form}, not {given!r}")


_TRUTH = dict.fromkeys(["true", "yes", "on", "1"], True)
_TRUTH |= dict.fromkeys(["false", "no", "off", "0"], False)
_SWITCH = Kind(lambda text: _TRUTH.get(text.lower()), lambda on: on is not None, "true or false")
_FOLDER = Kind(os.path.expanduser, bool, "a folder")
_FILE = Kind(os.path.expanduser, bool, "a file")
_FILES = Kind(str.splitlines, bool, "files, one on each line")
_PATHS = Kind(shlex.split, all, "files and folders, with spaces between them")
HASH_SEED = Kind(int, lambda seed: 0 <= seed < 2**32, "an integer from 0 to 4294967295")
ONE_SEED = Kind(int, lambda seed: 0 <= seed < 2**64, "one seed, a non-negative integer")

# The settings that a user chooses: `claims_NAME` in pytest's configuration, `NAME=` for a Session.
KINDS = {
    "seed": Kind(
        lambda text: random_block() if text == "random" else int(text),
        lambda block: block >= 0,
        "a non-negative integer or the word random",
    ),
    "alpha": Kind(float, lambda a: 0 < a < 0.5, "a number above 0 and below 0.5, such as 0.001"),
    "min_seeds": Kind(int, lambda n: 2 <= n <= MAX_SEEDS, f"an integer from 2 to {MAX_SEEDS}"),
    "max_seeds": Kind(int, lambda n: 8 <= n <= MAX_SEEDS, f"an integer from 8 to {MAX_SEEDS}"),
    "threads": Kind(int, lambda n: n >= 1, "an integer from 1 up"),
    "title": Kind(lambda text: " ".join(text.split()), bool, "a line of text"),
    "source": _FILES,
    "report": _FOLDER,
    "history": _FOLDER,
    "dask": Kind(str, bool, "a scheduler's address, such as tcp://127.0.0.1:8786"),
    "reuse": _SWITCH,
    "allow_inconclusive": _SWITCH,
    "verify": Kind(
        lambda text: (_TRUTH | {"strict": "strict"}).get(text.lower()),
        lambda how: how is not None,
        "true, false or strict",
    ),
    "data": _PATHS,
    "fork": _SWITCH,
    "one_at_a_time": _SWITCH,
}
