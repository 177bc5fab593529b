"""Times the tutorial's Snake, and modules of the torch target, beside eager torch.

Run `python benchmarks/own_modules.py`. OMP_NUM_THREADS sets the threads of both libraries.
"""

import contextlib
import importlib
import io
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import specnn
from specnn_generator.cli import main as command
from specnn_generator.trials.timing import interleaved

SECONDS = 1
SETTINGS = """
[tool.specnn]
package = "timed"
targets = ["torch"]
torch_modules = ["Snake", "LocalResponseNorm", "AvgPool2d", "Fold"]
"""
MILLION, SMALL = (16, 64, 1024), (2, 64, 8)
BUILT_IN = {
    "LocalResponseNorm(5)": (16, 96, 55, 55),
    "AvgPool2d(2)": (16, 64, 56, 56),
    "AvgPool2d(3, 1, 1)": (16, 64, 56, 56),
    "Fold(56, 3, padding=1)": (8, 144, 3136),
}


class EagerSnake(torch.nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.a = torch.nn.Parameter(torch.ones(channels, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + torch.sin(self.a * x) ** 2 / self.a


def network(layers: Any) -> torch.nn.Module:
    """Layers of the two libraries take turns, so each one's idle threads meet the other's work."""
    first, second = torch.nn.Conv2d(3, 32, 3, padding=1), torch.nn.Conv2d(32, 32, 3, padding=1)
    return torch.nn.Sequential(first, layers.LocalResponseNorm(5), second, layers.AvgPool2d(2))


def generate(root: Path) -> None:
    tutorial = (Path(__file__).parents[1] / "docs/tutorial.md").read_text("utf-8")
    (root / "specs").mkdir()
    (root / "specs/snake.yaml").write_text(re.findall(r"```yaml\n(.*?)```", tutorial, re.DOTALL)[0])
    (root / "pyproject.toml").write_text(SETTINGS)
    with contextlib.chdir(root), contextlib.redirect_stdout(io.StringIO()):
        command(["generate"])
    sys.path.insert(0, str(root / "generated"))


def passes(library: Any, module: Any, shape: tuple[int, ...]) -> list[Callable[[], object]]:
    """Forward alone, and forward with backward."""
    x = library.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32)).requires_grad_()
    upstream, variables = library.randn_like(module(x)), [x, *module.parameters()]
    return [
        library.no_grad()(lambda: module(x)),
        lambda: library.autograd.grad(module(x), variables, upstream),
    ]


def compare(title: str, library: Any, ours: Any, theirs: torch.nn.Module, shape: tuple[int, ...]) -> None:
    pairs = zip(passes(library, ours, shape), passes(torch, theirs, shape), strict=True)
    times = [interleaved(pair, SECONDS) for pair in pairs]
    figures = " | ".join(f"{own * 1e3:.2f} ms, {peer / own:.1f}x" for own, peer in times)
    print(f"| {title} | {list(shape)} | {figures} |", flush=True)


def main() -> None:
    torch.set_num_threads(specnn.get_num_threads())
    print(f"{specnn.get_num_threads()} thread(s); each figure is our time, and torch's over ours.\n")
    print("| module | input | forward | forward and backward |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        own, target = importlib.import_module("timed.nn"), importlib.import_module("timed.torch")
        compare("Snake in specnn", specnn, own.Snake(64), EagerSnake(64), MILLION)
        for shape in (MILLION, SMALL):
            compare("Snake in torch", torch, target.Snake(64), EagerSnake(64), shape)
        for text, shape in BUILT_IN.items():
            compare(f"{text} in torch", torch, eval(text, vars(target)), eval(text, vars(torch.nn)), shape)
        compare("a network in torch", torch, network(target), network(torch.nn), (16, 3, 32, 32))


if __name__ == "__main__":
    main()
