"""Switches that trade exactness or repeatability for speed in torch.

They are remembered and change nothing: results are always repeatable, and products are in full precision.
"""

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._tensor.generator import get_rng_state, set_rng_state

# The starting values of the flags under `backends`, which are plain attributes there.
enabled = allow_tf32 = True
benchmark = deterministic = False
fp32_precision = "none"
matmul = SimpleNamespace(
    allow_tf32=False,
    fp32_precision="none",
    allow_fp16_reduced_precision_reduction=True,
    allow_bf16_reduced_precision_reduction=True,
)

_chosen = SimpleNamespace(deterministic=False, warn_only=False, precision="highest", interop_threads=1)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Remember the choice. Results are repeatable either way."""
    _chosen.deterministic, _chosen.warn_only = mode, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    """Return what `use_deterministic_algorithms` was last told."""
    return _chosen.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """Return the `warn_only` that `use_deterministic_algorithms` was last told."""
    return _chosen.warn_only


def get_deterministic_debug_mode() -> int:
    """Return 0 if deterministic algorithms were not asked for, 1 if with `warn_only`, and else 2."""
    return (1 if _chosen.warn_only else 2) if _chosen.deterministic else 0


def set_float32_matmul_precision(precision: str) -> None:
    """Remember the choice. Products of float32 are always at the highest precision."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"precision must be 'highest', 'high' or 'medium', got {precision!r}")
    _chosen.precision = precision


def get_float32_matmul_precision() -> str:
    """Return what `set_float32_matmul_precision` was last told."""
    return _chosen.precision


def set_num_interop_threads(num: int) -> None:
    """Remember the number. Operations run on the thread that calls them."""
    _chosen.interop_threads = num


def get_num_interop_threads() -> int:
    """Return what `set_num_interop_threads` was last told."""
    return _chosen.interop_threads


def set_flush_denormal(mode: bool) -> bool:
    """Return False, which says that denormal numbers cannot be switched off."""
    return False


def get_cpu_capability() -> str:
    """Return torch's name for the vector instructions that kernels are compiled for."""
    return {64: "AVX512", 32: "AVX2"}.get(VECTOR_BYTES, "DEFAULT")


def enable_gpu_kernel(enabled: bool) -> None:
    """Choose among a GPU's attention kernels, of which there are none."""


@contextlib.contextmanager
def flags(*args: Any, **kwargs: Any) -> Iterator[None]:
    """Run a block as it is: these flags concern only a GPU."""
    yield


@contextlib.contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, device_type: str | None = None) -> Iterator[None]:
    """Put the default generator back where it was when the block ends."""
    before = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(before)
