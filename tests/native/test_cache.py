import os
import subprocess
import sys

import pytest

HELPERS = """
from specnn_runtime._native import helper

OFFSET = 1

@helper
def change(x):
    return 2 * x + OFFSET
"""
# Prints the result, and how many variants were read from the cache.
SCRIPT = """
import helpers
import numpy as np
from specnn_runtime._native import kernel, launch

def scaled_by(factor):
    @kernel
    def fill(start, stop, out):
        out[0] = factor * helpers.change(10)
    return fill

out, hits = np.zeros(2), 0
for index, fill in enumerate([scaled_by(1), scaled_by(3)]):
    launch(fill, 1, out[index:])
    hits += sum(fill._entry.stats.cache_hits.values())
print(*out.astype(int), hits)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(cache=tmp_path / "cache"):
        env = {**os.environ, "SPECNN_CACHE_DIR": str(cache)}
        return subprocess.check_output(
            [sys.executable, "-B", tmp_path / "script.py"], env=env, text=True
        ).split()

    return run


def test_variants_are_reused_until_a_helper_or_a_constant_changes(run, tmp_path):
    assert run() == ["21", "63", "0"]
    assert run() == ["21", "63", "2"]
    (tmp_path / "helpers.py").write_text(HELPERS.replace("2 * x", "4 * x"))
    assert run() == ["41", "123", "0"]
    (tmp_path / "helpers.py").write_text(HELPERS.replace("OFFSET = 1", "OFFSET = 2"))
    assert run() == ["22", "66", "0"]


def test_a_damaged_file_is_compiled_again(run, tmp_path):
    run()
    cut, flipped = sorted((tmp_path / "cache").iterdir())
    cut.write_bytes(cut.read_bytes()[:500])
    flipped.write_bytes(flipped.read_bytes().replace(b"ELF", b"ELG"))
    assert run() == ["21", "63", "0"]
    assert run() == ["21", "63", "2"]


def test_kernels_run_without_a_folder_to_keep_them_in(run, tmp_path):
    assert run(cache=tmp_path / "script.py" / "below a file") == ["21", "63", "0"]


FORMULAS = """
import specnn
from specnn_runtime._native.cache import counting

x = specnn.randn(8, 32, requires_grad=True)
with counting() as tally:
    specnn.nn.functional.silu(x).sum().backward()
print(len(tally.compiled), len(tally.loaded))
"""


def test_a_formulas_kernels_serve_the_next_process(run, tmp_path):
    (tmp_path / "script.py").write_text(FORMULAS)
    assert [run(), run()] == [["2", "0"], ["0", "2"]]
