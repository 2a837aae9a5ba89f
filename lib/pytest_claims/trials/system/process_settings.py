"""Process-wide settings that change results.

Each trial puts them back when it ends, so that all seeds start alike, and a new interpreter is
given them. The list will never be complete: the repeat finds what it misses.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial, reduce
from typing import Any, NamedTuple

# Read by libraries as they load, which may be in the middle of a trial.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Set by pytest for each test, or by libraries as they load.
INCIDENTAL_VARIABLES = ("PYTEST_", "COV_CORE_", "COVERAGE_", "KMP_", "TORCHINDUCTOR_")

# Below `torch.backends`, each with its default. None stands for a default that depends on the
# release.
_TORCH_FLAGS = {
    "cudnn.enabled": True,
    "cudnn.benchmark": False,
    "cudnn.deterministic": False,
    "cudnn.allow_tf32": True,
    "cuda.matmul.allow_fp16_reduced_precision_reduction": True,
    "cuda.matmul.allow_bf16_reduced_precision_reduction": True,
    "cuda.matmul.allow_fp16_accumulation": False,
    "mkldnn.enabled": True,
    "mkldnn.deterministic": False,
    "opt_einsum.enabled": None,
    "opt_einsum.strategy": None,
    "quantized.engine": None,
}
# Setting one overwrites those that follow it, so they are put back in this order.
_TORCH_PRECISIONS = {
    "fp32_precision": "none",
    "cudnn.fp32_precision": None,
    "mkldnn.fp32_precision": None,
    "cuda.matmul.fp32_precision": None,
    "cudnn.conv.fp32_precision": None,
    "cudnn.rnn.fp32_precision": None,
    "mkldnn.matmul.fp32_precision": None,
    "mkldnn.conv.fp32_precision": None,
    "mkldnn.rnn.fp32_precision": None,
}

# A module that a trial imports may set a variable that it needs from then on, so that one is not
# put back. These are the texts that imports have given, by name.
set_by_imports: dict[str, str] = {}


class ProcessSetting(NamedTuple):
    """One setting of a library. A key includes it when it is not at its known default.

    Its values are plain ones, so that a process can unpickle them without importing the library.
    """

    name: str
    getter: Callable[[], Any]
    setter: Callable[[Any], object]
    default: object = None

    def get(self) -> Any:
        """None if this release lacks it, or if torch refuses because both TF32 APIs were used."""
        try:
            return self.getter()
        except (AttributeError, RuntimeError):
            return None

    def put(self, value: object) -> None:
        if value is not None and self.get() != value:
            with suppress(RuntimeError):  # `torch.backends.disable_global_flags()` forbids it
                self.setter(value)


def _numpy(numpy: Any) -> Iterator[ProcessSetting]:
    default = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}
    yield ProcessSetting("numpy's error handling", numpy.geterr, _spread(numpy.seterr), default)


def _sklearn(sklearn: Any) -> Iterator[ProcessSetting]:
    name = "scikit-learn's configuration"
    yield ProcessSetting(name, sklearn.get_config, _spread(sklearn.set_config))


def _spread(setter: Callable[..., object]) -> Callable[[dict[str, Any]], object]:
    return lambda keywords: setter(**keywords)


def _torch(torch: Any) -> Iterator[ProcessSetting]:
    def determinism() -> tuple[bool, bool]:
        enabled = torch.are_deterministic_algorithms_enabled()
        return enabled, enabled and torch.is_deterministic_algorithms_warn_only_enabled()

    def set_determinism(how: tuple[bool, bool]) -> None:
        torch.use_deterministic_algorithms(how[0], warn_only=how[1])

    def device() -> str:
        return str(torch.empty(0).device)

    def set_device(name: str) -> None:
        torch.set_default_device(None if name == "cpu" else name)

    def dtype() -> str:
        return str(torch.get_default_dtype()).removeprefix("torch.")

    def set_dtype(name: str) -> None:
        torch.set_default_dtype(getattr(torch, name))

    def flags(defaults: Mapping[str, object]) -> Iterator[ProcessSetting]:
        for path, default in defaults.items():
            *holders, name = path.split(".")
            with suppress(AttributeError, AssertionError):  # an older release lacks it
                holder = reduce(getattr, holders, torch.backends)
                with suppress(RuntimeError):  # it has it, but the newer TF32 API is in use
                    getattr(holder, name)
                access = partial(getattr, holder, name), partial(setattr, holder, name)
                yield ProcessSetting(f"torch.backends.{path}", *access, default)

    precision = torch.get_float32_matmul_precision, torch.set_float32_matmul_precision
    yield ProcessSetting("torch's default dtype", dtype, set_dtype, "float32")
    yield ProcessSetting("torch's default device", device, set_device, "cpu")
    yield ProcessSetting("torch's determinism", determinism, set_determinism, (False, False))
    yield ProcessSetting("torch's grad mode", torch.is_grad_enabled, torch.set_grad_enabled, True)
    # Setting one of torch's older TF32 flags stops the newer ones from inheriting. So the newer go
    # first, which mostly leaves the older nothing to do, and again last, in case it did not.
    yield from flags(_TORCH_PRECISIONS)
    yield ProcessSetting("torch's matmul precision", *precision, "highest")
    yield from flags(_TORCH_FLAGS)
    yield from flags(_TORCH_PRECISIONS)
    for kernel in ("flash", "mem_efficient", "math", "cudnn"):
        with suppress(AttributeError):
            getter = getattr(torch.backends.cuda, f"{kernel}_sdp_enabled")
            setter = getattr(torch.backends.cuda, f"enable_{kernel}_sdp")
            yield ProcessSetting(f"torch's {kernel} attention", getter, setter)


LIBRARIES = {"numpy": _numpy, "sklearn": _sklearn, "torch": _torch}


@cache
def _settings_of(library: Any) -> list[ProcessSetting]:
    return list(LIBRARIES[library.__name__](library))


def _loaded() -> list[ProcessSetting]:
    libraries = filter(None, map(sys.modules.get, LIBRARIES))
    return [setting for library in libraries for setting in _settings_of(library)]


def current() -> dict[str, object]:
    """The settings of the libraries that are loaded, by name."""
    return {setting.name: setting.get() for setting in _loaded()}


def apply(values: Mapping[str, object]) -> None:
    """Go back to what `current` gave, in this process or in another."""
    for setting in _loaded():
        setting.put(values.get(setting.name))


def not_at_default() -> dict[str, str]:
    known = (setting for setting in _loaded() if setting.default is not None)
    return {s.name: str(value) for s in known if (value := s.get()) not in (None, s.default)}


def is_set_by_import(name: str) -> bool:
    return name in set_by_imports and os.environ.get(name) == set_by_imports[name]


def variables() -> dict[str, str]:
    """The part of the environment that an experiment may depend on."""
    found = os.environ.items()
    return {name: text for name, text in found if not name.startswith(INCIDENTAL_VARIABLES)}


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    """What turns one environment into another. None stands for a variable that is removed."""
    return {n: new.get(n) for n in sorted(old.keys() | new.keys()) if old.get(n) != new.get(n)}


def set_variables(changed: Mapping[str, str | None]) -> None:
    for name, text in changed.items():
        if text is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = text
