"""Time whole networks in specnn, eager and frozen, in torch and in ONNX Runtime. Needs `specnn[benchmarks]`.

Prints a Markdown table. The contenders take turns, each in its own process, on the same weights and input.
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from contenders import Case, export, new_process, prepare
from turns import set_up, take_turns

CASES = [
    Case("ResNet-18", (1, 3, 224, 224)),
    Case("ResNet-50", (1, 3, 224, 224)),
    Case("ResNet-50", (8, 3, 224, 224)),
    Case("MobileNetV2", (1, 3, 224, 224)),
    Case("U-Net", (1, 3, 256, 256)),
    Case("MiniLM", (1, 32)),
    Case("MiniLM", (8, 128)),
    Case("ResNet-18", (16, 3, 96, 96), training=True),
    Case("MiniLM", (8, 128), training=True),
]
COLOURS = {
    "torch": "#999999",
    "specnn eager": "#56b4e9",
    "ONNX Runtime": "#e69f00",
    "specnn frozen": "#0072b2",
}
ROUNDS, SECONDS_PER_TURN = 5, 0.15


def measure(processes: dict[str, Any], case: Case, threads: int) -> dict[str, float]:
    names = list(COLOURS)[: 2 if case.training else None]
    with tempfile.TemporaryDirectory() as folder:
        processes["torch"].submit(export, case, Path(folder)).result()
        outputs = [
            processes[name].submit(set_up, prepare, name, case, Path(folder), threads).result()
            for name in names
        ]
    for name, output in zip(names, outputs, strict=True):
        np.testing.assert_allclose(output, outputs[0], atol=2e-4 * np.abs(outputs[0]).max(), err_msg=name)
    return take_turns({name: processes[name] for name in names}, ROUNDS, SECONDS_PER_TURN)


def draw(results: dict[Case, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    inference = {case: times for case, times in results.items() if not case.training}
    figure = Figure((8, 5), layout="constrained")
    axes = figure.subplots()
    for place, (name, colour) in enumerate(COLOURS.items()):
        speeds = [times["torch"] / times[name] for times in inference.values()]
        bars = axes.barh(np.arange(len(speeds)) + 0.2 * place - 0.3, speeds, 0.2, color=colour, label=name)
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.set_yticks(range(len(inference)), map(str, inference))
    axes.set_xlabel("Inference speed, as a multiple of torch's")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--chart", type=Path, help="also draw the inference rows into this image")
    arguments = parser.parse_args()
    processes, results = {name: new_process() for name in COLOURS}, {}
    print(f"| network and input | {' | '.join(COLOURS)} |\n|---|{'--:|' * len(COLOURS)}")
    for case in CASES:
        times = results[case] = measure(processes, case, arguments.threads)
        cells = [
            f"{1e3 * times[n]:.1f} ms ({times['torch'] / times[n]:.2f}x)" if n in times else ""
            for n in COLOURS
        ]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
