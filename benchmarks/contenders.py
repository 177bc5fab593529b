"""The ways to run a network that the benchmarks compare. Each is meant for a process of its own."""

import importlib
import multiprocessing
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np


class Case(NamedTuple):
    network: str
    shape: tuple[int, ...]
    training: bool = False

    @property
    def input(self) -> Any:
        rng = np.random.default_rng(0)
        is_text = len(self.shape) == 2
        return rng.integers(0, 30000, self.shape) if is_text else rng.standard_normal(self.shape, np.float32)

    def __str__(self) -> str:
        return f"{self.network}{' training step' * self.training}, {'x'.join(map(str, self.shape))}"


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def import_torchvision() -> None:
    """It describes its compiled operators on import, which fails if torch's CPU build could not load them."""
    with mock.patch("torch.library.register_fake"):
        importlib.import_module("torchvision")


def _library(name: str, threads: int) -> Any:
    os.environ["BENCHMARK_LIBRARY"] = name
    from networks import lib

    lib.set_num_threads(threads)
    return lib


def _build(case: Case) -> Any:
    from networks import NETWORKS

    return NETWORKS[case.network]().train(case.training)


def export(case: Case, folder: Path) -> None:
    """Leave the weights, and for inference an ONNX file, in `folder` for every contender."""
    from safetensors.torch import save_file

    torch, model = _library("torch", 1), _build(case)
    save_file(model.state_dict(), folder / "model.safetensors")
    if not case.training:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(model, (torch.from_numpy(case.input),), folder / "model.onnx", dynamo=False)


def prepare(contender: str, case: Case, folder: Path, threads: int) -> Callable[[], Any]:
    """Return a call that runs the case once and gives its output as an array."""
    if contender == "ONNX Runtime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        feed = {session.get_inputs()[0].name: case.input}
        return lambda: session.run(None, feed)[0]

    lib = _library(contender.split()[0], threads)
    input = lib.from_numpy(case.input)

    def loaded() -> Any:
        model = _build(case)
        model.load_state_dict(lib.load(folder / "model.safetensors"))
        return model

    model = lib.freeze(loaded(), input) if contender == "specnn frozen" else loaded()
    if contender == "specnn frozen while a variable holds the original":
        model = lib.freeze(model, input)
    if not case.training:
        return lib.no_grad()(lambda: model(input).numpy())
    # A rate of 0 does all the work of a step, and keeps the contenders' outputs comparable.
    optimizer = lib.optim.SGD(model.parameters(), lr=0.0, momentum=0.9)

    def step() -> Any:
        optimizer.zero_grad()
        output = model(input)
        output.square().mean().backward()
        optimizer.step()
        return output.detach().numpy()

    return step
