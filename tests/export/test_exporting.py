"""What can be exported, and what is refused."""

import importlib.util
import platform
import shutil
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from specnn_runtime._export.targets import target_called
from specnn_runtime.kit import dispatch, kernel, launch, operator
from support.frozen import ready
from support.libraries import assert_as_frozen, exported, imported, run_in_c
from support.processes import finish, output_of, start, start_python
from support.projects import generated_package
from support.side_by_side import normal
from support.user_projects import starter_project
from support.wired import Wired

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libraries are for Linux")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are x86-64's")

X = normal(3, 20)


def wired(wiring, **parts):
    return Wired(wiring, **parts).eval()


@pytest.mark.parametrize("weights", ["int8", "bfloat16"])
def test_weights_are_stored_in_their_format(tmp_path, weights):
    model, ids = ready(nn.Sequential(nn.Embedding(300, 64), nn.Linear(64, 256))), np.array([[1, 299, 7]])
    library = exported(model, tmp_path / "small", (ids[:, ::-1],), (ids[:, :1],), weights=weights)
    for given in (ids, ids[:, 2:]):
        assert_as_frozen(library, model, given, weights=weights)
    assert (tmp_path / "small/small.weights").stat().st_size < 0.6 * 4 * (300 + 256) * 64
    with pytest.raises(IndexError):
        library.run(ids + 1)


def test_a_frozen_model_keeps_its_format(tmp_path):
    frozen = specnn.freeze(ready(nn.Linear(20, 64)), weights="int8")
    assert_as_frozen(exported(frozen, tmp_path / "small", (X,)), frozen, -X)


def test_steps_with_tables_and_scratch_memory(tmp_path):
    def wiring(m, x):
        resized = F.interpolate(m.norm(x), (9, 7), mode="bicubic")
        return (
            F.adaptive_max_pool2d(resized, 4),
            F.interpolate(x, (7, 9)),
            x.sum(),
            x.argmax(1),
            x.exp2(),
            x[:0],
            m.norm.weight,
        )

    model, x = ready(Wired(wiring, norm=nn.GroupNorm(2, 4))), normal(2, 4, 60, 100)
    library = exported(model, tmp_path / "steps", (x,))
    for given in (-x, x):
        assert_as_frozen(library, model, given)


def test_a_projects_formulas_and_kernels(tmp_path):
    with generated_package(starter_project(tmp_path), "starter") as layers:
        model = ready(nn.Sequential(layers.nn.Swish(20), layers.nn.UnitLength()))
        assert_as_frozen(exported(model, tmp_path / "own", (X,)), model, X * 3)


@kernel
def add_columns(start, stop, x, totals, flag):
    for column in range(start, stop):
        line = np.zeros(len(x), x.dtype)
        line[:] = x[:, column]
        if line[0] > 100:
            raise ValueError(f"column {column} is too large")
        totals[column] += line.sum()
        flag[0] |= line[0] < -100


def with_operator(finishing):
    @operator()
    def totals(x):
        out, flag = np.ones(x.shape[1], x.dtype), np.zeros(1, np.bool_)
        launch(add_columns, len(out), x, out, flag)
        return finishing(x, out, flag)

    return wired(lambda m, x: dispatch(totals, x))


def test_a_kernel_may_add_to_numpys_array_and_may_raise(tmp_path):
    model = with_operator(lambda x, out, flag: out)
    library = exported(model, tmp_path / "own", (X,))
    with pytest.raises(RuntimeError, match="totals: a kernel raised"):
        library.run(X + 200)
    assert_as_frozen(library, model, 2 * X)


@pytest.mark.parametrize(
    "finishing",
    [
        lambda x, out, flag: out + x[0],
        lambda x, out, flag: out * 2,
        lambda x, out, flag: np.multiply(out, 2, out=out),
        lambda x, out, flag: -out if flag[0] else out,
        lambda x, out, flag: out if x.max() < 50 else -out,
        lambda x, out, flag: out if x[0, 0] < 50 else -out,
        lambda x, out, flag: launch(add_columns, len(out), np.array(x), out, flag) or out,
    ],
)
def test_an_operator_that_needs_numpy_is_refused(tmp_path, finishing):
    with pytest.raises(
        RuntimeError, match=r"totals in Wired, from .*test_exporting.py:\d+, cannot be in a lib"
    ):
        specnn.export_library(with_operator(finishing), tmp_path / "out/own", [(X,)])
    assert not [*tmp_path.iterdir()]


def test_a_refusal_names_the_layer_and_keeps_the_earlier_export(tmp_path):
    folder = tmp_path / "network"
    specnn.export_library(nn.ReLU().eval(), folder, [(X,)])
    (folder / "main.c").write_text("mine")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    model = nn.Sequential(nn.ReLU(), Wired(lambda m, x: x.cumprod(1))).eval()
    with pytest.raises(RuntimeError, match=r"cumprod in 1 \(Wired\), from .*test_exporting.py:\d+"):
        specnn.export_library(model, folder, [(X,)])
    assert {path: path.read_bytes() for path in folder.iterdir()} == before

    assert_as_frozen(exported(nn.Tanh().eval(), folder, (X,)), nn.Tanh().eval(), X)
    specnn.export_library(nn.ReLU().eval(), folder, [(X,)])
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


