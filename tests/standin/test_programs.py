"""Each of programs.py gives the same on the real torch and under `specnn run`."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from support.processes import output_of, start_python

SCRIPT = Path(__file__).with_name("programs.py")
NAMES = re.findall(r"^@program\ndef (\w+)", SCRIPT.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    launchers = {tmp_path_factory.mktemp("ours"): ["-m", "specnn_generator", "run"]}
    launchers[tmp_path_factory.mktemp("theirs")] = []
    started = [
        start_python(*launcher, SCRIPT, "results", cwd=folder) for folder, launcher in launchers.items()
    ]
    for process in started:
        output_of(process)
    return [pickle.loads((folder / "results").read_bytes()) for folder in launchers]


def assert_same(ours, theirs):
    for result in (ours, theirs):
        if isinstance(result, Exception):
            raise result
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
    else:
        assert ours == theirs


@pytest.mark.parametrize("name", NAMES)
def test_a_program_gives_torchs_results(results, name):
    assert_same(*(side[name] for side in results))


def test_libtorch_is_never_loaded(results):
    assert [side["has libtorch"] for side in results] == [False, True]
