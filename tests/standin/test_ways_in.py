"""`as_torch`, `specnn run` and the wheel, and what they refuse."""

import subprocess
import sys

import pytest
import torch

import specnn
from specnn_runtime._standin.placeholders import placeholder
from support.processes import finish, output_of, start_python
from support.projects import command

IN_THIS_PROCESS = """
import importlib, shutil, subprocess, sys
import specnn

assert str(specnn.float32) == "specnn.float32"
specnn.as_torch()
specnn.as_torch()
import torch
from specnn._torch import NAMESPACES

assert torch.Tensor is specnn.Tensor and torch.save is not specnn.save
for name, contents in NAMESPACES.items():
    module = importlib.import_module(name)
    for member in (*contents.exports, *contents.values, *contents.placeholders):
        getattr(module, member)
torch.backends.mkldnn.enabled = False
assert not specnn.backends.mkldnn.enabled

extension = shutil.copy(sys.argv[1], "compiled.so")
for attempt in (lambda: importlib.import_module("compiled"), lambda: torch.ops.load_library(extension)):
    try:
        attempt()
    except (ImportError, OSError) as error:
        print(error, flush=True)
subprocess.run([sys.executable, "-c", "from importlib import metadata; print(metadata.version('torch'))"])
"""


def test_as_torch_gives_every_name_reaches_children_and_refuses_compiled_code(tmp_path):
    lines = output_of(start_python("-c", IN_THIS_PROCESS, torch._C.__file__, cwd=tmp_path)).splitlines()
    refusals = [line.partition(" is compiled against libtorch")[0] for line in lines[:2]]
    assert [*refusals, *lines[2:]] == ["compiled", "compiled.so", "2.13.0+specnn"]


def test_as_torch_refuses_once_the_real_torch_is_imported():
    path = [*sys.path]
    with pytest.raises(RuntimeError, match="already imported"):
        specnn.as_torch()
    assert sys.path == path
    assert str(specnn.float32) == "specnn.float32"


def test_a_placeholder_can_be_named_but_not_used():
    proxy = placeholder("torch.fx", "Proxy")

    class Derived(proxy):
        pass

    assert not isinstance(1, proxy[int] | None)
    assert not hasattr(proxy, "node")
    for use in (proxy, Derived, lambda: proxy.node):
        with pytest.raises(NotImplementedError, match=r"torch\.fx\.Proxy is only a placeholder"):
            use()


@pytest.mark.parametrize("program", [["show.py"], ["-m", "show"]])
def test_run_passes_on_arguments_and_the_exit_code(tmp_path, program):
    source = "import sys, importlib.metadata as m; print(m.version('torch'), __name__, sys.argv[1:]); exit(7)"
    (tmp_path / "show.py").write_text(source)
    arguments = ["-m", "x", "--help", "--", "a b"]
    result = finish(start_python("-m", "specnn_generator", "run", *program, *arguments, cwd=tmp_path))
    assert (result.returncode, result.stdout) == (7, f"2.13.0+specnn __main__ {arguments}\n")


def test_the_wheel_installs_as_torch(tmp_path):
    assert command(tmp_path, "torch-wheel", "wheels").code == 0
    (wheel,) = (tmp_path / "wheels").iterdir()
    assert wheel.stat().st_size < 4096
    options = ["--no-index", "--no-deps", "--disable-pip-version-check", "--target", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, wheel], check=True, capture_output=True)
    code = "import torch, importlib.metadata as m; print(torch.__version__, torch.long, m.requires('torch'))"
    assert output_of(start_python("-c", code, cwd=tmp_path)) == "2.13.0+specnn torch.int64 ['specnn']\n"
