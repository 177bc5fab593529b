"""The `formula` kind, and the axes of `elementwise`: what they generate, compute and refuse."""

import numpy as np
import pytest

import specnn
from support.projects import command, generated_package, write_project

NEARNESS = """\
format: 1
module: Nearness
options:
  features: {type: int}
  count: {type: int}
  width: {type: float, default: 2}
  mode: {type: str, default: near}
parameters:
  centres: {shape: [count, features], axes: [K, D], init: normal}
forward:
  inputs: {input: ["*batch", D]}
  output: ["*batch", K]
  formula:
    let: {distance: "sum((input - centres) ** 2, D) / D"}
    value: exp(-distance / width)
examples:
  - {options: {features: 3, count: 3}, input: [3, 3]}
"""
FORMULA = NEARNESS[NEARNESS.index("  formula:") : NEARNESS.index("examples")]
VALUE = "    value: exp(-distance / width)\n"

FAULTS = [
    (", axes: [K, D]", "", "9:3: a formula lines tensors up by axis name; add to centres a key such as"),
    ("[K, D]", "[K]", "9:45: centres has the shape [count, features], but 1 axis name(s)"),
    ("[K, D]", "[D, D]", "9:45: centres has the axis D twice"),
    ("[K, D]", "[K, d]", "12:11: the axis d of centres is left over; add it to the output, or remove it"),
    ("[K, D]", "[K, batch]", "9:45: batch is both one axis and a group"),
    ('["*batch", D]', '["*batch", "*rest"]', "11:19: in a formula, a tensor has at most one group"),
    ('["*batch", D]', "{doc: Rows.}", "11:12: a formula lines tensors up by axis name; give input a key"),
    ('["*batch", K]', "[K]", "12:11: the axis *batch of input is left over"),
    ('["*batch", K]', "input.shape", "12:11: the axis K of centres is left over"),
    (
        '["*batch", K]',
        "[batch, K]",
        "12:11: no tensor has this axis of the output: unknown axis 'batch'; did",
    ),
    ('["*batch", K]', "[K, K]", "12:11: the output has the axis K twice"),
    (
        '["*batch", K]',
        "input.shape[:-1]",
        '12:11: a formula\'s output is a list of axes, such as ["*batch", K]',
    ),
    ('  output: ["*batch", K]\n', "", "12:3: add the result's axes, such as 'output: [\"*batch\", K]'"),
    ("2, D)", "2, E)", "14:21: unknown axis 'E'"),
    ("2, D)", "2)", "14:21: sum takes a value and then the axes to remove"),
    ("{distance:", "{K:", "14:11: 'K' already has a meaning here"),
    ("-distance", "-distanse", "15:12: unknown name 'distanse'; did you mean 'distance'?"),
    ("/ width", "/ mode", "15:5: mode is of type str, not a number"),
    ("/ width", "* sqrt(-1)", "15:12: 'sqrt(-1)' cannot be computed"),
    (FORMULA, "  formula: width\n", "13:12: a formula needs an input"),
    (VALUE, VALUE + "    derivatives: {imput: 1}\n", "16:19: unknown input or parameter 'imput'; did you"),
    (
        FORMULA,
        '  formula: {value: "sum(input * centres / sum(centres, K), D)", derivatives: {centres: 1}}\n',
        "13:79: a reduction mixes the values of centres",
    ),
    (
        FORMULA,
        "  formula: [{when: width, value: input}]\n",
        "13:3: every formula but the last needs a 'when'",
    ),
]


@pytest.mark.parametrize(("old", "new", "expected"), FAULTS, ids=[fault[2][:50] for fault in FAULTS])
def test_a_fault_is_reported_where_it_is(tmp_path, old, new, expected):
    assert old in NEARNESS
    errors = command(write_project(tmp_path, a=NEARNESS.replace(old, new, 1)), "generate").errors
    assert any(error.startswith(f"specs/a.yaml:{expected}") for error in errors), errors


def test_code_and_reference_show_the_formula(tmp_path):
    assert command(write_project(tmp_path, a=NEARNESS), "generate").code == 0
    code, page = (
        (tmp_path / "generated/layers/_modules/a.py").read_text(),
        (tmp_path / "docs/reference/a.md").read_text(),
    )
    assert '    distance = maths.sum((input - centres) ** 2, "D") / maths.size("D")\n' in code
    assert "    return maths.exp(-distance / width)\n" in code
    assert "\n    output = exp(-distance / width)\n" in page
    assert "\n    grad_input = " in page and "\n    grad_centres = " in page


def test_tensors_line_up_by_name(tmp_path):
    with generated_package(write_project(tmp_path, a=NEARNESS)) as layers:
        layer, rows = layers.nn.Nearness(3, 4), specnn.randn(2, 5, 3)
        gaps = rows.numpy()[..., None, :] - layer.centres.detach().numpy()
        np.testing.assert_allclose(layer(rows).detach().numpy(), np.exp(-(gaps**2).mean(-1) / 2), rtol=1e-5)
        with pytest.raises(RuntimeError, match="D is 4 in input"):
            layer(specnn.ones(2, 4))


