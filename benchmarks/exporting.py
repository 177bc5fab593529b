"""Export transformers and timm models, and compare sizes, cold starts and calls with ONNX Runtime's.

Prints a Markdown table. A cold start is the time from starting a process to its end, after one result, with
the files in the page cache. Each output must agree with torch's. It downloads models of 90 and 440 MB.
"""

import argparse
import importlib
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import serving
from contenders import new_process
from serving import Case
from turns import set_up, take_turns

_IMAGE = (1, 3, 224, 224)
_MINILM = Case("MiniLM, 1x24", "sentence-transformers/all-MiniLM-L6-v2", ((1, 24),))
CASES = [
    (Case("MobileNetV3-large, 1 image", "mobilenetv3_large_100", (_IMAGE,)), None),
    (Case("ResNet-50, 1 image", "resnet50", (_IMAGE,)), None),
    (_MINILM, None),
    (_MINILM, "int8"),
    (Case("BERT-base, 1x128", "google-bert/bert-base-uncased", ((1, 128),)), None),
]
# Relative, in the 2-norm.
TOLERANCES = {None: 2e-4, "int8": 5e-2}
STARTS, ROUNDS, SECONDS_PER_TURN = 7, 5, 0.2
_INPUTS = "import numpy; inputs = [*numpy.load('inputs.npz').values()]\n"
FIRST_RESULT = {
    "C": ["./example"],
    "Python": [sys.executable, "-c", _INPUTS + "import network; network.run(*inputs)"],
    "ONNX Runtime": [
        sys.executable,
        "-c",
        _INPUTS + "import onnxruntime; session = onnxruntime.InferenceSession('model.onnx')\n"
        "session.run(None, {f'input{n}': array for n, array in enumerate(inputs)})",
    ],
}


def export(case: Case, weights: str | None, folder: Path) -> None:
    import specnn

    specnn.as_torch()
    model = serving.load(case)
    if "/" not in case.model:
        model.load_state_dict(specnn.load(folder / "weights.pt"))
    specnn.export_library(model, folder / "network", [tuple(case.requests[0])], weights)
    np.savez(folder / "inputs.npz", *case.requests[0])
    linking = "-Lnetwork", "-lnetwork", "-Wl,-rpath,network"
    subprocess.run(["cc", "network/example.c", *linking, "-o", "example"], cwd=folder, check=True)


def prepare(case: Case, folder: Path) -> Callable[[], Any]:
    sys.path.insert(0, str(folder))
    network, [request] = importlib.import_module("network"), case.requests
    return lambda: result[0] if isinstance(result := network.run(*request), tuple) else result


def cold_starts(folder: Path) -> list[float]:
    seconds: dict[str, list[float]] = {name: [] for name in FIRST_RESULT}
    for name in [*FIRST_RESULT] * STARTS:
        began = time.perf_counter()
        subprocess.run(FIRST_RESULT[name], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds[name].append(time.perf_counter() - began)
    return [*map(statistics.median, seconds.values())]


def calls(case: Case, weights: str | None, folder: Path, answer: Any) -> list[float]:
    with new_process() as ours, new_process() as theirs:
        got = ours.submit(set_up, prepare, case, folder).result()
        if not np.linalg.norm(got - answer) <= TOLERANCES[weights] * np.linalg.norm(answer):
            sys.exit(f"{case.label}: the library's result differs from torch's")
        theirs.submit(set_up, serving.prepare, "ONNX Runtime", case, folder, os.cpu_count()).result()
        return [*take_turns({"ours": ours, "theirs": theirs}, ROUNDS, SECONDS_PER_TURN).values()]


def _mebibytes(*paths: Path) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 2**20


def row(case: Case, weights: str | None, folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "example").exists():
        for step in (serving.export, case, folder), (export, case, weights, folder):
            with new_process() as process:
                process.submit(*step).result()
    code, stored, onnx = (
        _mebibytes(folder / name)
        for name in ("network/libnetwork.so", "network/network.weights", "model.onnx")
    )
    in_c, in_python, theirs = (1e3 * seconds for seconds in cold_starts(folder))
    call, their_call = (
        1e3 * seconds for seconds in calls(case, weights, folder, np.load(folder / "answer.npy"))
    )
    cells = [
        f"{case.label}{f', {weights}' if weights else ''}",
        f"{code:.2f}",
        f"{stored:.0f} / {onnx:.0f}",
        f"{in_c:.0f}",
        f"{in_python:.0f} / {theirs:.0f}",
        f"{call:.1f} / {their_call:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the exported models here, for the next run")
    kept = parser.parse_args().folder
    package = importlib.util.find_spec("onnxruntime")
    assert package and package.origin
    print(f"ONNX Runtime's package takes {_mebibytes(*Path(package.origin).parent.rglob('*')):.0f} MiB.\n")
    print("| model and input | code, MiB | weights, MiB | cold start in C, ms | in Python, ms | a call, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for number, (case, weights) in enumerate(CASES):
            print(row(case, weights, (kept or Path(scratch)).resolve() / str(number)), flush=True)


if __name__ == "__main__":
    main()
