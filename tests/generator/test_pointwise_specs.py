"""Entries under `pointwise`, which only specnn's own project may have."""

from dataclasses import replace

import pytest

import specnn
from specnn_generator.catalog import load_catalog
from specnn_generator.problems import InvalidInput
from specnn_generator.project import built_in_project
from specnn_generator.writing.rendering import render


def project_with(folder, entry, package="specnn"):
    (folder / "extra.yaml").write_text(f"format: 1\npointwise:\n  cube_root: {entry}\n")
    paths = dict.fromkeys(("root", "specs", "output", "reference", "tensor_package"), folder)
    return replace(built_in_project(), package=package, **paths)


def test_one_entry_gives_every_form(tmp_path):
    entry = """
    doc: The cube root.
    promotion: floats
    formula: numpy.cbrt(input)
    derivatives: {input: 1 / (3 * output ** 2)}"""
    project = project_with(tmp_path, entry)
    files = render(project, load_catalog(project))
    scope = {}
    exec(files[tmp_path / "functions/extra.py"], scope)
    x = specnn.tensor([8.0], requires_grad=True)
    scope["cube_root_"](x * 1).backward()
    assert x.grad.item() == pytest.approx(1 / 12)
    assert scope["cube_root"](specnn.tensor([27]), out=specnn.empty(0)).tolist() == [pytest.approx(3)]
    for name in ("methods.py", "methods.pyi", "specnn/__init__.py", "pointwise.md", "coverage.md"):
        assert "cube_root" in files[tmp_path / name]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{formula: -input}", "needs a 'doc'"),
        ("{doc: D, formula: cbrt(input)}", "unknown function 'cbrt'"),
        ("{doc: D, formula: -input, signature: (x)}", "must be called input"),
        ("{doc: D, formula: -input, signature: '(input, other)'}", "each of input, other"),
        ("{doc: D, formula: -input, derivatives: {other: 1}}", "unknown input 'other'"),
        (
            "{doc: D, formula: -input, derivatives: {input: 'cube_root(input, 1)'}}",
            "takes input, by position",
        ),
        ("{doc: D, compose: helper(input)}", "unknown name 'helper'"),
        ("{doc: D, formula: -input, instead: {input is: input}}", "not valid Python"),
    ],
)
def test_a_mistake_is_located(tmp_path, entry, message):
    with pytest.raises(InvalidInput) as raised:
        load_catalog(project_with(tmp_path, entry))
    [problem] = raised.value.problems
    assert message in problem.message and problem.at.line == 3


def test_other_projects_are_told_to_write_a_module(tmp_path):
    with pytest.raises(InvalidInput, match="write a module with a formula"):
        load_catalog(project_with(tmp_path, "{doc: D, formula: -input}", package="mine"))
