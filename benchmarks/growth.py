"""Show how time and peak memory grow when a workload gets ten times larger."""

import argparse
import io
import shutil
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from networks import NETWORKS

import specnn
from specnn import nn
from specnn_generator.catalog import load_catalog
from specnn_generator.project import find_project
from specnn_generator.writing.rendering import render

Workload = Callable[[], object]
SAMPLE_SPEC = Path(__file__).parents[1] / "tests/generator/project/specs/snake.yaml"


class Workload(NamedTuple):
    title: str  # With a place for the size.
    usual: int
    prepare: Callable[[int], Workload]
    work: int = 10  # How many times the arithmetic grows.


def training(module: Any, *inputs: Any) -> Workload:
    def step() -> None:
        module.zero_grad()
        output = module(*inputs)
        (output[0] if isinstance(output, tuple) else output).sum().backward()

    return step


def frozen_resnet(batch: int) -> Workload:
    images = specnn.randn(batch, 3, 96, 96)
    return partial(specnn.freeze(NETWORKS["ResNet-18"]().eval(), images), images)


def attention(length: int) -> Workload:
    sides = [specnn.randn(1, 4, length, 64, requires_grad=True) for _ in range(3)]
    return lambda: specnn.autograd.grad(nn.functional.scaled_dot_product_attention(*sides).sum(), sides)


def checkpoint(count: int) -> Workload:
    state = {f"layer{number}.weight": specnn.randn(32, 32) for number in range(count)}

    def save_and_load() -> None:
        stream = io.BytesIO()
        specnn.save(state, stream)
        stream.seek(0)
        specnn.load(stream)

    return save_and_load


def generation(root: Path, count: int) -> Workload:
    shutil.rmtree(root / "specs", ignore_errors=True)
    (root / "specs").mkdir()
    (root / "pyproject.toml").write_text('[tool.specnn]\npackage = "layers"\n')
    for number in range(count):
        (root / f"specs/snake{number}.yaml").write_text(
            SAMPLE_SPEC.read_text().replace("Snake", f"Snake{number}")
        )
    return lambda: render(project := find_project(root), load_catalog(project))


def workloads(folder: Path) -> list[Workload]:
    def encoder() -> Any:
        return nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)

    def stack(depth: int) -> Any:
        return nn.Sequential(*[nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32)) for _ in range(depth)])

    randn, resnet, norm = specnn.randn, NETWORKS["ResNet-18"], nn.BatchNorm2d(64)
    return [
        Workload("ResNet-18 training, batch {}", 8, lambda n: training(resnet(), randn(n, 3, 96, 96))),
        Workload("ResNet-18 frozen, batch {}", 8, frozen_resnet),
        Workload("BatchNorm2d training, batch {}", 32, lambda n: training(norm, randn(n, 64, 56, 56))),
        Workload("encoder layer training, batch {}", 8, lambda n: training(encoder(), randn(n, 128, 256))),
        Workload("attention training, sequence {}", 512, attention, work=100),
        Workload("LSTM training, sequence {}", 100, lambda n: training(nn.LSTM(128, 256), randn(n, 16, 128))),
        Workload("training {} small layers", 500, lambda n: training(stack(n), randn(8, 32))),
        Workload("saving and loading {} tensors", 500, checkpoint),
        Workload("generating {} specs", 100, partial(generation, folder)),
    ]


def measure(prepare: Callable[[], Workload]) -> tuple[float, float]:
    """Return the best time in seconds, and the most bytes that a run holds beyond its inputs and weights."""
    workload = prepare()
    workload()
    seconds = min(timeit.repeat(workload, "gc.enable()", repeat=3, number=1))
    specnn.empty_cache()
    tracemalloc.start()
    workload()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the workloads whose title holds one of these")
    words = parser.parse_args().words or [""]
    print("| workload | work | time | peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, usual, prepare, work in workloads(Path(folder)):
            if any(word in title for word in words):
                (time, memory), (later, more) = (measure(partial(prepare, n)) for n in (usual, 10 * usual))
                print(
                    f"| {title.format(f'{usual:,} to {10 * usual:,}')} | {work}x "
                    f"| {later / time:.1f}x, to {later * 1000:,.0f} ms "
                    f"| {more / memory:.1f}x, to {more / 2**20:,.0f} MiB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
