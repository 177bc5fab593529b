"""Calls that every rank makes together. None of them records gradients."""

import enum
import operator
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._distributed.job import Job
from specnn_runtime._distributed.process_group import job_of
from specnn_runtime._native import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Tensor


class ReduceOp(enum.Enum):
    """How `all_reduce` and `reduce` combine the ranks' values."""

    SUM = enum.auto()
    AVG = enum.auto()
    PRODUCT = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()


_FOR_NUMBERS = {"SUM": "SUM", "AVG": "SUM", "PRODUCT": "PROD", "MIN": "MIN", "MAX": "MAX"}
_FOR_BOOLS = {"SUM": "LOR", "PRODUCT": "LAND", "MIN": "LAND", "MAX": "LOR"}


class Work:
    """What a call with `async_op=True` returns. The call has already finished."""

    def wait(self, timeout: Any = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def barrier(group: Any = None, async_op: bool = False) -> Work | None:
    """Wait until every rank is here."""
    job_of("barrier", group).meet("barrier")
    return Work() if async_op else None


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Work | None:
    """Replace `tensor` by the combination of every rank's."""
    _store(tensor, _combined(job_of("all_reduce", group), "all_reduce", tensor, op))
    return Work() if async_op else None


def reduce(
    tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Work | None:
    """Replace `tensor` on rank `dst` by the combination of every rank's."""
    job = job_of("reduce", group)
    combined = _combined(job, f"reduce to {_rank(job, 'reduce', dst)}", tensor, op)
    if job.rank == dst:
        _store(tensor, combined)
    return Work() if async_op else None


def broadcast(tensor: Tensor, src: int, group: Any = None, async_op: bool = False) -> Work | None:
    """Replace `tensor` by that of rank `src`."""
    job, values = job_of("broadcast", group), _flat("broadcast", tensor)
    job.broadcast(f"broadcast from {_rank(job, 'broadcast', src)}", values, src)
    if job.rank != src:
        _store(tensor, values)
    return Work() if async_op else None


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: Any = None, async_op: bool = False
) -> Work | None:
    """Fill `tensor_list` with every rank's `tensor`. They must all have one size."""
    job = job_of("all_gather", group)
    _require_one_each(job, "all_gather", tensor_list)
    for target in tensor_list:
        _require_room("all_gather", target, tensor, 1)
    for target, values in zip(tensor_list, _gathered(job, "all_gather", tensor), strict=True):
        _store(target, values)
    return Work() if async_op else None


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Any = None, async_op: bool = False
) -> Work | None:
    """Fill `output_tensor` with every rank's `input_tensor`, one after another."""
    name = "all_gather_into_tensor"
    job = job_of(name, group)
    _require_room(name, output_tensor, input_tensor, job.size)
    _store(output_tensor, _gathered(job, name, input_tensor))
    return Work() if async_op else None


def all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    """Fill `object_list` with every rank's `obj`, which is pickled."""
    name = "all_gather_object"
    job, pickled = job_of(name, group), pickle.dumps(obj)
    _require_one_each(job, name, object_list)
    longest = np.array([len(pickled)])
    job.all_reduce(name, longest, "MAX")
    # Unpickling ignores the padding.
    padded = np.frombuffer(pickled.ljust(longest[0]), np.uint8)
    object_list[:] = [pickle.loads(row.data) for row in job.all_gather(name, padded)]


def broadcast_object_list(object_list: list[Any], src: int = 0, group: Any = None) -> None:
    """Replace the items of `object_list` by those on rank `src`, which are pickled."""
    name = "broadcast_object_list"
    job = job_of(name, group)
    is_source = job.rank == _rank(job, name, src)
    pickled = np.frombuffer(pickle.dumps(object_list) if is_source else b"", np.uint8)
    length = np.array([pickled.size])
    job.broadcast(f"{name} of {len(object_list)} from {src}", length, src)
    if not is_source:
        pickled = np.empty(length[0], np.uint8)
    job.broadcast(name, pickled, src)
    if not is_source:
        object_list[:] = pickle.loads(pickled.data)


def _combined(job: Job, name: str, tensor: Tensor, op: ReduceOp) -> Array:
    values = _flat(name, tensor)
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}: op must be a ReduceOp, got {op!r}")
    if op is ReduceOp.AVG and values.dtype.kind in "biu":
        raise TypeError(f"{name}: ReduceOp.AVG needs floating-point values, got {tensor.dtype}")
    operation = (_FOR_BOOLS if values.dtype == bool else _FOR_NUMBERS)[op.name]
    job.all_reduce(f"{name} by {op.name}", values, operation)
    return values / job.size if op is ReduceOp.AVG else values


def _gathered(job: Job, name: str, tensor: Tensor) -> Array:
    return job.all_gather(name, _flat(name, tensor))


def _array(name: str, tensor: Tensor) -> Array:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name}: expected a Tensor, got {type_name(tensor)}")
    return tensor._array


def _flat(name: str, tensor: Tensor) -> Array:
    return _array(name, tensor).flatten()


def _store(tensor: Tensor, values: Array) -> None:
    tensor.detach().copy_(Tensor._wrap(values.reshape(tensor.shape)))


def _rank(job: Job, name: str, rank: int) -> int:
    if not 0 <= operator.index(rank) < job.size:
        raise ValueError(f"{name}: expected a rank from 0 to {job.size - 1}, got {rank}")
    return int(rank)


def _require_one_each(job: Job, name: str, places: Sequence[Any]) -> None:
    if len(places) != job.size:
        raise ValueError(f"{name}: expected a list of {job.size}, one for each rank, got {len(places)}")


def _require_room(name: str, target: Tensor, source: Tensor, copies: int) -> None:
    room, values = _array(name, target), _array(name, source)
    if (room.size, room.dtype) != (copies * values.size, values.dtype):
        raise ValueError(
            f"{name}: expected an output of {copies * values.size} x {values.dtype}, "
            f"got {room.size} x {room.dtype}"
        )
