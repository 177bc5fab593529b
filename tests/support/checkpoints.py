"""Checkpoints in memory, and the ways in which torch writes them."""

import io

import torch

import specnn

WRITERS = {
    "zip": torch.save,
    "protocol 5": lambda value, file: torch.save(value, file, pickle_protocol=5),
    "legacy": lambda value, file: torch.save(value, file, _use_new_zipfile_serialization=False),
}


def written(write, value):
    file = io.BytesIO()
    write(value, file)
    return file.getvalue()


def loaded(content, **arguments):
    return specnn.load(io.BytesIO(content), **arguments)