@pytest.mark.parametrize("axis", ["3", "count"])
def test_an_axis_named_by_a_number_or_an_option_has_that_size(tmp_path, axis):
    spec = "format: 1\nmodule: Total\noptions: {count: {type: int, default: 3}}\n"
    spec += f"forward: {{inputs: {{input: [N, {axis}]}}, output: [N], formula: 'sum(input, {axis})'}}"
    with generated_package(write_project(tmp_path, a=spec)) as layers:
        assert layers.nn.Total()(specnn.ones(2, 3)).tolist() == [3, 3]
        with pytest.raises(RuntimeError, match=r"must have size 3 on axis 1, got shape \[2, 4\]"):
            layers.nn.Total()(specnn.ones(2, 4))


def test_a_case_names_the_axes_of_what_before_makes_and_after_takes(tmp_path):
    spec = """\
format: 1
module: Energy
options: {root: {type: bool, default: false}}
forward:
  inputs: {input: ["*"]}
  output: "[len(input), 1]"
  before: rows = input.flatten(1)
  formula:
    - {when: root, axes: {rows: [N, D]}, output: [N], value: "sqrt(sum(rows ** 2, D))"}
    - {axes: {rows: [N, D]}, value: "sum(rows ** 2, D)"}
  after: output.unsqueeze(1)
"""
    with generated_package(write_project(tmp_path, a=spec)) as layers:
        results = [layers.nn.Energy(root)(specnn.ones(2, 3, 3)).tolist() for root in (True, False)]
        assert results == [[[3], [3]], [[9], [9]]]


WEIGHTED = """\
format: 1
module: Weighted
options: {width: {type: int}}
KIND:
  weight: {shape: [width], init: ones}
forward:
  inputs: {input: AXES}
  elementwise:
    value: weight * input
examples:
  - {options: {width: 3}, input: EXAMPLE}
"""


def weighted(kind, axes, example):
    return WEIGHTED.replace("KIND", kind).replace("AXES", axes).replace("EXAMPLE", str(example))


@pytest.mark.parametrize(
    ("kind", "axes", "example", "along"),
    [
        ("buffers", '[N, width, "*"]', [2, 3, 3], 1),
        ("buffers", '[N, C, "*"]', [2, 3, 3], 1),
        ("buffers", '[N, C, "*"]', [2, 5, 3], 2),
        ("buffers", "[N, C, L]", [2, 3, 5], 1),
        ("buffers", '["*"]', [2, 3, 3], 2),
        ("parameters", '["*batch", width]', [2, 3, 3], 2),
        ("parameters", '["*batch", D]', [2, 3, 3], 2),
        ("parameters", '["*batch", D]', [2, 3, 5], 1),
        ("parameters", "[width, T, D]", [3, 3, 3], 0),
        ("parameters", '["*"]', [2, 3, 3], 1),
    ],
)
def test_an_elementwise_vector_lies_along_the_axis_that_the_spec_shows(tmp_path, kind, axes, example, along):
    with generated_package(write_project(tmp_path, a=weighted(kind, axes, example))) as layers:
        layer = layers.nn.Weighted(3)
        layer.load_state_dict({"weight": specnn.tensor([1.0, 2, 3])})
        assert (np.moveaxis(layer(specnn.ones(3, 3, 3)).detach().numpy(), along, -1) == [1, 2, 3]).all()


def test_a_vector_whose_axis_nothing_shows_fails_the_test_until_it_is_named(tmp_path):
    spec = weighted("parameters", "[N, T, D]", [2, 3, 3])
    with generated_package(write_project(tmp_path, a=spec)):
        assert "weight lies along T, but no example tells that from D" in command(tmp_path, "test").out
    with generated_package(write_project(tmp_path, a=spec.replace("init:", "axes: [D], init:"))):
        assert command(tmp_path, "test").code == 0


def test_the_test_command_passes_a_formula_and_finds_a_wrong_kernel(tmp_path, monkeypatch):
    with generated_package(write_project(tmp_path, a=NEARNESS)):
        outcome = command(tmp_path, "test")
        assert outcome.code == 0 and "no axes" not in outcome.out and "no second" not in outcome.out, outcome
        monkeypatch.setattr(np, "exp", np.expm1)
        assert "Nearness: formula: the output at [0, 0] is " in command(tmp_path, "test").out


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        # Right wherever N is D, as in the example.
        ("{value: 'sum(input, D) / N', derivatives: {input: 1 / D}}", "with input [2, 3]: gradients: "),
        ("{value: 'sum(input ** 2, D)', derivatives: {input: 2 * detach(input)}}", "second order: along a"),
    ],
)
def test_the_test_command_tells_axes_apart_and_checks_the_second_order(tmp_path, formula, expected):
    spec = "format: 1\nmodule: Total\nexamples: [{input: [4, 4]}]\n"
    spec += f"forward: {{inputs: {{input: [N, D]}}, output: [N], formula: {formula}}}"
    with generated_package(write_project(tmp_path, a=spec)):
        assert expected in command(tmp_path, "test").out
