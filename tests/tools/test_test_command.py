"""`specnn test` passes the starter project, and points at each kind of fault that is put into it."""

import os
import re

import pytest

from support.projects import command
from support.user_projects import edit, python, run_generated, starter_project

OPERATOR = "starter_operators/unit_length.py"
FORWARD_STORE = "v.store(out, at, v.load(x, at, left) * scale, left)"
FORWARD_LAUNCH = "    launch(forward_rows, len(x), x, as_rows(out), float(eps), work=x.size)\n"


@pytest.fixture
def root(tmp_path):
    return starter_project(tmp_path)


def failure(root, name):
    outcome = run_generated(root, "test", name)
    assert outcome.code == 1, outcome
    assert outcome.out.endswith("0 passed, 1 failed.\n")
    return outcome.out


def test_the_starter_project_passes(root):
    outcome = run_generated(root, "test")
    assert outcome.code == 0, outcome.out
    assert outcome.out.endswith("3 passed, 0 failed.\n")
    assert re.search(r"ok   Swish \(\d+ checks; no reference check: the spec names none\)", outcome.out)
    assert re.search(r"ok   UnitLength \(\d+ checks\)", outcome.out)


def test_a_vector_overrun_is_caught_without_being_asked_for(root):
    edit(root / OPERATOR, FORWARD_STORE, "v.store(out, at, v.load(x, at, left) * scale)")
    environment = {key: value for key, value in os.environ.items() if key != "SPECNN_CHECK_BOUNDS"}
    done = python(root, "-m", "specnn_generator", "test", "UnitLength", env=environment)
    assert done.returncode == 1
    assert re.search(
        rf"specs/unit_length.yaml:\d+:5: UnitLength: call: IndexError: .*"
        rf"<kernel forward_rows at {OPERATOR}:\d+>",
        done.stdout,
    )


def test_an_index_out_of_range_names_its_kernel(root):
    edit(
        root / OPERATOR,
        "squared = dot(x, x, row) + eps",
        "squared = dot(x, x, row) + eps + 0 * x[row + 1, 0]",
    )
    assert re.search(r"IndexError: .*<kernel backward_rows", failure(root, "UnitLength"))


@pytest.mark.parametrize(
    ("name", "slope"),
    [
        ("input", "gate + input * gate * (1 - gate)"),  # Right at beta = 1.
        ("beta", "1.001 * input * input * gate * (1 - gate)"),
    ],
)
def test_a_wrong_derivative_is_named(root, name, slope):
    edit(root / "specs/swish.yaml", "    value: ", f"    derivatives: {{{name}: {slope}}}\n    value: ")
    assert re.search(
        rf"specs/swish.yaml:\d+:5: Swish: gradients: the gradient of {name} at \[.*\] is \S+, "
        rf"but finite differences give \S+; correct derivatives.{name}\n",
        failure(root, "Swish"),
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "def unit_length(input: Array, *, eps: float)",
            "def unit_length(input, *, epsilon, eps)",
            "needs the setting 'epsilon'",
        ),
        (
            "def unit_length(input: Array, *, eps: float)",
            "def unit_length(input, weight, *, eps)",
            r"takes the inputs \(input, weight\), but the spec passes \(input\)",
        ),
        ("*, eps: float) -> Array:\n    #", "eps: float) -> Array:\n    #", "backward asks for 'eps'"),
        ("*, eps: float", "eps: float", "passes 'eps' as a setting, so it must follow a '\\*'"),
        (
            "*, eps: float",
            "*, epsi: float",
            rf"\({OPERATOR}:\d+\) does not fit the spec: .*'eps'; did you mean 'epsi'",
        ),
        (
            "def in_numpy",
            "unit_length = unit_length.forward\n\n\ndef in_numpy",
            "not an operator; decorate it",
        ),
        ("@operator()", "@operator", r"write @operator\(\) with parentheses"),
        ("import math", "import maths", rf"ModuleNotFoundError: .*'maths' \(raised at {OPERATOR}:3\)"),
    ],
)
def test_an_operator_that_does_not_fit_its_spec(root, old, new, message):
    edit(root / OPERATOR, old, new)
    assert re.search(
        rf"specs/unit_length.yaml:4:9: UnitLength: operator: .*{message}", failure(root, "UnitLength")
    )


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("out = out.astype(np.float64)", "call: output must be float32 for float32 input, but is float64"),
        (
            "out.flat[7] += (out.dtype == np.float32) / 100",
            r"precision: the output at \[1, 2\] is \S+ in float32",
        ),
        ("return", "forward must return one array, got None"),
        ("return out, x", "forward must return one array, got several; name them in @operator"),
        ("launch(as_rows, 1)", "launch: expected a function decorated with @kernel, got <function as_rows"),
        ("input *= 2", "inputs: the call overwrote input"),
        (
            "out[..., 8:] = 0",
            r"with input resized to \[3, \d+\]: reference: the output at \[0, 8\] is 0 here",
        ),
    ],
)
def test_a_faulty_forward_pass(root, statement, message):
    edit(root / OPERATOR, FORWARD_LAUNCH, f"{FORWARD_LAUNCH}    {statement}\n")
    assert re.search(message, failure(root, "UnitLength"))


