"""Reading and restoring what a whole process shares: libraries' settings, and the environment.

Both can change a trial's result. So each trial puts them back when it ends, a new interpreter is
given those of the claim's process, and a key includes those that the set-up has changed. The list
in `library_settings` will never be complete: the repeat finds what it misses.
"""

import os
import sys
from collections.abc import Mapping
from functools import cache
from types import ModuleType

from pytest_claims.trials.system.library_settings import LIBRARIES, ProcessSetting

# Libraries read these as they load, which may be in the middle of a trial.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# The prefixes of the variables that pytest sets for each test, or that libraries set as they load.
INCIDENTAL_VARIABLES = ("PYTEST_", "COV_CORE_", "COVERAGE_", "KMP_", "TORCHINDUCTOR_")

# The environment variables that modules have set as a trial imported them, each with its text.
# `trials.watching` fills this in. Such a module may need its variable from then on, so the variable
# is not put back after the trial.
set_by_imports: dict[str, str] = {}


# Libraries' settings


def library_values() -> dict[str, object]:
    """Read the process-wide settings of numpy, scikit-learn and torch, as far as they are loaded.

    The result has entries such as {"torch's default dtype": "float32"}.
    """
    return {setting.name: setting.get() for setting in _settings_of_loaded_libraries()}


def set_library_values(values: Mapping[str, object]) -> None:
    """Set the loaded libraries' settings to `values`, which `library_values` has returned.

    `library_values` may have run in another process. A setting that `values` lacks is left alone.
    """
    for setting in _settings_of_loaded_libraries():
        setting.put(values.get(setting.name))


def not_at_default() -> dict[str, str]:
    """Return the settings that are known to differ from their defaults, each value as text."""
    changed = {}
    for setting in _settings_of_loaded_libraries():
        if setting.default is None:  # Its default is not known.
            continue
        value = setting.get()  # This is None if the setting can't be read.
        if value not in (None, setting.default):
            changed[setting.name] = str(value)
    return changed


def _settings_of_loaded_libraries() -> list[ProcessSetting]:
    settings = []
    for name in LIBRARIES:
        library = sys.modules.get(name)
        if library:
            settings += _settings_of(library)
    return settings


@cache
def _settings_of(library: ModuleType) -> list[ProcessSetting]:
    """Return the settings of one loaded library, each with its getter and setter."""
    list_settings = LIBRARIES[library.__name__]
    return list(list_settings(library))


# Environment variables


def is_set_by_import(name: str) -> bool:
    """Say whether an environment variable's present value was set by an import during a trial.

    That is False if other code has changed or removed the variable since that import.
    """
    return name in set_by_imports and os.environ.get(name) == set_by_imports[name]


def variables() -> dict[str, str]:
    """Return a copy of the environment, without the variables that tools set by themselves.

    Those are the `INCIDENTAL_VARIABLES`, such as PYTEST_CURRENT_TEST.
    """
    return {
        name: text for name, text in os.environ.items() if not name.startswith(INCIDENTAL_VARIABLES)
    }


def changed_variables(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    """Return the environment variables that differ from `old` to `new`, for `set_variables`.

    From {"A": "1", "B": "2"} to {"A": "3"}, the changes are {"A": "3", "B": None}. None means that
    the variable was removed.
    """
    names = sorted(old.keys() | new.keys())
    return {name: new.get(name) for name in names if old.get(name) != new.get(name)}


def set_variables(changed: Mapping[str, str | None]) -> None:
    """Set these environment variables, and remove those whose text is None."""
    for name, text in changed.items():
        if text is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = text
