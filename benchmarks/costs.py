"""Measure start-up, first-call compilation and peak memory in new processes. Needs `specnn[benchmarks]`."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from contenders import Case, export, new_process, prepare

FIRST_FORWARD = "import {0}; {0}.nn.BatchNorm2d(4)({0}.ones(2, 4, 8, 8))"
COLD = """
import time, specnn
from specnn import nn
from networks import NETWORKS
module, input = {module}, specnn.randn{shape}
began = time.perf_counter()
with specnn.set_grad_enabled({backward}):
    output = module.train({backward})(input.requires_grad_({backward}))
middle = time.perf_counter()
if {backward}:
    output.backward(specnn.ones_like(output))
print(f"{{middle - began:.1f}} s" + f", then {{time.perf_counter() - middle:.1f}} s backward" * {backward})
"""
COLD_CASES = [
    ("nn.BatchNorm2d(8)", (4, 8, 32, 32), True),
    ("nn.LocalResponseNorm(5)", (4, 8, 32, 32), True),
    ("nn.Dropout2d()", (4, 8, 32, 32), True),
    ("nn.AvgPool2d(3, 2)", (4, 8, 32, 32), True),
    ("nn.Fold(32, 3, padding=1)", (4, 18, 1024), True),
    ("nn.PReLU(8)", (4, 8, 32, 32), True),
    ("NETWORKS['ResNet-18']()", (1, 3, 224, 224), False),
]
MEMORY_CASES = {
    Case("ResNet-50", (8, 3, 224, 224)): [
        "torch",
        "specnn eager",
        "ONNX Runtime",
        "specnn frozen",
        "specnn frozen while a variable holds the original",
    ],
    Case("ResNet-18", (16, 3, 96, 96), training=True): ["torch", "specnn eager"],
}


def python(code: str, **variables: str) -> str:
    env = os.environ | variables
    return subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=env, text=True
    ).strip()


def start_up() -> None:
    seconds: dict[str, list[float]] = {"specnn": [], "torch": []}
    for library in list(seconds) * 6:
        began = time.perf_counter()
        python(FIRST_FORWARD.format(library))
        seconds[library].append(time.perf_counter() - began)
    ours, theirs = (statistics.median(times[1:]) for times in seconds.values())
    print(f"Import and first forward: {ours:.2f} s, which is {ours / theirs:.2f} of torch's {theirs:.2f} s")


def compiling() -> None:
    for module, shape, backward in COLD_CASES:
        with tempfile.TemporaryDirectory() as cache:
            report = python(
                COLD.format(module=module, shape=shape, backward=backward), SPECNN_CACHE_DIR=cache
            )
        print(f"First call of {module} with an empty cache: {report}", flush=True)


def _peak_mebibytes() -> int:
    # Unlike getrusage, this is not inherited from the parent process.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def _peak_of(contender: str, case: Case, folder: Path) -> int:
    call = prepare(contender, case, folder, os.cpu_count() or 1)
    for _ in range(3):
        call()
    return _peak_mebibytes()


def _cost_of_numba() -> int:
    before = _peak_mebibytes()
    import numba  # noqa: F401

    return _peak_mebibytes() - before


def memory() -> None:
    """Run it twice if the kernel cache is cold, or the compiler's memory counts too."""
    print(f"Importing Numba: {new_process().submit(_cost_of_numba).result()} MiB")
    for case, contenders in MEMORY_CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            new_process().submit(export, case, Path(folder)).result()
            peaks = [
                f"{name} {new_process().submit(_peak_of, name, case, Path(folder)).result()}"
                for name in contenders
            ]
        print(f"Peak MiB for {case}: {', '.join(peaks)}", flush=True)


if __name__ == "__main__":
    parts = {"start-up": start_up, "compiling": compiling, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