def test_one_wrong_element_of_a_gradient_is_found(root):
    launch = "as_rows(grad), x, as_rows(out), float(eps), work=x.size)\n"
    edit(root / OPERATOR, launch, f"{launch}    out.flat[13] += 0.01\n")
    assert re.search(r"input at \[2, 3\] is .*correct the operator's backward", failure(root, "UnitLength"))


def test_a_backward_function_that_overwrites_its_gradient(root):
    edit(root / OPERATOR, "out\n\n\ndef in_numpy", "np.positive(out, out=grad)\n\n\ndef in_numpy")
    assert "inputs: backward overwrote the gradient that it was given" in failure(root, "UnitLength")


def test_an_example_outside_the_domain_is_not_blamed_on_the_derivative(root):
    edit(root / "specs/block.yaml", "input + down(inner)", "input.log()")
    assert "gradients: the output holds NaN" in failure(root, "Block")


def test_a_missing_backward_function(root):
    edit(root / OPERATOR, "@unit_length.define_backward\n", "")
    assert "the output depends on input, but input gets no gradient" in failure(root, "UnitLength")


def test_an_operator_that_ignores_strides(root):
    edit(root / OPERATOR, "@operator()", "@operator(strided=True)")
    edit(root / OPERATOR, "return array.reshape(", 'return array.ravel("K").reshape(')
    assert re.search("strides: the output at .* on strided input", failure(root, "UnitLength"))


def test_a_kernel_that_depends_on_its_share_of_the_range(root):
    edit(root / OPERATOR, "math.sqrt(dot(x, x, row) + eps)", "math.sqrt(dot(x, x, row - start) + eps)")
    assert re.search("threads: the output at .* on 3 threads, but .* on one", failure(root, "UnitLength"))


def test_state_that_a_checkpoint_loses(root):
    spec = root / "specs/block.yaml"
    edit(
        spec,
        "forward:\n",
        "buffers:\n  shift: {shape: [features], init: normal, persistent: false}\nforward:\n",
    )
    edit(spec, "input + down(inner)", "shift + down(inner)")
    assert re.search("saving: the output at .* after save and load", failure(root, "Block"))


def test_a_wrong_declared_shape(root):
    edit(root / "specs/block.yaml", "output: input.shape", "output: [N, hidden]")
    assert "Block: call: output is declared as [3, 6], but has shape [3, 4]" in failure(root, "Block")


def test_a_torch_reference_that_disagrees(root):
    (root / "specs/bent.yaml").write_text(
        "format: 1\nmodule: Bent\nreference: torch.nn.Tanh\nexamples: [{input: [3]}]\n"
        "forward: {inputs: {input: ['*']}, output: input.shape, compose: F.relu(input)}\n"
    )
    assert re.search(
        r"Bent: reference: the output at \[0\] is \S+ here, but \S+ in torch.nn.Tanh", failure(root, "Bent")
    )


def test_a_spec_without_examples_fails(root):
    edit(root / "specs/block.yaml", "examples:\n  - {options: {features: 4, hidden: 6}, input: [3, 4]}\n", "")
    assert "Block: there is nothing to test; add 'examples'" in failure(root, "Block")


@pytest.mark.parametrize("subcommand", ["test", "bench"])
def test_unknown_names_and_stale_code_are_refused(root, subcommand):
    outcome = command(root, subcommand, "Swsh")
    assert (outcome.code, outcome.errors) == (2, ["specs:1:1: unknown module 'Swsh'; did you mean 'Swish'?"])
    edit(root / "specs/swish.yaml", "value: input * gate", "value: gate")
    outcome = command(root, subcommand)
    assert outcome.code == 2
    assert outcome.errors[0].endswith("run 'specnn generate'")
