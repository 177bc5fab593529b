import copy
import importlib
import pickle
import re

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import specnn
from specnn_generator.model import ExampleObject
from specnn_generator.torch_target.refusals import refusals
from specnn_generator.trials.case import Call, Case, Subject
from specnn_generator.trials.comparison import require_same
from support.built_in_specs import CATALOG, PROJECT
from support.projects import command, generated_package, snapshot, write_project
from support.user_projects import edit, python, starter_project

BUILT_IN = [spec for spec in CATALOG.specs if not any(refusals(spec))]
CASES = {
    "Swish(3)": (2, 3, 5),
    "Nearness(4, 2)": (3, 4),
    "Block(4, 6)": (3, 4),
    "BatchNorm1d(3)": (4, 3),
    "UnitLength()": (3, 19),
    "LocalResponseNorm(3, alpha=0.5)": (2, 5, 3, 4),
    "AvgPool2d(3, 2, 1, ceil_mode=True)": (2, 3, 6, 7),
    "Fold((4, 5), 2)": (2, 8, 12),
    "MaxPool2d(2, return_indices=True)": (2, 4, 6),
    "LayerNorm(5, bias=False)": (3, 5),
}


TOWER = """
format: 1
module: Tower
doc: Layers with running statistics and dropout.
options:
  width: {type: int}
  p: {type: float, default: 0}
parameters:
  gain: {shape: [], init: ones}
submodules:
  layers: nn.Sequential(nn.Linear(width, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(inplace=True))
  drop: nn.Dropout(p)
forward:
  inputs: {input: [N, width]}
  output: input.shape
  compose: gain * drop(layers(input))
examples:
  - {options: {width: 2}, input: [3, 2]}
"""


NEARNESS = """
format: 1
module: Nearness
doc: How near each row is to each centre.
options:
  features: {type: int}
  count: {type: int}
parameters:
  centres: {shape: [count + 1, features], axes: [K, D], init: normal}
forward:
  inputs: {input: [N, D]}
  output: [N, K]
  formula: exp(-mean((input - centres) ** 2, D))
examples:
  - {options: {features: 4, count: 3}, input: [5, 4]}
"""


def with_settings(root, settings):
    with (root / "pyproject.toml").open("a") as file:
        file.write(settings + "\n")
    return root


def listing(root, *names):
    return with_settings(root, f'targets = ["torch"]\ntorch_modules = {list(names)}')


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    root = starter_project(tmp_path_factory.mktemp("target"), "for_torch")
    (root / "specs/tower.yaml").write_text(TOWER)
    (root / "specs/nearness.yaml").write_text(NEARNESS)
    own = ["Nearness", "Swish", "UnitLength", "Block", "Tower"]
    with generated_package(listing(root, *own, *(s.name for s in BUILT_IN)), "for_torch"):
        yield importlib.import_module("for_torch.torch")


def network(layers):
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Conv2d(2, 4, 3, padding=1),
        layers.Swish(4),
        layers.LocalResponseNorm(3),
        layers.AvgPool2d(2),
        torch.nn.ReLU(inplace=True),
        torch.nn.Flatten(),
        layers.UnitLength(),
        layers.Block(36, 4),
        torch.nn.Linear(36, 1),
    )


@pytest.mark.parametrize("spec", BUILT_IN, ids=lambda spec: spec.name)
def test_built_in_specs_give_specnn_s_results_and_their_declared_shapes(layers, spec):
    for example in spec.examples:
        if example.options.get("inplace") or any(
            isinstance(v, ExampleObject) for v in example.options.values()
        ):
            continue
        case = Case(PROJECT, spec, example)
        call = Call(case, "float32", Subject(torch, getattr(layers, spec.name)))
        if example.options.get("max_norm"):
            with pytest.raises(RuntimeError, match="would overwrite an input, a parameter"):
                call.forward()
            continue
        plain, before = Call(case, "float32"), specnn.manual_seed(0).get_state()
        expected = plain.result()
        if specnn.equal(specnn.get_rng_state(), before):  # Random numbers come from torch's seed instead.
            require_same(call.result(), expected, "in torch", "in specnn")
        with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
            inferred = call.forward()
        assert [(t.shape, t.dtype) for t in inferred] == [(t.shape, t.dtype) for t in call.forward()]


