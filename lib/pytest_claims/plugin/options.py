"""Declaring pytest's `--claims-*` options and `claims_*` configuration keys, and reading them.

pytest is told to leave the values unparsed. `settings.SETTING_TYPES` validates them, so that the
command line, the configuration and a `Session` all accept the same values.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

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


class _Option(NamedTuple):
    """A setting that is both a command-line option and a configuration key."""

    name: str  # "min_seeds" for `--claims-min-seeds`, `claims_min_seeds` and `Settings.min_seeds`
    metavar: str | None  # what `--help` calls its value, or None for a switch that takes none
    help: str
    is_repeatable: bool = False

    @property
    def is_switch(self) -> bool:
        """Whether the option takes no value on the command line, like `--claims-reuse`."""
        return self.metavar is None


_OPTIONS = (
    _Option(
        "seed",
        "N|random",
        "Which fixed sequence of seeds the experiments get. Give another number, or 'random', to "
        "try fresh seeds. Default: 1.",
    ),
    _Option("alpha", "P", "The chance of a wrong verdict that each check allows. Default: 0.001."),
    _Option(
        "min_seeds",
        "N",
        "Run at least this many seeds for each check before any verdict. By default, a claim "
        "about a mean needs 30 to be supported, and may be refuted sooner.",
    ),
    _Option(
        "max_seeds",
        "N",
        "Run at most this many seeds for each check. One that is still undecided then is "
        "inconclusive. Default: 128.",
    ),
    _Option(
        "source",
        "FILE",
        "A paper or lesson that the claims quote in their 'cites' marks, as plain text, Markdown, "
        "a notebook or LaTeX. There may be several.",
        is_repeatable=True,
    ),
    _Option("report", "DIR", "The folder for the run's reports. Default: claims-report."),
    _Option(
        "history", "DIR", "Also keep the run's results in this folder, to compare runs over time."
    ),
    _Option("dask", "ADDRESS", "Run the experiments on the Dask cluster that has this scheduler."),
    _Option(
        "reuse",
        None,
        "Take an experiment's results from earlier runs, if its code and data have not changed.",
    ),
    _Option(
        "one_at_a_time",
        None,
        "Never run two experiments or seeds side by side, for example because they share one GPU.",
    ),
    _Option(
        "allow_inconclusive",
        None,
        "Report a claim whose evidence is inconclusive as xfailed, so that the run can pass.",
    ),
)

# A verb also takes these as keywords. The command line overrules the keyword, and the keyword
# overrules the configuration. So `Settings` keeps the command line's value apart, as `forced_NAME`.
_SETTINGS_OF_A_CHECK = ("alpha", "min_seeds", "max_seeds")


def add_options(parser: pytest.Parser) -> None:
    """Declare all the plugin's options and configuration keys."""
    group = parser.getgroup("claims", "statistical claims (tests that use the 'claim' fixture)")
    for option in _OPTIONS:
        _add_to_command_line(group, option)
        _add_to_configuration(parser, option)
    _add_options_without_keys(group)
    _add_keys_without_options(parser)


def _add_to_command_line(group: pytest.OptionGroup, option: _Option) -> None:
    """Declare a setting's command-line option, such as `--claims-alpha`."""
    flag = _flag_for(option.name)
    if option.is_repeatable:
        group.addoption(flag, action="append", metavar=option.metavar, help=option.help)
    elif option.is_switch:  # It gives the text "true", as an ini file would.
        group.addoption(flag, action="store_const", const="true", help=option.help)
    else:
        group.addoption(flag, metavar=option.metavar, help=option.help)


def _add_to_configuration(parser: pytest.Parser, option: _Option) -> None:
    """Declare a setting's configuration key, such as `claims_alpha`."""
    key = f"claims_{option.name}"
    if option.is_repeatable:
        parser.addini(key, option.help, type="linelist", default=None)
    else:
        compat.add_configuration_key(parser, key, option.help)


def _add_options_without_keys(group: pytest.OptionGroup) -> None:
    """Declare the options for looking into one failure, which no configuration should hold."""
    group.addoption(
        "--claims-replay",
        metavar="SEED",
        help="Run only this seed, or the example at this place in its list, in pytest's own "
        "process, and print its values. No verdict is given. Add --pdb to debug an experiment.",
    )
    group.addoption(
        "--claims-hash-seed",
        metavar="N",
        help="Restart pytest with PYTHONHASHSEED=N, so that sets have the same order as in an "
        "earlier run. The commands that a parallel run prints include it.",
    )


