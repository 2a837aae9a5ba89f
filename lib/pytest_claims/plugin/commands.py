"""The shell commands that run one claim again, which failures print for the user to paste.

One command runs the whole claim on the same seeds, and is shown as "Repeat it with". The other
runs a single seed in pytest's own process, and is shown as "Replay it with". Both are to be run
in the folder where pytest was started.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_claims.plugin.items import name_in_file
from pytest_claims.settings import Settings


class ClaimCommands:
    """Builds the two shell commands of one claim: `rerun` for all of it, `replay` for one seed."""

    def __init__(self, item: pytest.Item, settings: Settings) -> None:
        self._config = item.config
        self._settings = settings
        # Both commands start with this text, such as "pytest test_model.py::test_it -c ci.ini".
        # It is built once here, because `replay` is called for every seed.
        self.start_of_command = _quote(
            ["pytest", *_arguments_that_select(item), *_configuration_options(item.config)]
        )

    def replay(self, seed: int) -> str:
        """Return the command that runs one seed of the claim and prints its values."""
        return self._with_hash_seed(f"{self.start_of_command} --claims-replay={seed}")

    def rerun(self) -> str:
        """Return the command that runs the whole claim again, alone, on this run's seeds.

        Failures print this command after "Repeat it with". If this run is itself a replay of one
        seed, return the command of that replay.
        """
        if self._settings.replay is not None:
            return self.replay(self._settings.replay)
        options = [*self._options_that_affect_verdicts(), self._report_option()]
        return self._with_hash_seed(f"{self.start_of_command} {_quote(options)}")

    def _options_that_affect_verdicts(self) -> list[str]:
        """Return the options for this run's seed block, alpha, limits on seeds and source text.

        Apart from the seed block, only what the command line has set is included, which `Settings`
        calls "forced". The new run reads the configuration file for itself.
        """
        settings = self._settings
        options = [f"--claims-seed={settings.block}"]
        if settings.forced_alpha:
            options.append(f"--claims-alpha={settings.forced_alpha}")
        if settings.forced_min_seeds:
            options.append(f"--claims-min-seeds={settings.forced_min_seeds}")
        if settings.forced_max_seeds:
            options.append(f"--claims-max-seeds={settings.forced_max_seeds}")
        for file in self._config.option.claims_source or ():
            options.append(f"--claims-source={file}")
        return options

    def _report_option(self) -> str:
        """Return the option that sends the reports of a rerun to the subfolder "repeat".

        They would otherwise replace the report from which the user has copied the command. With the
        default report folder, the option is "--claims-report=claims-report/repeat".
        """
        report_folder = self._settings.report or ""  # None only in a replay, which never gets here
        folder = Path(report_folder, "repeat")
        return f"--claims-report={_path_for_command(folder, self._config)}"

    def _with_hash_seed(self, command: str) -> str:
        """Add the run's hash seed to a command, if it has one, so that sets keep their order."""
        if self._settings.hash_seed is None:
            return command
        return f"{command} --claims-hash-seed={self._settings.hash_seed}"


def _arguments_that_select(item: pytest.Item) -> list[str]:
    """Return the arguments that make pytest run this test alone."""
    module_name = _module_name_for_pyargs(item)
    if module_name:
        return ["--pyargs", f"{module_name}::{name_in_file(item)}"]
    path = _path_for_command(item.path, item.config)
    if path.startswith(("-", "@")):  # pytest would take it for an option or a file of options
        path = f"./{path}"
    return [f"{path}::{name_in_file(item)}"]


def _module_name_for_pyargs(item: pytest.Item) -> str | None:
    """Return the name of the test's module, if the user selected its package with `--pyargs`.

    After `pytest --pyargs lab`, this gives a name such as "lab.test_model", so that the command can
    use `--pyargs` too. Any other test gives None, and is selected by its path.
    """
    module = getattr(item, "module", None)
    if not item.config.option.pyargs or module is None:
        return None
    module_name: str = module.__name__
    selected_packages = {_top_package(argument) for argument in item.config.args}
    return module_name if _top_package(module_name) in selected_packages else None


def _top_package(name: str) -> str:
    """Return "package" for a name such as "package.module" or "package::test_it"."""
    module_name = name.partition("::")[0]
    return module_name.partition(".")[0]


def _configuration_options(config: pytest.Config) -> list[str]:
    """Return those of pytest's own options that decide how this run is configured."""
    options = []
    if config.option.inifilename:
        options += ["-c", config.option.inifilename]
    for override in config.option.override_ini or ():
        options += ["-o", override]
    if config.option.importmode != "prepend":  # pytest's default
        options.append(f"--import-mode={config.option.importmode}")
    return options


def _path_for_command(path: Path, config: pytest.Config) -> str:
    """Make a path in the project relative to where pytest was started. Leave others absolute."""
    if path.is_relative_to(config.rootpath):
        return os.path.relpath(path, config.invocation_params.dir)
    return str(path)


def _quote(arguments: list[str]) -> str:
    """Join arguments into a line for this platform's shell."""
    if sys.platform == "win32":
        return subprocess.list2cmdline(arguments)
    return shlex.join(arguments)
