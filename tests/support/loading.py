"""Datasets and functions for a loader's workers, which must be able to import them under any start method."""

import os
import time

import numpy as np

import specnn
from specnn.utils import data


class Shards(data.IterableDataset):
    def __iter__(self):
        worker = data.get_worker_info()
        return iter(range(7) if worker is None else range(worker.id, 7, worker.num_workers))


class Numerals(data.IterableDataset):
    def __iter__(self):
        return map(int, "0x2")


class PickyError(Exception):
    def __init__(self, path, reason):
        super().__init__(f"{path} is {reason}")


def noise(batch):
    return np.random.rand(), specnn.rand(1).item()


def misbehave(sample):
    match sample:
        case "raise":
            raise KeyError(sample)
        case "raise what cannot be unpickled":
            raise PickyError("a.jpg", "empty")
        case "stop":
            raise StopIteration
        case "return what cannot be pickled":
            return (letter for letter in sample)
        case "die":
            os._exit(3)
        case float():
            time.sleep(sample)
    return sample
