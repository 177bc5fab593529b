"""What the processor and the host offer: vector registers, and cores that this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from llvmlite import binding
from numba.core.registry import cpu_target

_WIDE_ADD = """
define void @add(ptr %p) {
  %v = load <16 x float>, ptr %p
  %sum = fadd <16 x float> %v, %v
  store <16 x float> %sum, ptr %p
  ret void
}"""

# Set by an export for a wider processor than this one: kernels are shaped for that, and compiled for this.
PLAN_FOR_VARIABLE = "_SPECNN_PLAN_FOR"
PLANNED_FOR = os.environ.get(PLAN_FOR_VARIABLE, "")


def _vector_bytes() -> int:
    # Asking the code generator also honours NUMBA_CPU_NAME, which implies features without listing them.
    machine = cpu_target.target_context.codegen()._tm
    if PLANNED_FOR:
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(PLANNED_FOR)
    assembly = machine.emit_assembly(binding.parse_assembly(_WIDE_ADD))
    return 64 if "zmm" in assembly else 32 if "ymm" in assembly else 16


# The one that kernels are compiled for, which NUMBA_CPU_NAME may set.
PROCESSOR: str = PLANNED_FOR or cpu_target.target_context.codegen().magic_tuple()[1]
IS_X86: bool = binding.get_process_triple().startswith("x86")
VECTOR_BYTES = _vector_bytes()
VECTOR_REGISTERS = 16 if IS_X86 and VECTOR_BYTES < 64 else 32
CHECK_BOUNDS = os.environ.get("SPECNN_CHECK_BOUNDS", "0") not in ("", "0")


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def usable_cores(root: Path = Path("/")) -> int:
    """Count the cores that the affinity mask and the CPU quotas leave to this process."""
    return max(1, math.floor(min([len(allowed_cores()), *_quotas(root)])))


def _quotas(root: Path) -> Iterator[float]:
    """The limits, in cores, of this process's control group and of the groups above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        if not controllers:
            mount, files = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(name.lstrip("/"))
        # A container may have its own group mounted at the top, where the last of these finds it.
        for folder in (root / mount / path for path in (group, *group.parents)):
            # No limit reads "max" in cgroup v2 and -1 in v1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for file in files for word in (folder / file).read_text().split())
                if quota > 0:
                    yield quota / period
