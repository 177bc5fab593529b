"""What a worker does with one architecture: record torch's results, or compare specnn's with them."""

import contextlib
import functools
import pickle
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from contenders import import_torchvision

from sweep.disturbances import DISTURBANCES, near_ties_swapped
from sweep.packages import PACKAGES, arrays_in, call, sample

# Of a result's largest value. Gradients jump where rounding puts a ReLU's input on the other side of zero.
TOLERANCE, GRADIENT_TOLERANCE = 1e-3, 1e-2
# What rounding leaves of the gradient of a constant, such as a softmax over one value.
NOISE = 1e-7

Results = dict[str, np.ndarray]


@functools.cache
def _package(package: str) -> Any:
    import_torchvision()
    return PACKAGES[package]()


@functools.cache
def names(package: str) -> list[str]:
    return _package(package).names()


def record(package: str, name: str, folder: Path) -> tuple[str, str]:
    model, plan = _package(package).prepare(name, folder)
    options, plan["calls"], results = plan["calls"], {}, {}
    for method, candidates in options.items():
        for inputs in candidates:
            try:
                results |= _outputs(model, {method: inputs}, layers=True)
            except Exception:
                if method == "forward" and inputs is candidates[-1]:
                    raise
            else:
                plan["calls"][method] = inputs
                break
    if not np.isfinite(results["forward 0"]).any():
        return "failed", "its output is not finite"
    (folder / "reference").write_bytes(pickle.dumps((plan, results)))
    return "runs", ", ".join(plan["calls"])


def compare(package: str, name: str, folder: Path) -> tuple[str, str]:
    plan, wanted = pickle.loads((folder / "reference").read_bytes())
    model = _package(package).load(name, folder, plan)
    for method, inputs in plan["calls"].items():
        results = _outputs(model, {method: inputs}, layers=True)
        kinds = ("forward", "layer") if method == "forward" else (method,)
        if difference := _difference(results, {key: wanted[key] for key in wanted if key.startswith(kinds)}):
            for reason, disturbance in DISTURBANCES.items():
                with disturbance(model):
                    if _difference(_outputs(model, {method: inputs}, layers=True), results):
                        return "unsettled", reason
            return "differs", difference
    return "matches", ""


def compare_frozen(package: str, name: str, folder: Path) -> tuple[str, str]:
    """Trace on other values than torch had, so that what is compared is a replay."""
    import specnn

    plan, wanted = pickle.loads((folder / "reference").read_bytes())
    calls = {method: inputs for method, inputs in plan["calls"].items() if method != "backward"}
    model = _package(package).load(name, folder, plan)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frozen = specnn.freeze(model)
        for seed in (1, 2):
            _outputs(frozen, calls, seed)
        results = _outputs(frozen, calls)
    wanted = {key: wanted[key] for key in wanted if key.split()[0] in calls}
    if difference := _difference(results, wanted):
        with near_ties_swapped(model):
            if _difference(_outputs(model, calls), wanted):
                return "unsettled", "`topk` meets values that differ only by rounding"
        return "differs", difference
    eager = [str(warning.message) for warning in caught if "eager" in str(warning.message)]
    return ("eager", eager[0]) if eager else ("matches", "")


def _outputs(model: Any, calls: dict[str, Any], seed: int = 0, layers: bool = False) -> Results:
    results: Results = {}
    for method, inputs in calls.items():
        with _sampling_layers(model, results) if layers and method == "forward" else contextlib.nullcontext():
            arrays = arrays_in(call(model, method, inputs, seed))
        results |= {f"{method} {index}": array for index, array in enumerate(arrays)}
    return results


@contextlib.contextmanager
def _sampling_layers(model: Any, results: Results) -> Iterator[None]:
    """Sample each layer's first output, since a deep random network can forget an early error."""

    def keep(name: str, layer: Any, inputs: Any, output: Any) -> None:
        if isinstance(output, torch.Tensor):
            results.setdefault(f"layer {name}", sample(output).numpy())

    with contextlib.ExitStack() as hooks:
        for name, layer in model.named_modules():
            if [*layer.parameters(recurse=False)]:
                hooks.callback(layer.register_forward_hook(functools.partial(keep, name)).remove)
        yield


def _difference(results: Results, wanted: Results) -> str:
    if results.keys() != wanted.keys():
        return f"only one library gives {min(results.keys() ^ wanted.keys())}"
    for key, theirs in wanted.items():
        ours = results[key]
        if key.startswith("layer") and re.search(r"experts\.|\.(in|out)put_linear$", key):
            continue  # An expert's tokens come from a sort whose ties may fall in any order.
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{key} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        # Masked scores are huge, and must not set the scale for the others.
        ordinary = np.abs(theirs) < 1e30 if theirs.dtype.kind in "fc" else np.zeros(theirs.shape, bool)
        if not np.array_equal(ours[~ordinary], theirs[~ordinary], equal_nan=True):
            return f"{key} has other values"
        if ordinary.any():
            error, scale = np.abs(ours[ordinary] - theirs[ordinary]).max(), np.abs(theirs[ordinary]).max()
            is_gradient = key.startswith("backward")
            if not error <= (max(GRADIENT_TOLERANCE * scale, NOISE) if is_gradient else TOLERANCE * scale):
                return f"{key} is off by {error:.0e}, where the largest value is {scale:.0e}"
    return ""
