"""The questions that portable scripts ask about GPUs. The answer is always that there are none."""

from typing import Any, NoReturn


def is_available(*args: Any, **kwargs: Any) -> bool:
    """Return False: specnn runs only on the CPU."""
    return False


def device_count() -> int:
    """Return 0."""
    return 0


def manual_seed_all(seed: int) -> None:
    """Seed the generator of every GPU, of which there are none."""


def empty_cache() -> None:
    """Release the cached memory of every GPU, of which there are none."""


def memory_allocated(device: Any = None) -> int:
    """Return 0: nothing is ever on a GPU."""
    return 0


def get_rng_state_all() -> list[Any]:
    """Return the state of every GPU's generator, of which there are none."""
    return []


def version() -> None:
    """Return None: there is no cuDNN."""


def needs_gpu(*args: Any, **kwargs: Any) -> NoReturn:
    """Raise AssertionError, as torch does where it was built without CUDA."""
    raise AssertionError("cuda: specnn runs only on the CPU; check cuda.is_available() first")


class Stream:
    """A GPU's stream, event or graph. It can be named in annotations, but not made."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise RuntimeError("cuda: specnn runs only on the CPU; check cuda.is_available() first")


class OutOfMemoryError(RuntimeError):
    """What torch raises when a GPU is full. It is never raised here."""
