"""The questions that portable scripts ask about GPUs. The answer is always that there are none."""


def is_available() -> bool:
    """Return False: specnn runs only on the CPU."""
    return False


def device_count() -> int:
    """Return 0."""
    return 0


def manual_seed_all(seed: int) -> None:
    """Seed the generator of every GPU, of which there are none."""


def empty_cache() -> None:
    """Release the cached memory of every GPU, of which there are none."""
