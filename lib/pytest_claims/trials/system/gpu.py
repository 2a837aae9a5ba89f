"""A GPU's memory, which all the processes of a run have to share."""

import gc
import sys

OUT_OF_MEMORY = (
    "The GPU's memory ran out. If another experiment or worker was holding some of it, run with "
    "--claims-one-at-a-time, or set claims_one_at_a_time = true."
)


def release_memory() -> None:
    """torch keeps the memory that a trial has used, and another process may need as much."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        gc.collect()  # a model is often part of a reference cycle
        torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    """By the words of torch and of JAX. It only adds advice."""
    text = f"{type(error).__name__} {error}".lower()
    return "out of memory" in text and any(
        word in text for word in ("cuda", "gpu", "outofmemory", "resource_exhausted", "mps")
    )
