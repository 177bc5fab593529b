"""The architectures of transformers and timm: their names, a small instance of each, and what to call."""

import contextlib
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sweep.configs import RECIPES, shrunk
from sweep.inputs import TOKENS, Inputs, guesses, tensors

Plan = dict[str, Any]

_TOWERS = {"get_image_features": "pixel_values", "get_audio_features": "input_features"}
MOST_PARAMETERS = 100_000_000
_NOISE = np.random.default_rng(0).standard_normal(1_000_003, np.float32)


def seeded(model: Any) -> Any:
    """Give every weight a value that its name decides, so that no zero gate hides a branch."""
    for name, parameter in model.named_parameters():
        if parameter.is_floating_point() and parameter.numel():
            start, shape = zlib.crc32(name.encode()) % 500_000, tuple(parameter.shape)
            values = np.resize(_NOISE[start : start + parameter.numel()], shape)
            if len(shape) > 1:
                values = values * np.float32(values[0].size ** -0.5)
            else:
                values = values * np.float32(0.1) + np.float32(name.endswith(("weight", "gain")))
            parameter.data.copy_(torch.from_numpy(np.asarray(values)))
    return model.eval()


class NoInputs(Exception):
    """No guess has the arguments that a model needs, whatever its size."""


def _accepted(model: Any, candidates: Iterator[Inputs]) -> Inputs:
    failure: Exception = NoInputs("the sweep has no inputs for it")
    for inputs in candidates:
        try:
            call(model, "forward", inputs)
            return inputs
        except Exception as error:
            failure = error
    raise failure


def _require_small(build: Any, *args: Any, **kwargs: Any) -> None:
    with torch.device("meta"):
        model = build(*args, **kwargs)
    count = sum(tensor.numel() for tensor in (*model.parameters(), *model.buffers()))
    if count > MOST_PARAMETERS:
        raise ValueError(f"it has {count // 10**6} million weights")


class Transformers:
    """Torch writes a checkpoint, and both libraries load it as a user would, through the meta device."""

    def __init__(self) -> None:
        import transformers
        from transformers.models.auto import modeling_auto

        tables = ["FOR_CAUSAL_LM_", "FOR_SEQ_TO_SEQ_CAUSAL_LM_", "FOR_SPEECH_SEQ_2_SEQ_", ""]
        tables = [f"MODEL_{table}MAPPING_NAMES" for table in tables]
        tables += [name for name in vars(modeling_auto) if re.fullmatch(r"MODEL_\w+_NAMES", name)]
        self.package, self.classes = transformers, {}
        for table in tables:
            for name, kinds in getattr(modeling_auto, table).items():
                self.classes.setdefault(name, []).append(kinds if isinstance(kinds, str) else kinds[0])

    def names(self) -> list[str]:
        return sorted(self.classes)

    def prepare(self, name: str, folder: Path) -> tuple[Any, Plan]:
        """Find a small instance that runs, and return it with the plan by which `load` builds it again."""
        default = self.package.AutoConfig.for_model(name)
        kinds = [getattr(self.package, kind) for kind in dict.fromkeys(self.classes[name])]
        # A class for the whole configuration, and not the decoder alone.
        kinds = [kind for kind in kinds if kind.config_class is type(default)] or kinds
        if getattr(default, "is_encoder_decoder", False):
            kinds.sort(key=lambda kind: kind.__name__.endswith("ForCausalLM"))
        kind, errors = kinds[0], []
        for recipe in RECIPES:
            try:
                config = type(default).from_dict(shrunk(default.to_dict(), recipe))
                _require_small(kind._from_config, config)
                model = seeded(kind._from_config(config, dtype=torch.float32))
                inputs = _accepted(model, guesses(model.forward, config))
                model.save_pretrained(folder)
                model = kind.from_pretrained(folder)
                return model, {"class": kind.__name__, "calls": self._calls(model, inputs)}
            except Exception as error:
                errors.append(error)
                if isinstance(error, NoInputs | ImportError):
                    break
        raise ExceptionGroup(f"no recipe works: {errors[0]!r}", errors)

    def load(self, name: str, folder: Path, plan: Plan) -> Any:
        kind = getattr(self.package, plan["class"])
        model = kind.from_pretrained(folder)
        kind._from_config(model.config)  # Fresh weights cannot be compared, but making them must work.
        return model

    def _calls(self, model: Any, inputs: Inputs) -> dict[str, list[Inputs]]:
        """Return the inputs to try for each method."""
        calls = {"forward": [inputs], "backward": [inputs]}
        if model.can_generate():
            prompt = {name: guess for name, guess in inputs.items() if name != "decoder_input_ids"}
            if "input_ids" in prompt:
                prompt |= {"input_ids": ("tokens", (1, TOKENS)), "attention_mask": ("ones", (1, TOKENS))}
            calls["generate"] = [prompt]
        for tower, argument in _TOWERS.items():
            if hasattr(model, tower) and argument not in inputs:
                calls[tower] = [*guesses(getattr(model, tower), model.config)]
        return calls


