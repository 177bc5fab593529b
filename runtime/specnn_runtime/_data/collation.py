"""Turning samples into a batch."""

import copy
from collections import deque
from collections.abc import Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import numpy as np

from specnn_runtime._tensor import Tensor, as_operand
from specnn_runtime._tensor.functions.joining import stack


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays and numbers along a new first axis, inside any mappings and sequences."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.ndarray):
        return stack([as_operand(sample, "default_collate: a sample") for sample in batch])
    if isinstance(first, np.number | np.bool_ | int | float):
        return as_operand(np.array(batch), "default_collate: a sample")
    if isinstance(first, Mapping):
        return _like(first, {key: default_collate([sample[key] for sample in batch]) for key in first})
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            lengths = sorted({len(sample) for sample in batch})
            raise RuntimeError(f"default_collate: samples must be equally long, got lengths {lengths}")
        return _like(first, [default_collate(column) for column in zip(*batch, strict=True)])
    raise TypeError(
        f"default_collate: expected tensors, arrays, numbers, strings, mappings or sequences, "
        f"got {type(first).__name__}; pass a collate_fn"
    )


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays and numbers in one sample into tensors."""
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "biuf":
        return as_operand(np.asarray(data), "default_convert: data")
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like(data, [default_convert(value) for value in data])
    return data


def _like(sample: Any, contents: Any) -> Any:
    """Return a dict or a list in the sample's class, if one can be made. A tuple gives a list."""
    if isinstance(sample, tuple):
        return type(sample)(*contents) if hasattr(sample, "_fields") else contents
    if type(sample) is type(contents):
        return contents
    try:
        can_copy = isinstance(sample, dict | deque) or hasattr(sample, "__dict__")
        if not (can_copy and isinstance(sample, MutableMapping | MutableSequence)):
            return type(sample)(contents)
        result = copy.copy(sample)
        # A class that wraps a container would share it with its copy, and the sample would be overwritten.
        for name, value in getattr(result, "__dict__", {}).items():
            if isinstance(value, dict | list):
                vars(result)[name] = copy.copy(value)
        for key, value in contents.items() if isinstance(contents, dict) else enumerate(contents):
            result[key] = value
    except TypeError:
        return contents
    return result
