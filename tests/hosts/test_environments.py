import tomllib

import numpy as np
from packaging.requirements import Requirement

import specnn
from support.processes import finish, start_python
from support.projects import REPOSITORY


def test_numba_disable_jit_is_named():
    script = "import specnn; specnn.nn.Conv2d(1, 1, 2)(specnn.ones(1, 3, 3))"
    last_line = finish(start_python("-c", script, NUMBA_DISABLE_JIT=1)).stderr.splitlines()[-1]
    assert last_line.startswith("RuntimeError: specnn cannot run with NUMBA_DISABLE_JIT")


def test_from_dlpack_is_writable_with_every_numpy_that_we_allow():
    array = np.zeros(2)
    specnn.from_dlpack(array).add_(1)
    assert array.tolist() == [1, 1]
    declared = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    [numpy] = [requirement for requirement in map(Requirement, declared) if requirement.name == "numpy"]
    assert "2.2.4" not in numpy.specifier  # the last whose `from_dlpack` is read-only
