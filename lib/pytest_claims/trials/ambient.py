"""Process-wide settings that change results. Keys hold them, and each trial puts them back."""

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# Read by libraries as they load, which may be in the middle of a trial.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Set by pytest for each test, or by libraries as they load.
INCIDENTAL_VARIABLES = ("PYTEST_", "COV_CORE_", "COVERAGE_", "KMP_", "TORCHINDUCTOR_")


class Setting(NamedTuple):
    name: str
    get: Callable[[], Any]
    put: Callable[[Any], object]
    usual: object

    def put_back(self, value: object) -> None:
        if self.get() != value:
            self.put(value)


NUMPY = Setting(
    "numpy's error handling",
    np.geterr,
    lambda how: np.seterr(**how),
    {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"},
)


def torch_settings(torch: Any) -> list[Setting]:
    def determinism() -> tuple[bool, bool]:
        enabled = torch.are_deterministic_algorithms_enabled()
        return enabled, enabled and torch.is_deterministic_algorithms_warn_only_enabled()

    def set_determinism(how: tuple[bool, bool]) -> None:
        torch.use_deterministic_algorithms(how[0], warn_only=how[1])

    def set_device(name: str) -> None:
        torch.set_default_device(None if name == "cpu" else name)

    dtype = torch.get_default_dtype, torch.set_default_dtype
    return [
        Setting("torch's default dtype", *dtype, torch.float32),
        Setting("torch's default device", lambda: str(torch.empty(0).device), set_device, "cpu"),
        Setting("torch's determinism", determinism, set_determinism, (False, False)),
        Setting("torch's grad mode", torch.is_grad_enabled, torch.set_grad_enabled, True),
    ]


def settings() -> list[Setting]:
    torch = sys.modules.get("torch")
    return [NUMPY, *(torch_settings(torch) if torch else [])]


def variables() -> dict[str, str]:
    return {n: text for n, text in os.environ.items() if not n.startswith(INCIDENTAL_VARIABLES)}
