"""Sharing a GPU's memory between the processes of a run."""

import gc
import sys

OUT_OF_MEMORY_ADVICE = (
    "The GPU's memory ran out. If another experiment or worker was holding some of it, run with "
    "--claims-one-at-a-time, or set claims_one_at_a_time = true."
)

# In the errors of torch and JAX, these tell the GPU's memory from the machine's.
_WORDS_FOR_A_GPU = ("cuda", "gpu", "outofmemory", "resource_exhausted", "mps")


def release_memory() -> None:
    """Give back the GPU memory that torch keeps in reserve, since another process may need it."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        gc.collect()  # A model is often part of a reference cycle.
        torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    """Guess from an error's wording whether a GPU ran out of memory.

    A wrong guess does little harm, since it only decides whether the error gets a note of advice.
    """
    text = f"{type(error).__name__} {error}".lower()
    return "out of memory" in text and any(word in text for word in _WORDS_FOR_A_GPU)
