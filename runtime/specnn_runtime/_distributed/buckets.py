"""Sending many arrays in few messages."""

from collections.abc import Iterable, Iterator

import numpy as np

from specnn_runtime._distributed.job import Job
from specnn_runtime._native import Array, empty
from specnn_runtime._operators.formula.arithmetic import multiply
from specnn_runtime._operators.large.copying import copy_to


def average(job: Job, arrays: Iterable[Array], bucket_bytes: float) -> None:
    """Replace each array by its mean over the ranks."""
    for bucket in _buckets(arrays, bucket_bytes):
        message, parts = _message(bucket)
        share = np.array(1 / job.size, message.dtype)
        for part, array in zip(parts, bucket, strict=True):
            multiply(array, share, out=part)
        job.all_reduce("the averaging of gradients", message)
        for part, array in zip(parts, bucket, strict=True):
            copy_to(array, part)


def broadcast(job: Job, arrays: Iterable[Array], bucket_bytes: float) -> None:
    """Replace each array by that of rank 0."""
    for bucket in _buckets(arrays, bucket_bytes):
        message, parts = _message(bucket)
        if job.rank == 0:
            for part, array in zip(parts, bucket, strict=True):
                copy_to(part, array)
        job.broadcast("the broadcast of a model's state", message, 0)
        if job.rank != 0:
            for part, array in zip(parts, bucket, strict=True):
                copy_to(array, part)


def _buckets(arrays: Iterable[Array], most_bytes: float) -> Iterator[list[Array]]:
    """Each bucket has one dtype. An array above the limit gets a bucket to itself."""
    bucket: list[Array] = []
    held = 0
    for array in sorted(arrays, key=lambda array: array.dtype.str):
        if bucket and (held + array.nbytes > most_bytes or array.dtype != bucket[0].dtype):
            yield bucket
            bucket, held = [], 0
        bucket.append(array)
        held += array.nbytes
    if bucket:
        yield bucket


def _message(bucket: list[Array]) -> tuple[Array, list[Array]]:
    """Return flat memory for a bucket, and each array's part of it."""
    ends = np.cumsum([array.size for array in bucket]).tolist()
    message = empty((ends[-1],), bucket[0].dtype)
    return message, [
        message[end - a.size : end].reshape(a.shape) for a, end in zip(bucket, ends, strict=True)
    ]
