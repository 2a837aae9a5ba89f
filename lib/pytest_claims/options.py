"""Command-line options and configuration keys, and the settings that they add up to."""

import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import pytest

from pytest_claims.seeds import MOST_SEEDS, random_block


class Kind(NamedTuple):
    """A kind of value: how to read it, which values are allowed, and how to say so."""

    parse: Callable[[str], Any]
    accepts: Callable[[Any], bool]
    form: str


ALPHA = Kind(float, lambda a: 0 < a < 0.5, "a number above 0 and below 0.5, such as 0.001")
BUDGET = Kind(int, lambda n: 8 <= n <= MOST_SEEDS, f"an integer from 8 to {MOST_SEEDS}")
_BLOCK = Kind(
    lambda text: random_block() if text == "random" else int(text),
    lambda block: block >= 0,
    "a non-negative integer or the word random",
)
_SEED = Kind(int, lambda seed: 0 <= seed < 2**64, "one seed, a non-negative integer")
_THREADS = Kind(int, lambda n: n >= 1, "an integer from 1 up")
_FOLDER = Kind(os.path.expanduser, bool, "a folder")
_ADDRESS = Kind(str, bool, "a scheduler's address, such as tcp://127.0.0.1:8786")
_TRUTH = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(
    ["false", "no", "off", "0"], False
)
_SWITCH = Kind(lambda text: _TRUTH.get(text.lower()), lambda on: on is not None, "true or false")

# TOML may give a number or a bool. Each is read back from its text, like an option.
_ANY_SCALAR = str | int | float | bool

# name: (metavar or None for a switch, kind, help)
_LASTING: dict[str, tuple[str | None, Kind, str]] = {
    "seed": ("N|random", _BLOCK, "the block of seeds (default 0)"),
    "alpha": ("P", ALPHA, "each check's chance of a wrong verdict (default 0.001)"),
    "max_seeds": ("N", BUDGET, "each check's budget of seeds (default 64; 128 for usually)"),
    "report": ("DIR", _FOLDER, "where the reports go (default claims-report)"),
    "history": ("DIR", _FOLDER, "add the run's record to this history"),
    "dask": ("ADDRESS", _ADDRESS, "compute trials on this Dask scheduler's workers"),
    "reuse": (None, _SWITCH, "use earlier runs' trials where nothing has changed"),
    "allow_inconclusive": (None, _SWITCH, "let a run with inconclusive claims exit 0"),
}


class Settings(NamedTuple):
    """Plain values only: the controller sends them to its workers."""

    run_id: str
    started: float
    root: str
    block: int
    alpha: float
    max_seeds: int | None
    forced_alpha: float | None
    forced_max_seeds: int | None
    threads: int
    report: str
    history: str | None
    dask: str | None
    reuse: bool
    allow_inconclusive: bool
    replay: int | None

    @property
    def cache(self) -> str:
        return os.path.join(self.root, ".claims_cache")


def _flag(name: str) -> str:
    return "--claims-" + name.replace("_", "-")


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("claims", "statistical claims over seeds")
    for name, (metavar, _, text) in _LASTING.items():
        if metavar:
            group.addoption(_flag(name), metavar=metavar, help=text)
        else:
            group.addoption(_flag(name), action="store_const", const="true", help=text)
        parser.addini(f"claims_{name}", text, type=_ANY_SCALAR, default=None)
    group.addoption(
        "--claims-replay", metavar="SEED", help="run this one seed in process and print its values"
    )
    parser.addini("claims_threads", "threads for each trial (default 1)", _ANY_SCALAR, None)


def _read(source: str, text: object, kind: Kind) -> Any:
    if text is None:
        return None
    try:
        value = kind.parse(str(text).strip())
        if kind.accepts(value):
            return value
    except ValueError:
        pass
    raise pytest.UsageError(f"{source} takes {kind.form}, not {text!r}")


def _configured(config: pytest.Config, name: str, kind: Kind) -> Any:
    key = f"claims_{name}"
    try:
        text = config.getini(key)
    except pytest.UsageError as error:
        raise pytest.UsageError(f"{key} takes {kind.form} ({error})") from None
    return _read(key, text, kind)


def read_settings(config: pytest.Config, given: object) -> Settings:
    """`given` is the parsed command line."""
    typed, lasting = {}, {}
    for name, (_, kind, _) in _LASTING.items():
        typed[name] = _read(_flag(name), getattr(given, f"claims_{name}", None), kind)
        lasting[name] = _configured(config, name, kind)

    def chosen(name: str) -> Any:
        return lasting[name] if typed[name] is None else typed[name]

    def folder(name: str) -> str | None:
        base = config.invocation_params.dir if typed[name] else config.rootpath
        return os.path.normpath(base / str(chosen(name))) if chosen(name) else None

    replay = _read("--claims-replay", getattr(given, "claims_replay", None), _SEED)
    return Settings(
        run_id=os.urandom(6).hex(),
        started=time.time(),
        root=str(config.rootpath),
        block=chosen("seed") or 0,
        alpha=lasting["alpha"] or 0.001,
        max_seeds=lasting["max_seeds"],
        forced_alpha=typed["alpha"],
        forced_max_seeds=typed["max_seeds"],
        threads=_configured(config, "threads", _THREADS) or 1,
        report=folder("report") or str(config.rootpath / "claims-report"),
        history=folder("history"),
        dask=chosen("dask") if replay is None else None,
        reuse=bool(chosen("reuse")),
        allow_inconclusive=bool(chosen("allow_inconclusive")),
        replay=replay,
    )