@pytest.mark.parametrize(("text", "shape"), CASES.items())
def test_opcheck(layers, text, shape):
    module = eval(text, vars(layers))
    torch.manual_seed(0)
    results = torch.library.opcheck(*module.custom_op_call(torch.randn(shape, requires_grad=True)))
    assert set(results.values()) == {"SUCCESS"}


def test_a_torch_model_trains(layers):
    model = network(layers)
    x = torch.randn(16, 2, 6, 6).to(memory_format=torch.channels_last)
    y, optimizer, losses = x.mean((1, 2, 3))[:, None] * 8, torch.optim.Adam(model.parameters(), 0.03), []
    for _ in range(60):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 20
    assert (model[1].beta != 1).all()


def test_it_compiles_into_one_graph_for_any_batch(layers):
    model = network(layers)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager", dynamic=True)
    for batch, alpha in ((3, 1e-4), (5, 1e-4), (5, 2.0)):
        model[2].alpha = alpha
        x = torch.randn(batch, 2, 6, 6, requires_grad=True)
        outputs = [run(x) for run in (compiled, model)]
        torch.testing.assert_close(*outputs)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), [x, *model.parameters()]) for y in outputs))


def test_kernels_read_and_write_the_tensors_own_memory_and_backward_repeats_nothing(layers, monkeypatch):
    operators = importlib.import_module("for_torch_operators.unit_length")
    launch, seen = operators.launch, []

    def watched(kernel, count, *arguments, work):
        seen.append([array.ctypes.data for array in arguments if isinstance(array, np.ndarray)])
        launch(kernel, count, *arguments, work=work)

    monkeypatch.setattr(operators, "launch", watched)
    x, upstream = torch.randn(3, 8, requires_grad=True), torch.randn(3, 8)
    y = layers.UnitLength()(x)
    (gradient,) = torch.autograd.grad(y, x, upstream)
    assert seen == [[x.data_ptr(), y.data_ptr()], [upstream.data_ptr(), x.data_ptr(), gradient.data_ptr()]]


def test_it_behaves_as_torch_s_own_module(layers):
    ours, theirs = (lib.LayerNorm(5, dtype=torch.float64) for lib in (layers, torch.nn))
    torch.nn.init.normal_(theirs.weight)
    ours.load_state_dict(theirs.state_dict())
    ours.eps = theirs.eps = 0.5
    x = torch.randn(3, 5, dtype=torch.float64)
    for module in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert repr(module) == repr(theirs)
        torch.testing.assert_close(module(x), theirs(x))
    ours.reset_parameters()
    assert (ours.weight == 1).all()


def test_torch_s_seed_decides_the_initial_values(layers):
    before, weights = specnn.get_rng_state().numpy(), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        weights.append(layers.Linear(3, 2).weight)
    assert [torch.equal(weights[0], other) for other in weights[1:]] == [True, False]
    np.testing.assert_array_equal(specnn.get_rng_state().numpy(), before)


def test_export_symbolic_tracing_and_vmap(layers):
    model, x = network(layers), torch.randn(3, 2, 6, 6)
    for traced in (torch.export.export(model, (x,)).module(), torch.fx.symbolic_trace(model)):
        assert torch.equal(traced(x), model(x))
    torch.testing.assert_close(torch.vmap(layers.UnitLength())(x), layers.UnitLength()(x))


def test_autocast_runs_it_in_float32(layers):
    with torch.autocast("cpu", torch.bfloat16):
        assert layers.Swish(3)(torch.ones(2, 3, dtype=torch.bfloat16)).dtype == torch.float32


