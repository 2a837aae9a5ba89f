"""The settings of a run, and how each is read from what a user has typed.

pytest's options and the keywords of a `Session` take the same way. `SETTING_TYPES` parses and
validates each value, and `new_settings` puts the values into the `Settings` that all layers read.

This module loads in every project that has the plugin, so it imports nothing heavy.
"""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.seeds import MAX_SEEDS, random_block


class Settings(NamedTuple):
    """All that is fixed for one run: its identity, and the user's choices or their defaults.

    The fields hold only plain values, because they go to other processes as JSON. Paths are
    absolute.
    """

    run_id: str
    started: float  # in seconds since the epoch
    root: str  # pytest's root directory, or the working directory of a Session

    # Each of these is a configuration key `claims_NAME`, and a keyword of `Session`.
    seed: int | None = None  # the number of a seed block, not a seed; `block` adds the default
    alpha: float = 0.001
    min_seeds: int | None = None
    max_seeds: int | None = None
    threads: int = 1  # for each trial
    title: str | None = None  # the heading of the reports
    source: Sequence[str] = ()  # the files of the source text
    report: str | None = None  # the folder for the reports, or None to write none
    history: str | None = None  # the folder to which the record is added
    dask: str | None = None  # the address of a Dask scheduler
    reuse: bool = False  # whether results of earlier runs may be borrowed
    allow_inconclusive: bool = False  # whether a run may pass with inconclusive claims
    # Whether trials are repeated. If a repeat raises, "strict" makes the check an error,
    # and True leaves it unverified.
    verify: bool | Literal["strict"] = "strict"
    data: Sequence[str] = ()  # files and folders that trials may write and share
    fork: bool = True  # whether trials may run in forks
    one_at_a_time: bool = False  # whether to keep any two trials from running side by side

    replay: int | None = None  # the one seed to run and print, in place of deciding checks
    in_process: bool = False  # for a replay or a debugger: trials run in the claim's process
    hash_seed: int | None = None  # the PYTHONHASHSEED for all processes that the run starts

    # These come from pytest's command line. Unlike `alpha`, `min_seeds` and `max_seeds`, which are
    # only defaults, they overrule the keywords that a verb was given.
    forced_alpha: float | None = None
    forced_min_seeds: int | None = None
    forced_max_seeds: int | None = None

    @property
    def block(self) -> int:
        """The seed block that the run uses.

        The default is block 1, because its seeds lie far apart. Block 0 has the seeds 0, 1, 2 and
        so on, which are unsafe if an experiment derives further seeds. With `seed + fold`,
        neighbouring trials would share seeds, and so would not be independent.
        """
        return 1 if self.seed is None else self.seed

    @property
    def cache(self) -> Path:
        """The folder of the store."""
        return Path(self.root, ".claims_cache")


def new_settings(root: Path, has_workers: bool = False, **choices: Any) -> Settings:
    """Make the settings of a run that starts now.

    `has_workers` says whether the run uses xdist. `choices` are fields of `Settings`, where None
    stands for the default. The run gets a random hash seed if it needs one.
    """
    fields = {name: value for name, value in choices.items() if value is not None}
    if _needs_random_hash_seed(fields, has_workers):
        fields["hash_seed"] = _random_hash_seed()
    return Settings(run_id=os.urandom(6).hex(), started=time.time(), root=str(root), **fields)


def _random_hash_seed() -> int:
    """Choose a hash seed from 1 to 65,536. The seed 0 would turn Python's randomisation off."""
    return 1 + int.from_bytes(os.urandom(2))


def _needs_random_hash_seed(fields: dict[str, Any], has_workers: bool) -> bool:
    """Say whether a run uses xdist or Dask, and nothing has fixed its hash seed yet.

    Python gives each new process its own hash seed, which decides the order of a set of strings.
    The processes of one run must agree on that order, so they need one seed.
    """
    is_distributed = has_workers or bool(fields.get("dask"))
    is_fixed_by_environment = os.environ.get("PYTHONHASHSEED", "").isdigit()
    # `--claims-hash-seed=0` is not missed: that option also sets PYTHONHASHSEED, by a restart.
    is_fixed_by_option = fields.get("hash_seed", 0) != 0
    is_fixed = is_fixed_by_environment or is_fixed_by_option
    return is_distributed and not is_fixed


