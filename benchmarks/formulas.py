"""Times layers that are one formula each, beside torch and torch.compile.

Run `python benchmarks/formulas.py [LAYER...]`. torch.compile needs a C++ compiler. OMP_NUM_THREADS sets the
threads of both libraries.
"""

import contextlib
import importlib
import io
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml

import specnn
from specnn_generator.cli import main as command
from specnn_generator.trials.timing import interleaved

SECONDS = 1


class Layer(NamedTuple):
    """Axes are single letters. Every tensor is an input, and gets a gradient."""

    inputs: dict[str, str]
    output: str
    sizes: dict[str, int]
    formula: str | dict[str, Any]
    in_torch: Callable[..., torch.Tensor]


def _channel_norm(x: Any, weight: Any) -> Any:
    centred = x - x.mean(1, keepdim=True)
    return weight[:, None] * centred * (centred.square().mean(1, keepdim=True) + 1e-6).rsqrt()


LAYERS = {
    "SwishGate": Layer(
        {"x": "ND", "gate": "ND"},
        "ND",
        {"N": 512, "D": 2048},
        "x * gate * sigmoid(gate)",
        lambda x, gate: x * gate * gate.sigmoid(),
    ),
    "FilterResponseNorm": Layer(
        {"x": "NCP", "floor_": "C"},
        "NCP",
        {"N": 32, "C": 512, "P": 49},
        "maximum(x * rsqrt(mean(x ** 2, P) + 1e-6), floor_)",
        lambda x, floor: torch.maximum(x * (x.square().mean(2, keepdim=True) + 1e-6).rsqrt(), floor[:, None]),
    ),
    "ChannelNorm": Layer(
        {"x": "NCP", "weight": "C"},
        "NCP",
        {"N": 4, "C": 96, "P": 3136},
        {
            "let": {"centred": "x - mean(x, C)"},
            "value": "weight * centred * rsqrt(mean(centred ** 2, C) + 1e-6)",
        },
        _channel_norm,
    ),
    "SoftPool": Layer(
        {"x": "NTD"},
        "ND",
        {"N": 16, "T": 200, "D": 384},
        "log(mean(exp(x), T))",
        lambda x: x.exp().mean(1).log(),
    ),
    "UnitVector": Layer(
        {"x": "ND"},
        "ND",
        {"N": 300_000, "D": 3},
        "x * rsqrt(sum(x ** 2, D))",
        lambda x: x * x.square().sum(1, keepdim=True).rsqrt(),
    ),
    "RadialBasis": Layer(
        {"x": "ND", "centres": "KD"},
        "NK",
        {"N": 1024, "K": 256, "D": 24},
        "exp(-mean((x - centres) ** 2, D))",
        lambda x, centres: (-(x[:, None] - centres).square().mean(2)).exp(),
    ),
    "Chamfer": Layer(
        {"x": "ND", "y": "MD"},
        "",
        {"N": 1500, "M": 1000, "D": 3},
        "mean(amin(sum((x - y) ** 2, D), M), N)",
        lambda x, y: (x[:, None] - y).square().sum(2).amin(1).mean(),
    ),
}


def generate(root: Path) -> Any:
    (root / "specs").mkdir()
    for name, layer in LAYERS.items():
        inputs = {key: [*axes] for key, axes in layer.inputs.items()}
        forward = {"inputs": inputs, "output": [*layer.output], "formula": layer.formula}
        spec = {"format": 1, "module": name, "doc": "Timed.", "forward": forward}
        (root / f"specs/{name.lower()}.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    (root / "pyproject.toml").write_text('[tool.specnn]\npackage = "timed"\n')
    with contextlib.chdir(root), contextlib.redirect_stdout(io.StringIO()):
        command(["generate"])
    sys.path.insert(0, str(root / "generated"))
    return importlib.import_module("timed.nn")


def passes(library: Any, function: Callable[..., Any], layer: Layer) -> list[Callable[[], Any]]:
    """Forward alone, and forward with backward. Both return a sequence of tensors."""
    rng = np.random.default_rng(0)
    *inputs, upstream = (
        library.from_numpy(np.asarray(rng.standard_normal([layer.sizes[axis] for axis in axes]), np.float32))
        for axes in (*layer.inputs.values(), layer.output)
    )
    inputs = [tensor.requires_grad_() for tensor in inputs]
    return [
        library.no_grad()(lambda: [function(*inputs)]),
        lambda: library.autograd.grad(function(*inputs), inputs, upstream),
    ]


def compare(calls: tuple[Callable[[], Any], ...]) -> tuple[float, float, float]:
    """Return the seconds of our first call and of a later one, and the faster peer's time over that."""
    start = time.perf_counter()
    ours = calls[0]()
    first = time.perf_counter() - start
    for mine, theirs in zip(ours, calls[1](), strict=True):
        assert np.linalg.norm(mine.numpy() - theirs.numpy()) <= 1e-4 * np.linalg.norm(theirs.numpy())
    own, *peers = interleaved(calls, SECONDS)
    return first, own, min(peers) / own


def main() -> None:
    torch.set_num_threads(specnn.get_num_threads())
    print(
        f"{specnn.get_num_threads()} thread(s); each figure is our time, and the faster peer's over ours.\n"
    )
    print("| layer | sizes | forward | forward and backward | first calls |\n|---|---|--:|--:|--:|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        nn = generate(Path(folder))
        for name in sys.argv[1:] or LAYERS:
            layer = LAYERS[name]
            peers = [layer.in_torch, torch.compile(layer.in_torch, dynamic=False)]
            calls = [
                passes(specnn, getattr(nn, name)(), layer),
                *(passes(torch, peer, layer) for peer in peers),
            ]
            results = [compare(same) for same in zip(*calls, strict=True)]
            ratios += [ratio for _, _, ratio in results]
            sizes = ", ".join(f"{axis} {size}" for axis, size in layer.sizes.items())
            times = " | ".join(f"{own * 1e3:.2f} ms, {ratio:.1f}x" for _, own, ratio in results)
            firsts = ", ".join(f"{first:.1f} s" for first, _, _ in results)
            print(f"| {name} | {sizes} | {times} | {firsts} |", flush=True)
    print(f"\nGeometric mean {math.prod(ratios) ** (1 / len(ratios)):.2f}x, lowest {min(ratios):.2f}x.")


if __name__ == "__main__":
    main()