def test_bad_calls_get_clear_errors(layers):
    with pytest.raises(ValueError, match="Swish: channels must be at least 1"):
        layers.Swish(0)
    with pytest.raises(TypeError, match="Swish: dtype must be float32 or float64"):
        layers.Swish(3, dtype=torch.bfloat16)
    with pytest.raises(ValueError, match="ReLU: the torch target never overwrites its input"):
        layers.ReLU(inplace=True)
    with pytest.raises(RuntimeError, match="C is 4 in input"):
        layers.Swish(3)(torch.ones(2, 4))
    with pytest.raises(TypeError, match="UnitLength: expected dense tensors, in float32 or float64"):
        layers.UnitLength()(torch.ones(2, dtype=torch.bfloat16))


def test_torch_func_differentiates_it(layers):
    layer, x = layers.Swish(3).double(), torch.randn(2, 3, dtype=torch.float64)
    torch.testing.assert_close(torch.func.jacrev(layer)(x), torch.autograd.functional.jacobian(layer, x))


@pytest.mark.parametrize(
    ("text", "shape"), [("Swish(3)", (2, 3, 2)), ("Nearness(3, 2)", (4, 3)), ("Tower(3)", (4, 3))]
)
def test_second_order_and_forward_mode(layers, text, shape):
    torch.manual_seed(0)
    layer = eval(text, vars(layers)).double().eval()
    state = dict(layer.named_parameters())
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)

    def call(x, *values):
        return torch.func.functional_call(layer, dict(zip(state, values, strict=True)), (x,))

    assert torch.autograd.gradcheck(call, (x, *state.values()), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, (x, *state.values()), check_fwd_over_rev=True, fast_mode=True)


def test_nested_transforms_agree_with_the_formula_in_torch(layers):
    layer, x = layers.Nearness(3, 2).double(), torch.randn(2, 3, dtype=torch.float64)

    def formula(x):
        return (-(x[:, None] - layer.centres).square().mean(2)).exp()

    forward, reverse = torch.func.jacfwd, torch.func.jacrev
    for outer, inner in ((forward, forward), (forward, reverse), (reverse, forward)):
        torch.testing.assert_close(outer(inner(layer))(x), outer(inner(formula))(x))


def test_a_tangent_that_cannot_be_computed_is_refused(layers):
    layer, x = layers.UnitLength(), torch.randn(2, 3)
    for function in (layer, torch.export.export(layer, (x,)).module()):
        with pytest.raises(RuntimeError, match=r"differentiate twice|forward-mode"):
            torch.func.jvp(function, (x,), (x,))
        with pytest.raises(RuntimeError, match=r"differentiate twice|forward-mode"), forward_ad.dual_level():
            function(forward_ad.make_dual(x, x))


def test_submodules_keep_their_names_and_update_their_buffers(layers):
    ours = layers.Tower(3).double()
    theirs = torch.nn.Sequential(torch.nn.Linear(3, 3, bias=False), torch.nn.BatchNorm1d(3), torch.nn.ReLU())
    theirs.double().load_state_dict(ours.layers.state_dict())
    ours.layers[1].momentum = theirs[1].momentum = 0.5
    ours = pickle.loads(pickle.dumps(ours))
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    for run, training in ((ours, True), (compiled, True), (ours, False)):
        x = torch.randn(5, 3, dtype=torch.float64)
        outputs = run.train(training)(x), theirs.train(training)(x)
        torch.testing.assert_close(*outputs)
        pairs = zip(outputs, (ours.layers, theirs), strict=True)
        torch.testing.assert_close(
            *(torch.autograd.grad(y.square().sum(), [*m.parameters()]) for y, m in pairs)
        )
        torch.testing.assert_close(ours.layers.state_dict(), theirs.state_dict())
    assert "(0): Linear(in_features=3, out_features=3, bias=False)" in repr(ours)


