"""The code in the README, in the tutorial and on the other pages for authors of modules."""

import re
import shlex

import specnn
from specnn_generator.cli import COMMANDS
from specnn_runtime import kit
from support.documents import code_blocks
from support.projects import REPOSITORY, command, generated_package, write_project
from support.user_projects import edit, python, run_generated, starter_project


def test_the_readme():
    names = {}
    exec(code_blocks("../README.md", "python")[0], names)
    images = names["torch"].randn(2, 3, 32, 32)
    assert names["model"][0].weight.grad.any()
    assert names["fast"](images).allclose(names["model"](images), atol=1e-5)


def test_the_readmes_spec(tmp_path):
    with generated_package(write_project(tmp_path, norm=code_blocks("../README.md", "yaml")[0])) as layers:
        assert layers.nn.GlobalResponseNorm(3)(specnn.ones(2, 4, 4, 3)).shape == (2, 4, 4, 3)


def test_the_tutorial(tmp_path):
    lines = [shlex.split(line) for block in code_blocks("tutorial.md", "sh") for line in block.splitlines()]
    start, (_, folder), *commands, training = lines
    (spec, reducing), (script,) = code_blocks("tutorial.md", "yaml"), code_blocks("tutorial.md", "python")
    assert len(spec.splitlines()) <= 25

    assert command(tmp_path, *start[1:]).code == 0
    root = tmp_path / folder
    (root / "specs/snake.yaml").write_text(spec)
    for line in commands:
        assert run_generated(root, *line[1:]).code == 0
    (root / "train.py").write_text(script)
    assert float(python(root, *training[1:], check=True).stdout.split()[1]) < 0.01

    (root / "specs/nearness.yaml").write_text(reducing)
    assert run_generated(root, "test", "Nearness").code == 0
    edit(root / "specs/nearness.yaml", "output: [N, K]", "output: [N]")
    (message,) = code_blocks("tutorial.md", "text")
    assert command(root, "generate").errors == [" ".join(message.split())]


def test_the_operator_on_its_page(tmp_path):
    root = starter_project(tmp_path)
    (source,), (spec,) = code_blocks("operators.md", "python"), code_blocks("operators.md", "yaml")
    (root / "starter_operators/shifting.py").write_text(source)
    (root / "specs/lag.yaml").write_text(spec)
    outcome = run_generated(root, "test", "Lag")
    assert outcome.code == 0, outcome.out


def test_the_kernel_on_its_page():
    names = {"__name__": "page"}
    exec(code_blocks("kernels.md", "python")[0], names)
    assert names["out"].tolist() == [[2] * 21, [3] * 21]


def test_the_torch_target_on_its_page(tmp_path):
    root = starter_project(tmp_path, "my_layers")
    (settings,), (script,) = code_blocks("torch-target.md", "toml"), code_blocks("torch-target.md", "python")
    with (root / "pyproject.toml").open("a") as file:
        file.write(settings)
    names = {}
    with generated_package(root, "my_layers"):
        exec(script, names)
    assert all(parameter.grad.any() for parameter in names["model"].parameters())


def test_the_command_line_page_lists_every_command():
    page = (REPOSITORY / "docs/command-line.md").read_text("utf-8")
    assert set(re.findall(r"^\| \[`specnn ([\w-]+)", page, re.MULTILINE)) == set(COMMANDS)


def test_the_kit_has_every_name_that_its_page_lists():
    page = (REPOSITORY / "docs/kernels.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    listed = set(re.findall(r"`@?(\w+)(?:\(.*?\))?`", first_cells))
    assert listed - {*kit.__all__} == {*kit.vector.__all__} - {"Vector"}
