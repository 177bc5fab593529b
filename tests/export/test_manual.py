"""The way from a model on the hub to a C program, as docs/deployment.md shows it."""

import shlex
import sys

import numpy as np
import pytest

from support.documents import code_blocks
from support.processes import finish, output_of, start, start_python

# The first state's first values, from torch in float32.
WANTED = [0.176, 0.039, 0.078]


@pytest.mark.skipif(sys.platform != "linux", reason="libraries are for Linux")
def test_the_program_on_the_deployment_page(tmp_path):
    (tmp_path / "encoder.py").write_text(code_blocks("deployment.md", "python")[0])
    (tmp_path / "main.c").write_text(code_blocks("deployment.md", "c")[0])
    exporting, compiling, running = map(shlex.split, code_blocks("deployment.md", "sh")[0].splitlines())
    result = finish(start_python("-m", "specnn_generator", *exporting[1:], cwd=tmp_path))
    if result.returncode and "LocalEntryNotFoundError" in result.stderr:
        pytest.skip("the model has not been downloaded, and there is no network")
    assert result.returncode == 0, result.stderr
    output_of(start(*compiling, cwd=tmp_path))
    printed = output_of(start(*running, cwd=tmp_path))
    np.testing.assert_allclose([*map(float, printed.split())], WANTED, atol=0.02)
