"""What a worker does with one architecture: record torch's results, or compare specnn's with them."""

import functools
import importlib
import pickle
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from sweep.packages import PACKAGES, arrays_in, call, sample

TOLERANCE = 1e-3  # of a result's largest value

Results = dict[str, np.ndarray]


@functools.cache
def _package(package: str) -> Any:
    # torchvision describes its compiled operators on import, which fails if torch could not load them.
    with mock.patch("torch.library.register_fake"):
        importlib.import_module("torchvision")
    return PACKAGES[package]()


def names(package: str) -> list[str]:
    return _package(package).names()


def record(package: str, name: str, folder: Path) -> tuple[str, str]:
    model, plan = _package(package).prepare(name, folder)
    results = _layers(model, plan) | _outputs(model, plan["calls"])
    if not np.isfinite(results["forward 0"]).any():
        return "failed", "its output is not finite"
    (folder / "reference").write_bytes(pickle.dumps((plan, results)))
    return "runs", ", ".join(plan["calls"])


def compare(package: str, name: str, folder: Path) -> tuple[str, str]:
    plan, wanted = pickle.loads((folder / "reference").read_bytes())
    model = _package(package).load(name, folder, plan)
    difference = _difference(_layers(model, plan) | _outputs(model, plan["calls"]), wanted)
    if difference and _draws_random_numbers(model, plan):
        return "random", "it draws random numbers, which are not torch's"
    return ("differs", difference) if difference else ("matches", "")


def compare_frozen(package: str, name: str, folder: Path) -> tuple[str, str]:
    """Trace on other values than torch had, so that what is compared is a replay."""
    import specnn

    plan, wanted = pickle.loads((folder / "reference").read_bytes())
    calls = {method: inputs for method, inputs in plan["calls"].items() if method != "backward"}
    model = _package(package).load(name, folder, plan)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frozen = specnn.freeze(model)
        _outputs(frozen, calls, seed=1)
        results = _outputs(frozen, calls)
    if difference := _difference(results, {key: wanted[key] for key in wanted if key.split()[0] in calls}):
        return "differs", difference
    eager = [str(warning.message) for warning in caught if "eager" in str(warning.message)]
    return ("eager", eager[0]) if eager else ("matches", "")


def _outputs(model: Any, calls: dict[str, Any], seed: int = 0) -> Results:
    return {
        f"{method} {index}": array
        for method, inputs in calls.items()
        for index, array in enumerate(arrays_in(call(model, method, inputs, seed)))
    }


def _layers(model: Any, plan: dict[str, Any]) -> Results:
    """Sample each layer's first output, since a deep random network can forget an early error."""
    results: Results = {}

    def keep(name: str, layer: Any, inputs: Any, output: Any) -> None:
        if isinstance(output, torch.Tensor):
            results.setdefault(f"layer {name}", sample(output).numpy())

    layers = [(name, layer) for name, layer in model.named_modules() if [*layer.parameters(recurse=False)]]
    hooks = [layer.register_forward_hook(functools.partial(keep, name)) for name, layer in layers]
    call(model, "forward", plan["calls"]["forward"])
    for hook in hooks:
        hook.remove()
    return results


def _draws_random_numbers(model: Any, plan: dict[str, Any]) -> bool:
    torch.manual_seed(0)
    untouched = torch.get_rng_state()
    first = _outputs(model, {"forward": plan["calls"]["forward"]})
    if torch.equal(untouched, torch.get_rng_state()):
        return False
    torch.manual_seed(1)
    with mock.patch("torch.manual_seed"):
        return bool(_difference(_outputs(model, {"forward": plan["calls"]["forward"]}), first))


def _difference(results: Results, wanted: Results) -> str:
    if results.keys() != wanted.keys():
        return f"only one library gives {min(results.keys() ^ wanted.keys())}"
    for key, theirs in wanted.items():
        ours = results[key]
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{key} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        # Masked scores are huge, and must not set the scale for the others.
        ordinary = np.abs(theirs) < 1e30 if theirs.dtype.kind in "fc" else np.zeros(theirs.shape, bool)
        if not np.array_equal(ours[~ordinary], theirs[~ordinary], equal_nan=True):
            return f"{key} has other values"
        if ordinary.any():
            error, scale = np.abs(ours[ordinary] - theirs[ordinary]).max(), np.abs(theirs[ordinary]).max()
            if not error <= TOLERANCE * scale:
                return f"{key} is off by {error:.0e}, where the largest value is {scale:.0e}"
    return ""
