"""pytest's command-line options and configuration keys, read into `Settings`."""

import os
import subprocess
import sys

import pytest

from pytest_claims.errors import ClaimError
from pytest_claims.plugin import compat
from pytest_claims.settings import (
    HASH_SEED_TYPE,
    REPLAY_SEED_TYPE,
    SETTING_TYPES,
    Settings,
    new_settings,
)

# name: (metavar or None for a switch, help). Each is an option and a configuration key.
_OPTIONS = {
    "seed": ("N|random", "the block of seeds (default 1)"),
    "alpha": ("P", "each check's chance of a wrong verdict (default 0.001)"),
    "min_seeds": (
        "N",
        "the seeds that each check reads before it may stop (default: 30 to support a mean)",
    ),
    "max_seeds": ("N", "each check's budget of seeds (default 128)"),
    "source": ("FILE", "the text that the claims cite: plain, Markdown or LaTeX; may be repeated"),
    "report": ("DIR", "where the reports go (default claims-report)"),
    "history": ("DIR", "add the run's record to this history"),
    "dask": ("ADDRESS", "compute trials on this Dask scheduler's workers"),
    "reuse": (None, "use earlier runs' trials where nothing has changed"),
    "one_at_a_time": (None, "never run two trials side by side, as when they share one GPU"),
    "allow_inconclusive": (None, "let a run with inconclusive claims exit 0"),
}


_OVERRULING = ("alpha", "min_seeds", "max_seeds")  # on the command line, they beat a check's own


def _flag(name: str) -> str:
    return "--claims-" + name.replace("_", "-")


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("claims", "statistical claims over seeds")
    for name, (metavar, text) in _OPTIONS.items():
        if metavar:
            action = "append" if name == "source" else "store"
            group.addoption(_flag(name), action=action, metavar=metavar, help=text)
        else:
            group.addoption(_flag(name), action="store_const", const="true", help=text)
        if name == "source":
            parser.addini("claims_source", text, "linelist", None)
        else:
            compat.add_key(parser, f"claims_{name}", text)
    group.addoption(
        "--claims-replay",
        metavar="SEED",
        help="run this one seed or example in process and print its values",
    )
    group.addoption(
        "--claims-hash-seed", metavar="N", help="start again with this PYTHONHASHSEED, for a replay"
    )
    compat.add_key(parser, "claims_verify", "repeat a trial: strict (default), true or false")
    parser.addini(
        "claims_data", "paths that trials may share: no seed or side affects them", "args"
    )
    compat.add_key(parser, "claims_fork", "run trials in forks where that is safe (default true)")
    compat.add_key(parser, "claims_title", "what is being audited, for the reports")
    compat.add_key(parser, "claims_threads", "threads for each trial (default 1)")


def read_settings(config: pytest.Config, command_line: object) -> Settings:
    given, here, root = vars(command_line), config.invocation_params.dir, config.rootpath
    chosen = {}
    try:
        for name, kind in SETTING_TYPES.items():
            key = f"claims_{name}"
            typed = kind.read(_flag(name), given.get(key), here)
            try:
                chosen[name] = kind.read(key, compat.read_key(config, key), root)
            except pytest.UsageError as error:
                raise ClaimError(f"{key} takes {kind.description} ({error})") from None
            if typed is not None:
                chosen[f"forced_{name}" if name in _OVERRULING else name] = typed
        replay = REPLAY_SEED_TYPE.read("--claims-replay", given.get("claims_replay"))
        chosen["hash_seed"] = HASH_SEED_TYPE.read(
            "--claims-hash-seed", given.get("claims_hash_seed")
        )
    except ClaimError as error:
        raise pytest.UsageError(str(error)) from None
    chosen["report"] = chosen["report"] or str(root / "claims-report")
    if replay is not None:
        chosen |= {"replay": replay, "dask": None, "report": None, "history": None}
    chosen["in_process"] = replay is not None or any(map(given.get, ("usepdb", "trace")))
    return new_settings(root, has_workers=bool(given.get("tx")), **chosen)


def restart_for_hash_seed(config: pytest.Config) -> None:
    """Python takes its hash seed only as it starts, so a replay that needs one starts again."""
    wanted = str(config.known_args_namespace.claims_hash_seed)
    if wanted.isdigit() and int(wanted) < 2**32 and os.environ.get("PYTHONHASHSEED") != wanted:
        command = [sys.executable, "-m", "pytest", *map(str, config.invocation_params.args)]
        variables = os.environ | {"PYTHONHASHSEED": wanted}
        if sys.platform == "win32":  # there, execve starts a process and does not wait for it
            sys.exit(subprocess.call(command, env=variables))
        os.execve(sys.executable, command, variables)
