"""The instruction set that a library is built for, and how the library asks a processor for it."""

from typing import NamedTuple

from llvmlite import binding
from numba.core.registry import cpu_target

from specnn_runtime._native.cpu import IS_X86


class Feature(NamedTuple):
    """An extension by LLVM's name, and its bit in what `cpuid` answers. Registers count from EAX to EDX."""

    name: str
    leaf: int
    subleaf: int
    register: int
    bit: int


def _features(leaf: int, subleaf: int, register: int, bits: dict[str, int]) -> dict[str, Feature]:
    return {name: Feature(name, leaf, subleaf, register, bit) for name, bit in bits.items()}


# A library uses no extension but these.
_FEATURES = {
    **_features(1, 0, 2, {"sse3": 0, "ssse3": 9, "fma": 12, "cx16": 13, "sse4.1": 19, "sse4.2": 20}),
    **_features(1, 0, 2, {"movbe": 22, "popcnt": 23, "avx": 28, "f16c": 29}),
    **_features(7, 0, 1, {"bmi": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "avx512dq": 17}),
    **_features(7, 0, 1, {"avx512cd": 28, "avx512bw": 30, "avx512vl": 31}),
    **_features(7, 0, 2, {"avx512vbmi": 1, "avx512vnni": 11}),
    **_features(7, 0, 3, {"avx512fp16": 23}),
    **_features(7, 1, 0, {"avxvnni": 4, "avx512bf16": 5}),
    **_features(0x80000001, 0, 2, {"sahf": 0, "lzcnt": 5}),
}
# Every x86-64 has these, or has them with one of the above.
_IMPLIED = {"64bit", "cmov", "crc32", "cx8", "evex512", "fxsr", "mmx", "sse", "sse2"}

_V2 = frozenset({"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"})
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
_LEVELS = {"x86-64": frozenset[str](), "x86-64-v2": _V2, "x86-64-v3": _V3, "x86-64-v4": _V4} if IS_X86 else {}


class Target(NamedTuple):
    processor: str  # whose timings the code is tuned to
    extensions: frozenset[str]

    @property
    def features(self) -> list[Feature]:
        return [feature for name, feature in _FEATURES.items() if name in self.extensions]

    @property
    def flags(self) -> str:
        """As LLVM takes them. Whatever else the processor's name implies is switched off."""
        if not IS_X86:
            return str(binding.get_host_cpu_features().flatten())
        others = binding.get_host_cpu_features().keys() - self.extensions - _IMPLIED
        return ",".join([*(f"-{name}" for name in sorted(others)), *(f"+{f.name}" for f in self.features)])

    @property
    def runs_here(self) -> bool:
        return self.extensions <= _host_extensions()


def _host_extensions() -> frozenset[str]:
    return frozenset(
        name for name, has in binding.get_host_cpu_features().items() if has and name in _FEATURES
    )


def own_target() -> Target:
    """Return what this process compiles its kernels for."""
    _, processor, flags = cpu_target.target_context.codegen().magic_tuple()
    listed = frozenset(name for name in _FEATURES if f"+{name}" in flags.split(","))
    return Target(processor, listed or _LEVELS.get(processor, _host_extensions()))


def target_called(cpu: str) -> Target:
    if cpu == "native":
        return own_target()
    if cpu not in _LEVELS:
        expected = ", ".join(map(repr, ["native", *_LEVELS]))
        raise ValueError(f"export_library: expected cpu to be one of {expected}; got {cpu!r}")
    return Target(cpu, _LEVELS[cpu])
