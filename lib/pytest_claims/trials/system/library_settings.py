"""The process-wide settings of numpy, scikit-learn and torch that can change a trial's result.

This module lists them, each with a way to read and to set it. `process_settings` uses the lists.
No library is imported here: each function is given a module that the project has loaded.

TF32 is a faster and less precise kind of float32 arithmetic. torch has two interfaces to it: older
flags such as `allow_tf32`, and the newer `fp32_precision` attributes. They affect each other.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple

# Attributes of `torch.backends`, each with its default. None stands for a default that depends on
# the release.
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
# The attributes of torch's newer interface to TF32, likewise. Setting one overwrites those that
# follow it, so they are put back in this order.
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


class ProcessSetting(NamedTuple):
    """One setting of a library, with the functions that read and set it.

    Its values are plain ones, so that a process can unpickle them without importing the library.
    """

    name: str  # as messages show it
    getter: Callable[[], Any]
    setter: Callable[[Any], object]
    default: object = None  # None if the default is not known

    def get(self) -> Any:
        """Return the current value, or None if it can't be read.

        An older release may lack the setting, which raises `AttributeError`. And torch raises
        `RuntimeError` for an older TF32 flag once the newer interface has been used too.
        """
        try:
            return self.getter()
        except (AttributeError, RuntimeError):
            return None

    def put(self, value: object) -> None:
        """Give the setting a value that `get` has returned, unless it has that value already.

        None means that `get` could not read the setting, which is then left as it is. Use `get` and
        `put` rather than `getter` and `setter`, which are the library's own and may raise.
        """
        if value is not None and self.get() != value:
            with suppress(RuntimeError):  # `torch.backends.disable_global_flags()` forbids it.
                self.setter(value)


def _numpy_settings(numpy: Any) -> Iterator[ProcessSetting]:
    """Yield numpy's one setting: what it does on a floating-point error."""
    yield ProcessSetting(
        "numpy's error handling",
        getter=numpy.geterr,
        setter=lambda handling: numpy.seterr(**handling),
        default={"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"},
    )


def _sklearn_settings(sklearn: Any) -> Iterator[ProcessSetting]:
    """Yield scikit-learn's whole configuration as one setting."""
    yield ProcessSetting(
        "scikit-learn's configuration",
        getter=sklearn.get_config,
        setter=lambda configuration: sklearn.set_config(**configuration),
    )


def _torch_settings(torch: Any) -> Iterator[ProcessSetting]:
    """Yield torch's settings, in the order in which they have to be put back."""
    yield _torch_dtype(torch)
    yield _torch_device(torch)
    yield _torch_determinism(torch)
    yield ProcessSetting(
        "torch's grad mode", torch.is_grad_enabled, torch.set_grad_enabled, default=True
    )
    yield from _torch_precisions_and_flags(torch)
    yield from _torch_attention_kernels(torch)


def _torch_precisions_and_flags(torch: Any) -> Iterator[ProcessSetting]:
    """Yield the settings of `torch.backends`, in the order in which they have to be put back.

    The newer TF32 attributes are yielded twice on purpose, before and after the older flags.
    Setting an older flag has a lasting side effect: the newer attributes stop inheriting from each
    other. So the first round tries to make that unnecessary, and the second round repairs what an
    older flag has overwritten.
    """
    # 1. The newer attributes. Putting them back usually gives the older flags their values too.
    yield from _torch_backend_attributes(torch, _TORCH_PRECISIONS)
    # 2. The older TF32 flags, which are the matmul precision and `cudnn.allow_tf32`, and the flags
    #    unrelated to TF32. `ProcessSetting.put` skips each one that already has its value.
    yield ProcessSetting(
        "torch's matmul precision",
        torch.get_float32_matmul_precision,
        torch.set_float32_matmul_precision,
        default="highest",
    )
    yield from _torch_backend_attributes(torch, _TORCH_FLAGS)
    # 3. The newer attributes again, in case step 2 has changed them.
    yield from _torch_backend_attributes(torch, _TORCH_PRECISIONS)


def _torch_dtype(torch: Any) -> ProcessSetting:
    """Return the setting for the default dtype, whose value is a name such as "float32"."""
    return ProcessSetting(
        "torch's default dtype",
        getter=lambda: str(torch.get_default_dtype()).removeprefix("torch."),
        setter=lambda name: torch.set_default_dtype(getattr(torch, name)),
        default="float32",
    )


def _torch_device(torch: Any) -> ProcessSetting:
    """Return the setting for the default device, whose value is a name such as "cuda:0"."""
    return ProcessSetting(
        "torch's default device",
        getter=lambda: str(torch.empty(0).device),  # A new tensor is put on the default device.
        # None removes the default device, which is how torch starts out. Tensors then use the CPU.
        setter=lambda name: torch.set_default_device(None if name == "cpu" else name),
        default="cpu",
    )


def _torch_determinism(torch: Any) -> ProcessSetting:
    """Return the setting for deterministic algorithms, whose value is `(is_on, only_warns)`."""

    def get_determinism() -> tuple[bool, bool]:
        is_on = torch.are_deterministic_algorithms_enabled()
        only_warns = is_on and torch.is_deterministic_algorithms_warn_only_enabled()
        return is_on, only_warns

    def set_determinism(value: tuple[bool, bool]) -> None:
        is_on, only_warns = value
        torch.use_deterministic_algorithms(is_on, warn_only=only_warns)

    return ProcessSetting(
        "torch's determinism", get_determinism, set_determinism, default=(False, False)
    )


def _torch_backend_attributes(
    torch: Any, defaults: Mapping[str, object]
) -> Iterator[ProcessSetting]:
    """Yield a setting for each of these attributes of `torch.backends` that this release has.

    `defaults` gives each attribute's default under its dotted path, such as "cudnn.enabled".
    """
    for path, default in defaults.items():
        if not _has_backend_attribute(torch, path):
            continue
        holder, name = _holder_and_name(torch, path)
        yield ProcessSetting(
            f"torch.backends.{path}",
            getter=partial(getattr, holder, name),
            setter=partial(setattr, holder, name),
            default=default,
        )


def _has_backend_attribute(torch: Any, path: str) -> bool:
    """Say whether this release has an attribute such as "cudnn.enabled" in `torch.backends`."""
    try:
        holder, name = _holder_and_name(torch, path)
        getattr(holder, name)
    except (AttributeError, AssertionError):  # An older release raises either if it lacks it.
        return False
    except RuntimeError:  # It exists, but can't be read while the newer TF32 interface is used.
        pass
    return True


def _holder_and_name(torch: Any, path: str) -> tuple[Any, str]:
    """Turn a path such as "cudnn.enabled" into `(torch.backends.cudnn, "enabled")`."""
    *holder_names, name = path.split(".")
    return reduce(getattr, holder_names, torch.backends), name


def _torch_attention_kernels(torch: Any) -> Iterator[ProcessSetting]:
    """Yield the switch of each kernel for scaled dot-product attention that this release has."""
    for kernel in ("flash", "mem_efficient", "math", "cudnn"):
        with suppress(AttributeError):
            getter = getattr(torch.backends.cuda, f"{kernel}_sdp_enabled")
            setter = getattr(torch.backends.cuda, f"enable_{kernel}_sdp")
            yield ProcessSetting(f"torch's {kernel} attention", getter, setter)


# For each library's name, the function that takes its module and yields its settings.
LIBRARIES: dict[str, Callable[[Any], Iterator[ProcessSetting]]] = {
    "numpy": _numpy_settings,
    "sklearn": _sklearn_settings,
    "torch": _torch_settings,
}