@dataclass
class Holder:
    tensor: object


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"model": nn.ReLU()}, RuntimeError, "train mode"),
        ({"model": wired(lambda m, x: x if x.sum() > 0 else -x)}, RuntimeError, "reads a tensor's values"),
        ({"model": wired(lambda m, x: F.dropout(x))}, RuntimeError, "random numbers"),
        ({"model": wired(lambda m, x: None)}, ValueError, "return a tensor"),
        ({"model": wired(lambda m, x: x.bfloat16())}, TypeError, "got bfloat16"),
        (
            {"model": wired(lambda m, x: (x,) * len(x)), "examples": [(X,), (X[1:],)]},
            ValueError,
            "example 1 has",
        ),
        ({"examples": (X,)}, TypeError, "a tuple of arguments"),
        ({"examples": []}, ValueError, "at least one"),
        ({"examples": [(X,), (-X,)]}, ValueError, "examples 0 and 1 have the same shapes"),
        ({"examples": [(X, Holder(X))]}, TypeError, "in a Holder"),
        ({"folder": "my-network"}, ValueError, "my-network"),
        ({"folder": "mine"}, FileExistsError, "in the way"),
        ({"cpu": "pentium"}, ValueError, "'native'"),
        ({"weights": "int4"}, ValueError, "int4"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, monkeypatch, changes, error, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text("mine")
    with pytest.raises(error, match=words):
        specnn.export_library(
            **{"model": nn.ReLU().eval(), "folder": "network", "examples": [(X,)]} | changes
        )
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["__init__.py", "mine"]


def test_names_stay_text(tmp_path):
    names = ('*/ #error "\\', '"""\nraise SystemExit', "??/", "class", "é", "_default", "np", "a.b", "a_b")
    model = type(names[0] + names[1], (Wired,), {})(
        lambda m, scale, **xs: {k: x * scale for k, x in xs.items()}
    )
    folder, arrays = tmp_path / "names", [X + n for n in range(len(names))]
    library = exported(model.eval(), folder, dict.fromkeys(names, X) | {"scale": 2})
    assert (type(model).__name__, names, names) == (library.MODEL, library.INPUTS, library.OUTPUTS)
    for name, array in zip(names, arrays, strict=True):
        np.testing.assert_array_equal(library.run(*arrays)[name], 2 * array)
    printed = run_in_c(folder, folder / "example.c", tmp_path / "example", "-std=c99").stdout
    assert all(f"{name}: 240 bytes" in printed for name in names)


@on_x86
def test_an_older_instruction_set(tmp_path):
    class Local(nn.Linear):
        pass

    model = ready(Local(20, 7))
    library = exported(model, tmp_path / "old", (X,), cpu="x86-64")
    np.testing.assert_allclose(library.run(-X), model(-X).detach().numpy(), atol=1e-5)
    if shutil.which("objdump"):
        code = output_of(start("objdump", "-d", tmp_path / "old/libold.so"))
        assert "mulps" in code
        assert "vmov" not in code


@on_x86
def test_a_processor_that_lacks_the_instructions_gives_an_error(tmp_path):
    if target_called("x86-64-v4").runs_here:
        pytest.skip("this processor has AVX-512")
    library = exported(nn.ReLU().eval(), tmp_path / "wide", (X,), cpu="x86-64-v4")
    with pytest.raises(RuntimeError, match="this processor lacks"):
        library.run(X)
    if shutil.which("objdump"):
        assert "zmm" in output_of(start("objdump", "-d", tmp_path / "wide/libwide.so"))


def test_without_cc(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    model = nn.Tanh().eval()
    if importlib.util.find_spec("ziglang"):
        assert_as_frozen(exported(model, tmp_path / "network", (X,)), model, X)
    else:
        with pytest.raises(RuntimeError, match=r"specnn\[export\]"):
            exported(model, tmp_path / "network", (X,))


SCRIPT = """
import numpy, specnn, torch, transformers

torch.manual_seed(0)
sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1}
model = transformers.RobertaModel(transformers.RobertaConfig(vocab_size=50, **sizes)).eval()
ids = torch.tensor([[0, 9, 4, 7, 2], [0, 8, 2, 1, 1]])
examples = [{"input_ids": torch.full((2, 5), 3), "attention_mask": torch.ones_like(ids)}]
frozen = specnn.freeze(model, ids, torch.ones_like(ids), weights="int8")
numpy.savez("wanted", ids=ids.numpy(), states=frozen(ids, (ids != 1).long())[0].numpy())
"""


def test_the_command_exports_a_model_of_transformers(tmp_path):
    (tmp_path / "encoder.py").write_text(SCRIPT)
    command = "-m", "specnn_generator", "export"
    output_of(start_python(*command, "encoder.py", "encoder", "--weights", "int8", cwd=tmp_path))
    ids, states = np.load(tmp_path / "wanted.npz").values()
    result = imported(tmp_path / "encoder").run(attention_mask=ids != 1, input_ids=ids)
    assert result._fields == ("last_hidden_state", "pooler_output")
    np.testing.assert_array_equal(result.last_hidden_state, states)

    (tmp_path / "empty.py").write_text("model = None")
    failed = finish(start_python(*command, "empty.py", "empty", cwd=tmp_path))
    assert (failed.returncode, failed.stderr) == (2, "empty.py:1:1: expected the script to set 'examples'\n")
