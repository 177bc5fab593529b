"""What tools see of the package: its version, its source and its types."""

import inspect
import os
import pickle
import pickletools
import subprocess
import sys
from importlib import metadata

import pytest

import specnn
from specnn import nn
from specnn_generator.cli import main
from support.projects import REPOSITORY

PROGRAM = """\
from typing import assert_type

import specnn
from specnn import Tensor, nn


class Masked(nn.Linear):
    def forward(self, input: Tensor, mask: Tensor) -> list[Tensor]:  # type: ignore[override]
        return [super().forward(input) * mask]


x = specnn.ones(1, 3, 8, 8)
assert_type(nn.Conv2d(3, 8, 3)(x), Tensor)
assert_type(nn.LazyLinear(4)(x), Tensor)
assert_type(Masked(8, 8)(x, x), list[Tensor])
assert_type(nn.BatchNorm2d(nn.BatchNorm2dOptions(4), dtype=specnn.float64).eps, float)
assert_type(specnn.__version__, str)
# Each of these must be an error, or its comment is one.
nn.BatchNorm2d(nn.LinearOptions(4, 4))  # type: ignore[call-overload]
nn.Conv2d(3, 8)  # type: ignore[call-overload]
nn.ReLU()(x, x)  # type: ignore[call-arg]
"""


def test_the_version_is_the_installed_one(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"specnn {metadata.version('specnn')}\n"
    assert specnn.__version__ == metadata.version("specnn")
    assert "__version__" not in specnn.__all__


@pytest.mark.parametrize("name", ["Conv2d", "LazyLinear", "LinearOptions", "Sequential", "Module"])
def test_a_class_has_source_and_still_pickles_under_its_public_name(name):
    found = getattr(nn, name)
    assert inspect.getsource(found).startswith(f"class {name}(")
    assert repr(found) == f"<class 'specnn.nn.{name}'>"
    for protocol in (2, 5):
        pickled = pickle.dumps(found, protocol)
        texts = " ".join(text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str))
        assert (pickle.loads(pickled), "specnn.nn" in texts.split(), "._" in texts) == (found, True, False)


def test_a_users_program_passes_a_type_checker(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Without the installed libraries, which would take most of the time.
    options = ["--warn-unused-ignores", "--follow-imports=silent", "--no-site-packages", "--config-file="]
    sources = os.pathsep.join(str(REPOSITORY / folder) for folder in ("generated", "runtime"))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": sources},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