@dataclass(frozen=True)
class SettingType:
    """The values that a setting may take, and how they are parsed from text.

    Callers use `read`, which applies the fields. For `threads`, `parse` turns "4" into 4, and
    `accepts` then says that 4 is allowed.
    """

    description: str  # for messages: it completes "This setting takes ..."
    parse: Callable[[str], Any]  # may raise ValueError
    accepts: Callable[[Any], bool]  # says whether a parsed value is allowed
    # Whether a user may type "default" as the value, to undo a value from the configuration.
    allows_the_word_default: bool = False

    def read(self, name: str, raw_value: object, base: Path = Path()) -> Any:
        """Parse and validate a user's value. Return None if the setting is left to its default.

        `name` is the setting as the user has spelt it, for the ClaimError on a bad value.
        A relative path starts from the folder `base`.
        """
        if self._means_default(raw_value):
            return None
        try:
            value = self._parse_raw(raw_value)
            if self.accepts(value):
                return self._final_value(name, value, base)
        except ValueError:
            pass
        # The value either can't be parsed or is not allowed. Both get the same message.
        raise ClaimError(f"{name} takes {self.description}, not {raw_value!r}.")

    def _means_default(self, raw_value: object) -> bool:
        """Say whether the user has given no value, or has asked for the default by name."""
        if raw_value is None:
            return True
        return self.allows_the_word_default and raw_value == "default"

    def _parse_raw(self, raw_value: object) -> Any:
        """Parse a value of any type from its text, so that 8 and "8" mean the same."""
        return self.parse(str(raw_value).strip())

    def _final_value(self, name: str, value: Any, base: Path) -> Any:
        """Turn an accepted value into what `Settings` holds. For most types that is the same value.

        The subclasses for paths override this, and only they use the setting's `name` and the
        folder `base`.
        """
        return value


class _PathType(SettingType):
    """The type of a setting that names one file or folder."""

    def _final_value(self, name: str, value: str, base: Path) -> str:
        """Make the path absolute, starting from the folder `base`."""
        return os.path.normpath(base / value)


class _PathListType(SettingType):
    """The type of a setting that names several paths, in a list or in one text."""

    def _parse_raw(self, raw_value: object) -> Any:
        """Return the paths as a sequence. Only a text has to be split."""
        if isinstance(raw_value, os.PathLike):
            return [raw_value]
        if isinstance(raw_value, list | tuple):
            return raw_value
        return super()._parse_raw(raw_value)

    def _final_value(self, name: str, value: Sequence[object], base: Path) -> list[str]:
        """Read each path as that of a single file: expand "~", and make the path absolute.

        An empty path raises a ClaimError, which calls the setting by this `name`.
        """
        return [_FILE.read(name, path, base) for path in value]


def _parse_switch(text: str) -> bool:
    """Parse any of the usual words for true and false."""
    word = text.lower()
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise ValueError(text)


def _parse_switch_or_strict(text: str) -> bool | Literal["strict"]:
    return "strict" if text.lower() == "strict" else _parse_switch(text)


def _parse_seed_block(text: str) -> int:
    """Parse the number of a seed block, or choose one for the word "random"."""
    return random_block() if text == "random" else int(text)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _is_not_empty(value: Sequence[object]) -> bool:
    return len(value) > 0


def _integer_between(lowest: int, highest: int) -> SettingType:
    """Make the type of an integer setting whose limits are both allowed."""
    return SettingType(
        f"an integer from {lowest} to {highest}",
        parse=int,
        accepts=lambda number: lowest <= number <= highest,
        allows_the_word_default=True,
    )


_SWITCH = SettingType("true or false", parse=_parse_switch, accepts=lambda _: True)
_FILE = _PathType("a file", parse=os.path.expanduser, accepts=_is_not_empty)
_FOLDER = _PathType("a folder", parse=os.path.expanduser, accepts=_is_not_empty)

# The types of two options that only pytest's command line has.
HASH_SEED_TYPE = _integer_between(0, 2**32 - 1)  # the range of PYTHONHASHSEED
REPLAY_SEED_TYPE = SettingType(
    "one seed, a non-negative integer",
    parse=int,
    accepts=lambda seed: 0 <= seed < 2**64,
    allows_the_word_default=True,
)

# The settings that a user chooses: `claims_NAME` in pytest's configuration, `NAME=` for a Session.
SETTING_TYPES = {
    "seed": SettingType(
        "a non-negative integer or the word random",
        parse=_parse_seed_block,
        accepts=lambda block: block >= 0,
    ),
    "alpha": SettingType(
        "a number above 0 and below 0.5, such as 0.001",
        parse=float,
        accepts=lambda alpha: 0 < alpha < 0.5,
    ),
    "min_seeds": _integer_between(2, MAX_SEEDS),
    "max_seeds": _integer_between(8, MAX_SEEDS),
    "threads": SettingType(
        "an integer from 1 up",
        parse=int,
        accepts=lambda count: count >= 1,
        allows_the_word_default=True,
    ),
    "title": SettingType("a line of text", parse=_collapse_whitespace, accepts=_is_not_empty),
    "source": _PathListType("files, one on each line", parse=str.splitlines, accepts=_is_not_empty),
    "report": _FOLDER,
    "history": _FOLDER,
    "dask": SettingType(
        "a scheduler's address, such as tcp://127.0.0.1:8786", parse=str, accepts=_is_not_empty
    ),
    "reuse": _SWITCH,
    "allow_inconclusive": _SWITCH,
    "verify": SettingType(
        "true, false or strict", parse=_parse_switch_or_strict, accepts=lambda _: True
    ),
    "data": _PathListType(
        "files and folders, with spaces between them",
        parse=shlex.split,
        accepts=all,  # the list may be empty, but none of its paths
    ),
    "fork": _SWITCH,
    "one_at_a_time": _SWITCH,
}
