"""`specnn init`, and the modules of the project that it makes."""

import inspect
import pickle
import subprocess

import numpy as np
import pytest
import yaml

import specnn
from support.projects import command, generated_package, snapshot
from support.user_projects import edit, python, starter_project


def test_a_new_project_is_up_to_date_and_has_a_spec_of_each_kind(tmp_path):
    root = starter_project(tmp_path)
    assert command(root, "check").code == 0
    forwards = [yaml.safe_load(path.read_text())["forward"] for path in (root / "specs").iterdir()]
    kinds = {key for forward in forwards for key in forward} - {"inputs", "output"}
    assert kinds == {"formula", "compose", "operator"}
    assert "Size of axis 1" in (root / "docs/reference/swish.md").read_text()


def test_each_spec_points_editors_at_the_schema(tmp_path):
    root = starter_project(tmp_path)
    for path in (root / "specs").iterdir():
        schema = path.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        assert (path.parent / schema).read_text() == command(root, "schema").out


def test_ci_and_pre_commit_run_check(tmp_path):
    root = starter_project(tmp_path)
    workflow = yaml.safe_load((root / ".github/workflows/specs.yml").read_text())
    assert {"run": "specnn check"} in workflow["jobs"]["specs"]["steps"]
    hooks = yaml.safe_load((root / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    assert [hook["entry"] for hook in hooks] == ["specnn check"]


def test_ci_never_asks_an_index_for_specnn(tmp_path):
    workflow = yaml.safe_load((starter_project(tmp_path) / ".github/workflows/specs.yml").read_text())
    (install,) = (step for step in workflow["jobs"]["specs"]["steps"] if "pip" in step.get("run", ""))
    assert install["env"] == {"SPECNN_SOURCE": "${{ vars.SPECNN_SOURCE }}"}
    shell = ["/bin/sh", "-c", f"echo {install['run']}"]
    assert subprocess.check_output(shell, env={"SPECNN_SOURCE": "a.whl"}) == b"pip install a.whl .\n"
    assert subprocess.run(shell, env={"SPECNN_SOURCE": ""}, capture_output=True).returncode != 0


@pytest.mark.parametrize(
    ("folder", "package"),
    [("My Layers 2", "my_layers_2"), ("a/b/deep", "deep"), ("3d", "my_layers"), ("random", "my_layers")],
)
def test_the_package_is_named_after_the_folder(tmp_path, folder, package):
    assert command(tmp_path, "init", folder).code == 0
    assert (tmp_path / folder / package / "nn/functional.py").is_file()


@pytest.mark.parametrize("package", ["../up", "class", "specnn", 'a"b', ""])
def test_an_unusable_package_name_is_refused(tmp_path, package):
    outcome = command(tmp_path, "init", "project", "--package", package)
    assert outcome.code == 2
    assert "--package must be" in outcome.errors[0]
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", ["pyproject.toml", "specs/block.yaml", "mine/notes.py", "docs/reference/index.md"]
)
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("precious")
    before = snapshot(tmp_path)
    outcome = command(tmp_path, "init", ".", "--package", "mine")
    assert outcome.code == 2
    assert "exists already" in outcome.errors[0]
    assert snapshot(tmp_path) == before


def test_its_modules_are_full_citizens(tmp_path):
    with generated_package(starter_project(tmp_path), "starter") as package:
        nn = package.nn

        def build():
            return specnn.nn.Sequential(nn.Block(nn.BlockOptions(4).hidden(6)), nn.Swish(4), nn.UnitLength())

        model, x = build(), specnn.randn(5, 4)
        assert str(inspect.signature(nn.Block)).startswith("(features: int, hidden: int = 32, device")
        assert (model[0].options.hidden(), model[1].name()) == (6, "Swish")
        model(x)[:, 0].sum().backward()
        assert all(parameter.grad.numpy().any() for parameter in model.parameters())
        model.save(tmp_path / "model.safetensors")
        loaded = build()
        loaded.load(tmp_path / "model.safetensors")
        assert b"_modules." not in pickle.dumps(model)
        for other in (loaded, pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(other(x).detach().numpy(), model(x).detach().numpy())


def test_editing_a_kernel_or_its_helper_takes_effect_on_the_next_run(tmp_path):
    root = starter_project(tmp_path)
    source, helpers = root / "starter_operators/unit_length.py", root / "starter_operators/helpers.py"
    helpers.write_text("from specnn_runtime.kit import helper\n\n@helper\ndef gain():\n    return 1\n")
    edit(source, "import math\n", "import math\nfrom starter_operators.helpers import gain\n")
    edit(source, "scale = 1 / math.sqrt", "scale = gain() / math.sqrt")

    def first_value():
        call = "starter.nn.UnitLength()(specnn.tensor([3.0, 4.0]))[0].item()"
        return python(
            root, "-Bc", f"import specnn, starter; print(round({call}, 3))", check=True
        ).stdout.strip()

    assert first_value() == "0.6"
    edit(helpers, "return 1", "return 2")
    assert first_value() == "1.2"
    edit(source, "scale = gain() /", "scale = -gain() /")
    assert first_value() == "-1.2"