def test_dropout_follows_torch_s_seed_and_backward_uses_the_same_mask(layers):
    x, masks = torch.ones(200, requires_grad=True), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        masks.append(layers.Dropout(0.5)(x))
        assert torch.equal(torch.autograd.grad(masks[-1].sum(), x)[0], masks[-1])
    assert [torch.equal(masks[0], other) for other in masks[1:]] == [True, False]


def test_what_would_be_ignored_on_a_submodule_is_refused(layers):
    block = layers.Block(2)
    with pytest.raises(RuntimeError, match="takes no calls or hooks"):
        block.up.register_forward_hook(print)
    block.up = torch.nn.Linear(2, 32)
    with pytest.raises(TypeError, match="Block: up runs inside a custom op"):
        block(torch.ones(1, 2))


def test_unfit_specs_are_refused_together_and_nothing_is_written(tmp_path):
    root = listing(starter_project(tmp_path), "Block", "CTCLoss", "Fodl", "Swish")
    edit(root / "specs/block.yaml", "  output: input.shape\n", "")
    before = snapshot(root)
    outcome = command(root, "generate")
    assert outcome.code == 2
    expected = [
        r"pyproject.toml:\d+:1: CTCLoss cannot target torch: .*cannot take 'input_lengths'",
        r"pyproject.toml:\d+:1: unknown module 'Fodl'; did you mean 'Fold'",
        r"specs/block.yaml:\d+:9: Block cannot target torch: it has no 'output'",
    ]
    assert all(re.match(*pair) for pair in zip(expected, outcome.errors, strict=True)), outcome.errors
    assert snapshot(root) == before


def test_randomness_that_the_generator_cannot_see_is_refused_when_called(tmp_path):
    root = listing(starter_project(tmp_path, "noisy"), "UnitLength")
    edit(root / "specs/unit_length.yaml", "  operator:", "  after: F.dropout(output)\n  operator:")
    with generated_package(root, "noisy"), pytest.raises(RuntimeError, match="draws random numbers"):
        importlib.import_module("noisy.torch").UnitLength()(torch.ones(3))


def test_a_write_to_an_input_is_refused_before_it_happens(tmp_path):
    root = listing(starter_project(tmp_path, "writing"), "UnitLength")
    edit(root / "specs/unit_length.yaml", "  operator:", "  before: input.view(-1).mul_(2)\n  operator:")
    x = torch.ones(3)
    with generated_package(root, "writing"), pytest.raises(RuntimeError, match="would overwrite an input"):
        importlib.import_module("writing.torch").UnitLength()(x)
    assert x.tolist() == [1, 1, 1]


def test_without_a_list_every_spec_is_taken_and_specnn_s_side_needs_no_torch(tmp_path):
    root = with_settings(starter_project(tmp_path), 'targets = ["torch"]')
    assert command(root, "generate").code == 0
    assert {"Block", "Swish", "UnitLength"} <= {
        *re.findall(r"class (\w+)", (root / "starter/torch.py").read_text())
    }
    script = "import sys, starter; starter.nn.Swish(2); print('torch' in sys.modules)"
    assert python(root, "-c", script).stdout == "False\n"


def test_a_project_may_hold_only_built_in_modules_and_imports_nothing_private(tmp_path):
    root = listing(write_project(tmp_path), *(spec.name for spec in BUILT_IN))
    (root / "specs").rmdir()
    assert command(root, "generate").code == 0
    text = (root / "generated/layers/torch.py").read_text()
    assert not re.search(r"\._(?!run|reset_parameters|_init__)|_functions|_operators", text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('targets = ["troch"]', "unknown target 'troch'; did you mean 'torch'?"),
        ('targets = "torch"', "targets must be a list of names, got 'torch'"),
        ('torch_modules = ["Fold"]', 'torch_modules needs targets = ["torch"]'),
    ],
)
def test_bad_settings(tmp_path, settings, message):
    outcome = command(with_settings(write_project(tmp_path), settings), "generate")
    assert (outcome.code, outcome.errors) == (2, [f"pyproject.toml:3:1: {message}"])