def _add_keys_without_options(parser: pytest.Parser) -> None:
    """Declare the configuration keys that describe a project, and seldom change between runs."""
    compat.add_configuration_key(
        parser,
        "claims_verify",
        "Whether each check runs a seed again in a fresh process, to show that seeds do not affect "
        "each other. If that extra run fails, 'strict' makes the claim an error, and 'true' marks "
        "it as unverified. 'false' skips the extra run. Default: strict.",
    )
    parser.addini(
        "claims_data",
        "Files and folders that experiments may write and share, such as a downloaded data set. "
        "Their content must not depend on the seed, or on which experiment wrote it.",
        type="args",
    )
    compat.add_configuration_key(
        parser,
        "claims_fork",
        "Whether experiments may run in forks of pytest's process. 'false' starts a new Python "
        "for each, for libraries that do not survive a fork. Default: true.",
    )
    compat.add_configuration_key(parser, "claims_title", "The heading of the reports.")
    compat.add_configuration_key(
        parser, "claims_threads", "The number of threads that an experiment may use. Default: 1."
    )


def _flag_for(setting_name: str) -> str:
    """Return "--claims-min-seeds" for "min_seeds"."""
    return "--claims-" + setting_name.replace("_", "-")


def read_settings(config: pytest.Config, parsed_options: object) -> Settings:
    """Make the run's settings from the command line and the configuration.

    `parsed_options` is `config.option`, or `config.known_args_namespace` before pytest has filled
    that in. A bad value raises UsageError.

    A replay gets no Dask cluster, reports or history. Any other run has reports, by default in the
    folder "claims-report".
    """
    command_line = vars(parsed_options)
    try:
        values = _read_setting_values(config, command_line)
        replay = REPLAY_SEED_TYPE.read("--claims-replay", command_line.get("claims_replay"))
        hash_seed = HASH_SEED_TYPE.read("--claims-hash-seed", command_line.get("claims_hash_seed"))
    except ClaimError as error:
        raise pytest.UsageError(str(error)) from None

    if replay is not None:  # a replay runs in this process, and has no verdicts to write down
        values.update(dask=None, report=None, history=None)
    elif values["report"] is None:
        values["report"] = str(config.rootpath / "claims-report")
    uses_debugger = bool(command_line.get("usepdb") or command_line.get("trace"))
    xdist_workers = command_line.get("tx")  # xdist turns `-n 4` into a list of four workers
    return new_settings(
        config.rootpath,
        has_workers=bool(xdist_workers),
        replay=replay,
        hash_seed=hash_seed,
        in_process=replay is not None or uses_debugger,  # a debugger can't reach a child
        **values,
    )


def _read_setting_values(
    config: pytest.Config, command_line: Mapping[str, object]
) -> dict[str, Any]:
    """Return the value that the user has given to each setting, or None, by its name.

    The `command_line` overrules the configuration. But for `_SETTINGS_OF_A_CHECK` both values are
    returned: `claims_alpha = 0.05` with `--claims-alpha=0.01` gives {"alpha": 0.05, "forced_alpha":
    0.01, ...}. A bad value raises ClaimError.
    """
    values = {}
    for name in SETTING_TYPES:
        from_command_line = _read_from_command_line(config, command_line, name)
        from_configuration = _read_from_configuration(config, name)
        if from_command_line is None:
            values[name] = from_configuration
        elif name in _SETTINGS_OF_A_CHECK:  # A verb's keyword ranks between the two.
            values[name] = from_configuration
            values[f"forced_{name}"] = from_command_line
        else:
            values[name] = from_command_line
    return values


def _read_from_command_line(
    config: pytest.Config, command_line: Mapping[str, object], setting_name: str
) -> object:
    """Return a setting's value on the command line, or None if it is not given there.

    A relative path is taken to start in the folder where pytest was started.
    """
    raw_value = command_line.get(f"claims_{setting_name}")
    setting_type = SETTING_TYPES[setting_name]
    return setting_type.read(_flag_for(setting_name), raw_value, base=config.invocation_params.dir)


def _read_from_configuration(config: pytest.Config, setting_name: str) -> object:
    """Return a setting's value in pytest's configuration, or None if it is not given there.

    A relative path is taken to start in pytest's root directory.
    """
    key = f"claims_{setting_name}"
    setting_type = SETTING_TYPES[setting_name]
    try:
        raw_value = compat.read_configuration_key(config, key)
    except pytest.UsageError as error:  # pytest itself has refused the value's type
        raise ClaimError(f"{key} takes {setting_type.description} ({error})") from None
    return setting_type.read(key, raw_value, base=config.rootpath)


def restart_for_hash_seed(config: pytest.Config) -> None:
    """Replace this process by a new pytest, if `--claims-hash-seed` asks for another hash seed.

    Python reads PYTHONHASHSEED only as it starts. After a restart, this function does not return.
    """
    option_value = config.known_args_namespace.claims_hash_seed
    if option_value is None:
        return
    hash_seed = str(option_value)
    is_valid = hash_seed.isdigit() and HASH_SEED_TYPE.accepts(int(hash_seed))
    if not is_valid:  # `read_settings` reports this later.
        return
    if os.environ.get("PYTHONHASHSEED") == hash_seed:  # as it is after the restart
        return
    arguments = [str(argument) for argument in config.invocation_params.args]
    command = [sys.executable, "-m", "pytest", *arguments]
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    if sys.platform == "win32":  # there, execve starts a process and does not wait for it
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
