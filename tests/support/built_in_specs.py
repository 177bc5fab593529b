"""The built-in specs, shared out among several test files so that parallel workers split them."""

import pytest

from specnn_generator.catalog import load_catalog
from specnn_generator.project import find_project
from specnn_generator.trials.checks import check_spec
from support.projects import REPOSITORY

PROJECT = find_project(REPOSITORY)
CATALOG = load_catalog(PROJECT)
_SHARES = {
    "activation": "activations",
    "softmax": "activations",
    "loss": "losses",
    "distance": "losses",
    "pooling": "spatial",
    "padding": "spatial",
    "resampling": "spatial",
    "shape": "spatial",
}


def each_spec(share):
    """Parametrise over one share. Every folder that `_SHARES` leaves out belongs to "layers"."""
    files = [file for file in CATALOG.files if _SHARES.get(file.source.split("/")[1], "layers") == share]
    return pytest.mark.parametrize("spec", [s for file in files for s in file.specs], ids=lambda s: s.name)


def failures(spec):
    return "\n".join(map(str, check_spec(PROJECT, spec).failures))
