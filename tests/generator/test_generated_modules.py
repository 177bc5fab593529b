"""An outside project's specs, which use every feature of the format, run as users run them."""

import copy
import gc
import inspect
import io
import pickle
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import specnn
from specnn_generator.catalog import load_catalog
from specnn_generator.evaluation import declared_outputs, evaluate
from specnn_generator.model import ExampleTensor
from specnn_generator.project import find_project
from support.projects import SAMPLE_PROJECT, generated_package

X = np.linspace(-2, 2, 24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return shutil.copytree(SAMPLE_PROJECT, tmp_path_factory.mktemp("sample") / "project")


@pytest.fixture(scope="module")
def nn(root):
    with generated_package(root, "sample_layers") as package:
        yield package.nn


def values(tensor):
    return tensor.detach().numpy()


def pretty(module):
    stream = io.StringIO()
    module.pretty_print(stream)
    return stream.getvalue()


def test_generated_code_passes_ruff(root, nn):
    rules = "--select=B,C4,E,F,RUF,SIM,UP,W"
    arguments = ["check", "--isolated", "--no-cache", "--target-version=py311", "--line-length=110", rules]
    done = subprocess.run([sys.executable, "-m", "ruff", *arguments, root / "generated"], capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


def test_a_formula_gives_its_value_and_both_derivatives(nn):
    snake, x = nn.Snake(3), specnn.nn.Parameter(X.copy())
    values(snake.a)[:] = [0.5, 1, 2]
    a = values(snake.a)[:, None]
    output = snake(x)
    output.sum().backward()
    assert_allclose(values(output), X + np.sin(a * X) ** 2 / a, atol=1e-5)
    assert_allclose(values(x.grad), 1 + np.sin(2 * a * X), atol=1e-5)
    by_a = X * np.sin(2 * a * X) / a - np.sin(a * X) ** 2 / a**2
    assert_allclose(values(snake.a.grad), by_a.sum((0, 2)), atol=1e-4)


def test_signatures_keep_required_keyword_only_and_factory_arguments(nn):
    parameters = inspect.signature(nn.Scale2d).parameters
    assert list(parameters) == ["size", "shift_size", "gain", "tag", "device", "dtype", "shift"]
    assert parameters["size"].default is inspect.Parameter.empty
    assert parameters["shift"].kind is inspect.Parameter.KEYWORD_ONLY
    assert "tag" not in inspect.signature(nn.Scale1d).parameters
    assert list(inspect.signature(nn.WeightedLoss).parameters) == ["weight", "average", "reduction"]


def test_state_follows_the_options(nn):
    module = nn.Scale2d(2, dtype=specnn.float64)
    assert (module.size, module.shift_size) == ((2, 2), 2)
    assert list(module.state_dict()) == ["weight", "shift", "calls"]
    assert values(module.weight).tolist() == [[0.25, 0.25]] * 2
    assert [str(values(t).dtype) for t in (module.weight, module.calls)] == ["float64", "int64"]
    assert nn.Scale2d(2, shift=False).shift is None


def test_setup_changes_what_the_functional_gets_but_not_the_option(nn):
    module = nn.Scale1d(4, gain=2.0)
    assert_allclose(values(module(X)), X / 2)
    assert_allclose(values(module.eval()(X)), X)
    assert (module.gain, module.count) == (2.0, 1)
    module.forget()
    assert module.count == 0
    assert nn.Scale1d.like(np.ones(5), gain=3).options == nn.Scale1dOptions((5,)).gain(3)


def test_checks_run_when_and_raise_what_the_spec_says(nn):
    with pytest.raises(RuntimeError, match="Scale1d: gain must be between 0 and 10, got 11"):
        nn.Scale1d(4, gain=11)
    with pytest.raises(RuntimeError, match="scale: gain must be between 0 and 10, got -1"):
        nn.functional.scale(X, X, gain=-1)
    with pytest.raises(ValueError, match="tag must be one of 'plain', 'fancy', got 'odd'"):
        nn.Scale2d(4, tag="odd")
    with pytest.raises(ValueError, match="Scale2d: expected at least 2 axes, got 1"):
        nn.Scale2d(4)(X[0, 0])
    with pytest.warns(UserWarning, match="scale: gain 0 stops learning"):
        nn.Scale1d(4, gain=0)(X)


@pytest.mark.parametrize(
    ("size", "error", "culprit"),
    [(-1, RuntimeError, "weight"), (2**62, RuntimeError, "weight"), (1.5, TypeError, "size")],
)
def test_impossible_shapes_are_refused_by_name(nn, size, error, culprit):
    with pytest.raises(error, match=f"Scale2d: .*{culprit}"):
        nn.Scale2d(size=size)


def test_an_options_setter_checks_mutates_and_chains(nn):
    options = nn.Scale1dOptions(4)
    assert options.gain(0.5).shift(False) is options
    assert (options.gain(), options.shift(), options.size(7).shift_size()) == (0.5, False, 4)
    for name, wrong in (("gain", "1"), ("gain", True), ("shift", 1), ("size", 2.0), ("size", [1, None])):
        with pytest.raises(TypeError, match=f"Scale1dOptions: {name} must be"):
            getattr(options, name)(wrong)
    with pytest.raises(AttributeError, match=r"\.gain\(value\)"):
        options.gain = 2


def test_options_are_copied_on_the_way_in_and_live_afterwards(nn):
    given = nn.Scale1dOptions(4).gain(0.5)
    module = nn.Scale1d(given, dtype=specnn.float64)
    given.gain(1.0)
    live, kept = module.options, copy.copy(module.options)
    assert module.gain == 0.5
    module.gain = 2.0
    assert (live.gain(), kept.gain()) == (2.0, 0.5)
    live.size(3).shift(False)
    assert (module.size, module.shift.shape) == ((3,), (4,))
    module.options = given
    given.gain(5.0)
    assert (module.gain, module.size) == (1.0, (4,))


def test_the_wrong_options_or_extra_arguments_are_refused(nn):
    with pytest.raises(TypeError, match="expected Scale1dOptions, got SnakeOptions"):
        nn.Scale1d(nn.SnakeOptions(2))
    with pytest.raises(TypeError, match="only device= and dtype="):
        nn.Scale1d(nn.Scale1dOptions(2), gain=1.0)
    with pytest.raises(TypeError, match="expected SnakeOptions"):
        nn.Snake(1).options = nn.Scale1dOptions(2)


@pytest.mark.parametrize("value", [{"mine": 1}, specnn.nn.Identity()])
def test_a_subclass_may_have_its_own_options_attribute(nn, value):
    module = nn.Scale1d(4)
    module.options = value
    module.reset()
    assert module.options is value
    assert module(X).shape == X.shape


def test_reset_rebuilds_from_the_options_in_the_current_dtype(nn):
    stack = nn.Stack(3).double()
    stack.options.layers(2).biased(False)
    stack.reset()
    stack.reset()
    assert {name: values(p).item() for name, p in stack.named_parameters()} == {"weight_0": 2, "weight_1": 3}
    assert stack.weight_0.dtype == specnn.float64
    assert_allclose(values(nn.Stack(2)(X)), (X * 2 + 1) * 3 + 1, atol=1e-6)


def test_a_failed_reset_changes_nothing(nn):
    module = nn.Scale1d(4)
    weight = module.weight
    module.options.size(5).shift_size(-1)
    with pytest.raises(RuntimeError, match="shift"):
        module.reset()
    assert module.weight is weight


def test_a_block_composes_built_in_and_own_modules(nn):
    block = nn.Block(3, depth=1)
    hidden = np.where(X > 0, X, X / 4)
    hidden = hidden + np.sin(hidden) ** 2
    assert_allclose(values(block(X)), np.maximum(hidden + X, 0), atol=1e-5)
    assert_allclose(values(nn.Block(3, 1, None)(X, skip=2 * X)), hidden + 2 * X, atol=1e-5)
    assert list(block.state_dict()) == ["first.weight", "snakes.0.a"]


def test_submodules_follow_dtype_and_mode(nn):
    block = nn.Block(3, last=specnn.nn.ReLU(), dtype=specnn.float64).eval()
    block.options.depth(1)
    block.reset()
    assert [name for name, _ in block.named_children()] == ["first", "snakes", "last"]
    assert {p.dtype for p in block.parameters()} == {specnn.float64}
    assert len(block.snakes) == 1
    assert not any(module.training for module in block.modules())


def test_variants_share_an_included_reduction(nn):
    weight = np.float32([1, 2, 3, 4])
    assert_allclose(values(nn.SquareLoss()(X, X / 2)), np.mean(X**2 / 4), rtol=1e-5)
    assert nn.SquareLoss(average=False).reduction == "sum"
    assert_allclose(values(nn.WeightedLoss(reduction="none")(X, -X)), abs(2 * X))
    weighted = nn.WeightedLoss(weight, reduction="none")
    assert_allclose(values(weighted(X, -X)), weight * abs(2 * X))
    assert weighted.double().options.weight() is weighted.weight is dict(weighted.named_buffers())["weight"]


def test_functionals_need_no_module(nn):
    largest, where = nn.functional.largest(X)
    assert (values(largest).tolist(), values(where).tolist()) == (X[..., 3].tolist(), [[3] * 3] * 2)
    x = X.copy()
    nn.functional.doubled(x, inplace=True)
    assert_allclose(x, 2 * X)


def test_a_lazy_module_fills_in_its_parameters_and_becomes_ordinary(nn):
    lazy = nn.LazySnake(nn.LazySnakeOptions(), dtype=specnn.float64)
    parameter = lazy.a
    assert lazy.has_uninitialized_params()
    assert_allclose(values(lazy(X.astype(float))), X + np.sin(X) ** 2, atol=1e-6)
    assert (type(lazy), lazy.channels, type(parameter)) == (nn.Snake, 3, specnn.nn.Parameter)
    assert lazy.a is parameter


def test_a_lazy_module_keeps_loaded_values_and_survives_copies(nn):
    lazy = pickle.loads(pickle.dumps(copy.deepcopy(nn.LazySnake())))
    lazy.load_state_dict(nn.LazySnake().state_dict())
    assert lazy.has_uninitialized_params()
    lazy.load_state_dict({"a": np.full(3, 2.0)})
    assert_allclose(values(lazy(X)), X + np.sin(2 * X) ** 2 / 2, atol=1e-5)


def test_printing(nn):
    module = nn.Scale2d(3, gain=1, shift=False)
    assert repr(module) == "Scale2d((3, 3), gain=1, tag=plain, shift=False)"
    assert pretty(module) == "Scale2d([3, 3], gain=1, tag=plain, shift=false)"
    assert pretty(nn.Scale1d(3, gain=1.23456789e-7)) == "Scale1d(3, gain=1.23457e-07)"
    assert module.name() == "Scale2d"


def test_everything_pickles_under_public_names(nn):
    block = nn.Block(3)
    data = pickle.dumps((block, block.options, nn.functional.snake))
    copied, options, function = pickle.loads(data)
    assert b"_modules." not in data
    assert b"sample_layers.nn" in data
    assert (options, function) == (block.options, nn.functional.snake)
    assert_allclose(values(copied(X)), values(block(X)))


def test_a_module_is_freed_without_the_cycle_collector(nn):
    gc.disable()
    try:
        module = nn.Block(3)
        module.options.depth(1)
        watcher = weakref.ref(module)
        del module
        assert watcher() is None
    finally:
        gc.enable()


def test_the_model_gives_examples_and_output_shapes(root, nn):
    project = find_project(root)
    specs = {spec.name: spec for spec in load_catalog(project).specs}
    (example,) = specs["Scale2d"].examples
    assert (example.inputs, example.training) == ({"input": ExampleTensor((2, 3, 3))}, False)
    assert specs["WeightedLoss"].examples[0].options["weight"] == ExampleTensor((3,), range=(1, 2))
    assert type(evaluate(project, specs["Block"].examples[0].options["last"].source)) is specnn.nn.Softshrink

    def shapes(name, **given):
        return [(o.shape, o.dtype) for o in declared_outputs(project, specs[name], {"input": X, **given})]

    assert shapes("Scale2d", size=5) == [((2, 5, 5), None)]
    assert shapes("largest") == [((2, 3), None), ((2, 3), "int64")]
    assert shapes("SquareLoss", target=X) == [((), None)]


def test_freeze_fuses_a_users_formula(nn):
    specnn.manual_seed(0)
    model = specnn.nn.Sequential(specnn.nn.Conv1d(3, 5, 2), nn.Snake(5)).eval()
    for parameter in model[1].parameters():
        specnn.nn.init.uniform_(parameter, 0.5, 2)
    fast = specnn.freeze(model, 0 * X)
    assert "convolution + snake" in str(fast)
    assert_allclose(values(fast(X)), values(model(X)), atol=1e-5)