class Timm:
    """A family is the models of one source file whose names start with the same word."""

    def __init__(self) -> None:
        import timm

        self.package = timm

    def names(self) -> list[str]:
        """Return each family's first model, which is usually its smallest."""
        builders = {name: self.package.models.model_entrypoint(name) for name in self.package.list_models()}
        families: dict[tuple[str, str], str] = {}
        for name in sorted(builders, key=lambda name: builders[name].__code__.co_firstlineno):
            word = re.match(r"(tf_|legacy_)?[a-z]+(_?v\d)?", name)
            families.setdefault((builders[name].__module__, word[0]), name)
        return sorted(families.values())

    def prepare(self, name: str, folder: Path) -> tuple[Any, Plan]:
        plan: Plan = {}
        try:
            _require_small(self.package.create_model, name, num_classes=10)
        except ValueError:
            plan["options"] = {"depth": 2}
            _require_small(self.package.create_model, name, num_classes=10, depth=2)
        model = self.load(name, folder, plan)
        channels, *size = model.pretrained_cfg["input_size"]
        sizes = [size] if model.pretrained_cfg.get("fixed_input_size") else [(128, 128), size]
        return model, plan | {
            "calls": {"forward": [{"x": ("noise", (1, channels, *size))} for size in sizes]}
        }

    def load(self, name: str, folder: Path, plan: Plan) -> Any:
        return seeded(self.package.create_model(name, num_classes=10, **plan.get("options", {})))


def call(model: Any, method: str, inputs: Inputs, seed: int = 0) -> Any:
    arguments = tensors(inputs, seed)
    torch.manual_seed(0)
    if method == "backward":
        return _gradients(model, arguments)
    with torch.no_grad():
        if method == "generate":
            settings = {"max_new_tokens": 3, "do_sample": False, "num_beams": 1, "output_logits": True}
            return model.generate(**arguments, **settings, return_dict_in_generate=True)
        if [*arguments] == ["x"]:
            return model(arguments["x"])
        return (model if method == "forward" else getattr(model, method))(**arguments)


def _gradients(model: Any, arguments: dict[str, torch.Tensor]) -> torch.Tensor:
    # torch's batch norm gives wrong gradients for one image, if the incoming gradient is channels-last.
    def make_gradient_contiguous(layer: Any, inputs: Any, output: torch.Tensor) -> None:
        if output.requires_grad:
            output.register_hook(torch.Tensor.contiguous)

    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    with contextlib.ExitStack() as hooks:
        for norm in norms:
            hooks.callback(norm.register_forward_hook(make_gradient_contiguous).remove)
        output = next(part for part in _tensors_in(model(**arguments)) if part.requires_grad)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    incoming = tensors({"grad": ("noise", output.shape)})["grad"]
    pairs = zip(weights, torch.autograd.grad(output, weights, incoming, allow_unused=True), strict=True)
    return torch.cat([sample(torch.zeros_like(weight) if grad is None else grad) for weight, grad in pairs])


def sample(tensor: torch.Tensor) -> torch.Tensor:
    """Return some 500 of a tensor's values, from all over it."""
    return tensor.detach().reshape(-1)[:: tensor.numel() // 500 | 1].clone()


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(part)


def arrays_in(value: Any) -> list[np.ndarray]:
    return [np.array(tensor.detach().numpy()) for tensor in _tensors_in(value)]


PACKAGES = {"transformers": Transformers, "timm": Timm}
