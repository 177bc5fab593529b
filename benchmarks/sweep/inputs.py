"""Guesses at what a model of transformers takes, from its signature and its configuration."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

# For each argument: a kind of tensor, and its shape or its values.
Inputs = dict[str, tuple[str, Any]]

TOKENS = 9
_RARE: Inputs = {
    "bbox": ("ones", (1, TOKENS, 4)),
    "qformer_input_ids": ("tokens", (1, TOKENS)),
    "task_inputs": ("tokens", (1, 77)),
    "input_features_mask": ("ones", (1, 64)),
    "merge_sizes": ("values", [2]),
    "visual_feats": ("noise", (1, 4, 128)),
    "visual_pos": ("noise", (1, 4, 4)),
}


def tensors(inputs: Inputs, seed: int = 0) -> dict[str, torch.Tensor]:
    random = np.random.default_rng(seed)
    makers: dict[str, Callable[[Any], Any]] = {
        "noise": lambda shape: random.standard_normal(shape, np.float32),
        "tokens": lambda shape: random.integers(4, 20, shape),
        "ones": lambda shape: np.ones(shape, np.int64),
        "padding": lambda shape: (np.arange(shape[1]) < [[shape[1]], [shape[1] - 2]]).astype(np.int64),
        "values": np.array,
    }
    return {name: torch.from_numpy(makers[kind](detail)) for name, (kind, detail) in inputs.items()}


def guesses(function: Callable[..., Any], config: Any) -> Iterator[Inputs]:
    """Yield sets of arguments: text beside each other kind of input, text alone, and each other kind."""
    names = inspect.signature(function).parameters.keys()
    others = [guess for guess in _media(config, names) if guess.keys() <= names]

    def text(batch: int) -> Inputs:
        every = {
            "input_ids": ("tokens", (batch, TOKENS)),
            "attention_mask": ("padding" if batch == 2 else "ones", (batch, TOKENS)),
            "decoder_input_ids": ("tokens", (batch, 5)),
        }
        return {name: every[name] for name in every if name in names}

    decoder = {name: guess for name, guess in text(1).items() if name == "decoder_input_ids"}
    if "input_ids" in names:
        yield from (text(1) | other for other in others)
        yield from (text(2), text(1), {"input_ids": ("tokens", (1, TOKENS))})
    yield from (decoder | other for other in others)
    if rare := {name: guess for name, guess in _RARE.items() if name in names}:
        yield from (text(1) | rare | other for other in [{}, *others])


def _media(config: Any, names: Any) -> Iterator[Inputs]:
    def setting(*keys: str, default: Any) -> Any:
        parts = [getattr(config, part, None) for part in ("vision_config", "audio_config", "encoder_config")]
        found = (getattr(part, key, None) for part in (*parts, config) for key in keys)
        return next((value for value in found if value), default)

    def pair(size: Any) -> tuple[int, ...]:
        return tuple(size[-2:]) if isinstance(size, list | tuple) else (size, size)

    channels = setting("num_channels", "in_channels", default=3)
    size, patch = pair(setting("image_size", default=64)), pair(setting("patch_size", default=16))
    frames, mel = setting("num_frames", default=2), setting("num_mel_bins", "feature_size", default=80)
    for name, shape in itertools.product(
        ("pixel_values", "pixel_values_videos"),
        [(channels, *size), (frames, channels, *size), (channels, 224, 224)],
    ):
        yield {name: ("noise", (1, *shape))}
    patches = 16, channels * setting("temporal_patch_size", default=1) * patch[0] * patch[1]
    for name, grid in itertools.product(("pixel_values", "hidden_states"), ("image_grid_thw", "grid_thw")):
        yield {name: ("noise", patches), grid: ("values", [[1, 4, 4]])}
    yield {
        "pixel_values": ("noise", (1, *patches)),
        "pixel_attention_mask": ("ones", (1, 16)),
        "spatial_shapes": ("values", [[4, 4]]),
    }
    yield {"pixel_values": ("noise", (1, channels, *size)), "image_sizes": ("values", [size])}
    for shape in [(4000,), (1, 4000), (setting("max_length", default=64), mel)]:
        yield {"input_values": ("noise", (1, *shape))}
    stacked = setting("feature_projection_input_dim", "input_dim", "input_feat_per_channel", default=mel)
    for shape in [(mel, 2 * setting("max_source_positions", default=32)), (64, mel), (64, stacked)]:
        yield {"input_features": ("noise", (1, *shape))}
    series = setting("context_length", default=32), setting("num_input_channels", default=1)
    yield from ({"past_values": ("noise", (2, *shape))} for shape in (series, series[:1]))
    yield {"inputs_embeds": ("noise", (1, TOKENS, setting("hidden_size", "d_model", default=128)))}
