"""Time unmodified transformers and timm models under `freeze(model)`, beside ONNX Runtime and OpenVINO.

Prints a Markdown table. Each output must agree with torch's. It downloads models of 90 to 440 MB.
"""

import argparse
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contenders import import_torchvision, new_process
from turns import set_up, take_turns

Request = list[Any]
CONTENDERS = ("ONNX Runtime", "OpenVINO", "specnn frozen")
ROUNDS, SECONDS_PER_TURN = 5, 0.2
# A kind of call runs on its plan from the fourth time on.
WARMING_CALLS = 3


class Case(NamedTuple):
    label: str
    model: str  # on the hub if it has a slash, and else in timm, with random weights
    shapes: tuple[tuple[int, ...], ...]

    @property
    def requests(self) -> list[Request]:
        rng = np.random.default_rng(0)
        return [
            [rng.integers(1000, 20000, shape), np.ones(shape, np.int64)]
            if len(shape) == 2
            else [rng.standard_normal(shape, np.float32)]
            for shape in self.shapes
        ]


_MINILM, _IMAGE = "sentence-transformers/all-MiniLM-L6-v2", (1, 3, 224, 224)
CASES = [
    Case("MiniLM, 1x24", _MINILM, ((1, 24),)),
    Case("MiniLM, 40 lengths from 5 to 83", _MINILM, tuple((1, length) for length in range(5, 85, 2))),
    Case("BERT-base, 1x128", "google-bert/bert-base-uncased", ((1, 128),)),
    Case("DINOv2-small, 1 image", "facebook/dinov2-small", (_IMAGE,)),
    Case("ResNet-50, 1 image", "resnet50", (_IMAGE,)),
    Case("MobileNetV3-large, 1 image", "mobilenetv3_large_100", (_IMAGE,)),
    Case("MobileNetV2, 3 images of 171x205", "mobilenetv2_100", ((3, 3, 171, 205),)),
    Case("EfficientNet-B0, 4 images", "efficientnet_b0", ((4, *_IMAGE[1:]),)),
    Case("ConvNeXt-Atto, 1 image", "convnext_atto", (_IMAGE,)),
]


def load(case: Case) -> Any:
    os.environ.update(TRANSFORMERS_VERBOSITY="error", TQDM_DISABLE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    if "/" in case.model:
        import transformers

        return transformers.AutoModel.from_pretrained(case.model, dtype="float32")
    import timm

    return timm.create_model(case.model).eval()


def _first(output: Any) -> Any:
    return output if hasattr(output, "shape") else output[0]


def export(case: Case, folder: Path) -> Any:
    """Leave the weights and an ONNX file in `folder`, and return torch's answer to the last request."""
    import torch

    class Positional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = load(case)

        def forward(self, *inputs: Any) -> Any:
            return _first(self.model(*inputs))

    if (folder / "answer.npy").exists():
        return np.load(folder / "answer.npy")
    import_torchvision()
    wrapper, inputs = Positional().eval(), tuple(map(torch.from_numpy, case.requests[-1]))
    if "/" not in case.model:
        for name, parameter in wrapper.named_parameters():
            if parameter.ndim == 1:  # timm starts some scales at zero, which would hide errors.
                parameter.data.uniform_(*((-0.1, 0.1) if name.endswith("bias") else (0.4, 0.8)))
        torch.save(wrapper.model.state_dict(), folder / "weights.pt")
    names = [f"input{n}" for n in range(len(inputs))]
    axes = {name: {1: "length"} for name in names} if len(case.shapes) > 1 else None
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            wrapper, inputs, folder / "model.onnx", input_names=names, dynamic_axes=axes, dynamo=False
        )
        np.save(folder / "answer.npy", answer := wrapper(*inputs).numpy())
    return answer


def _engine(contender: str, case: Case, folder: Path, threads: int) -> Callable[[Request], Any]:
    if contender == "ONNX Runtime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        return lambda arrays: session.run(None, {f"input{n}": array for n, array in enumerate(arrays)})[0]
    if contender == "OpenVINO":
        import openvino

        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        compiled = openvino.Core().compile_model(folder / "model.onnx", "CPU", settings)
        return lambda arrays: compiled(arrays)[0]
    import specnn

    if "torch" not in sys.modules:
        specnn.as_torch()
    specnn.set_num_threads(threads)
    model = load(case)
    if "/" not in case.model:
        model.load_state_dict(specnn.load(folder / "weights.pt"))
    fast = specnn.freeze(model)
    return lambda arrays: _first(fast(*map(specnn.from_numpy, arrays))).numpy()


def prepare(contender: str, case: Case, folder: Path, threads: int) -> Callable[[], Any]:
    engine, requests = _engine(contender, case, folder, threads), case.requests
    for request in requests * WARMING_CALLS:
        engine(request)
    return lambda: [*map(engine, requests)][-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="run only the cases that hold one of these")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--folder", type=Path, help="keep the exported models here, for the next run")
    arguments = parser.parse_args()
    oracle, processes, ratios = new_process(), {name: new_process() for name in CONTENDERS}, []
    print(f"| model and input | {' | '.join(CONTENDERS)} | beside the faster |\n|---|--:|--:|--:|--:|")
    for case in [case for case in CASES if any(word in case.label for word in arguments.words)]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.folder or Path(scratch)) / case.label
            folder.mkdir(parents=True, exist_ok=True)
            wanted = oracle.submit(export, case, folder).result()
            for name, process in processes.items():
                got = process.submit(set_up, prepare, name, case, folder, arguments.threads).result()
                np.testing.assert_allclose(got, wanted, atol=2e-4 * np.abs(wanted).max(), err_msg=name)
        *peers, ours = times = [*take_turns(processes, ROUNDS, SECONDS_PER_TURN).values()]
        ratios.append(min(peers) / ours)
        cells = " | ".join(f"{1e3 * seconds:.1f} ms" for seconds in times)
        print(f"| {case.label} | {cells} | {ratios[-1]:.2f}x |", flush=True)
    print(f"\nGeometric mean: {math.prod(ratios) ** (1 / len(ratios)):.2f}x")


if __name__ == "__main__":
    main()
