"""What holds for each module in the catalogue, built from its spec's examples."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import specnn
from specnn_generator.trials.case import Call, Case, Subject
from specnn_generator.trials.comparison import require_same
from support.built_in_specs import CATALOG, PROJECT
from support.side_by_side import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

SPECS = [spec for spec in CATALOG.specs if spec.module]
# torch's attributes that the coverage page lists as different.
ABSENT = {"activation_relu_or_gelu", "name", "use_nested_tensor"}


def each(specs):
    return pytest.mark.parametrize("spec", specs, ids=lambda spec: spec.name)


def cases(spec):
    return [Case(PROJECT, spec, example) for example in spec.examples]


def subjects(name):
    return [Subject(lib, getattr(lib.nn, name)) for lib in (specnn, torch)]


def printed(module):
    module.pretty_print(stream := io.StringIO())
    return stream.getvalue()


def shapes(module):
    return [
        (name, tuple(tensor.shape), str(tensor.dtype).split(".")[1])
        for name, tensor in module.state_dict().items()
    ]


def torchs_repr(module):
    return repr(module).replace("NonDynamicallyQuantizableLinear", "Linear")


@each(SPECS)
def test_repr_state_and_attributes_are_torchs(spec):
    for case in cases(spec):
        ours, theirs = (case.new_module(subject, "float32") for subject in subjects(spec.name))
        assert repr(ours) == torchs_repr(theirs)
        assert shapes(ours) == shapes(theirs)
        assert hasattr(ours, "reset_parameters") or not hasattr(theirs, "reset_parameters")
        for name, value in vars(theirs).items():
            if name[0] != "_" and name not in ABSENT and isinstance(value, int | float | str | tuple | None):
                assert getattr(ours, name) == value, name


@each(SPECS)
def test_options_reset_and_clone_give_the_same_module(spec):
    for case in cases(spec):
        module = case.new_module(case.subject, "float32")
        given = {name: case.converted(case.subject, value, "float32") for name, value in case.options.items()}
        required = [given.pop(option.name) for option in spec.options if option.default is None]
        options = getattr(specnn.nn, f"{spec.name}Options")(*required)
        for option in spec.options:
            if option.default_from:
                given.setdefault(option.name, getattr(options, option.default_from)())
        for name, value in given.items():
            assert getattr(options, name)(value) is options
        rebuilt = module.clone()
        rebuilt.reset()
        rebuilt.reset()
        for twin in (type(module)(options), rebuilt):
            assert (repr(twin), printed(twin), shapes(twin)) == (
                repr(module),
                printed(module),
                shapes(module),
            )
        assert rebuilt.training == module.training
        assert module.name() == f"torch::nn::{spec.name}Impl"
        assert printed(module).startswith(f"torch::nn::{spec.name}(")


WORDS = {
    "reduction": ["none", "mean", "sum"],
    "approximate": ["none", "tanh"],
    "nonlinearity": ["tanh", "relu"],
    "activation": ["relu", "gelu"],
    "padding_mode": ["zeros", "reflect", "replicate", "circular"],
}
# They only make results random, are deprecated, or differ from torch's as the coverage page says.
FIXED = {"dropout", "sparse", "size_average", "reduce", "scale_grad_by_freq", "include_last_offset"}


def varied(spec, example, draw):
    """The example with about half of its switches, words, numbers and window settings changed."""
    options = dict(example.options)
    for option in spec.options:
        name, types = option.name, set(option.types)
        if name in FIXED or draw.random() < 0.5:
            continue
        if name in WORDS:
            options[name] = draw.choice(WORDS[name])
        elif "bool" in types:
            options[name] = draw.random() < 0.5
        elif "float" in types:
            options[name] = draw.choice([0.125, 0.25, 0.75, 1.0, 2.0, 3.5])
        elif "sizes" in types and option.length:
            sizes = tuple(draw.randint(name != "padding", 3) for _ in range(option.length))
            options[name] = sizes if len(sizes) > 1 else sizes[0]
    return replace(example, options=options, training=draw.random() < 0.5)


def attempt(action, *arguments):
    """The result, or the type of the refusal."""
    try:
        return action(*arguments)
    except (AssertionError, ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
        return type(error)


def outcome(case, subject):
    """The results, and whether torch drew random numbers for them."""
    call, before = Call(case, "float64", subject), torch.get_rng_state()
    return call.result(), not torch.equal(before, torch.get_rng_state())


@each(SPECS)
def test_random_options_give_torchs_results_or_its_refusal(spec):
    draw, compared = random.Random(spec.name), 0
    for _ in range(12):
        case = Case(PROJECT, spec, varied(spec, draw.choice(spec.examples), draw))
        ours, theirs = (attempt(case.new_module, subject, "float64") for subject in subjects(spec.name))
        if not isinstance(ours, type) and not isinstance(theirs, type):
            ours, theirs = (attempt(outcome, case, subject) for subject in subjects(spec.name))
        if isinstance(ours, type) or isinstance(theirs, type):
            assert ours is theirs, case.example
        elif theirs[1]:
            assert [a.shape for a in ours[0].outputs] == [a.shape for a in theirs[0].outputs]
        else:
            require_same(ours[0], theirs[0], f"with {case.example}", "in torch")
            compared += 1
    assert compared


@each([spec for spec in SPECS if spec.lazy])
def test_lazy_modules_become_what_torchs_do(spec):
    draw, compared = random.Random(spec.name), 0
    taken = {argument.name for argument in spec.lazy.constructor.arguments}
    for _ in range(12):
        case = Case(PROJECT, spec, varied(spec, draw.choice(spec.examples), draw))
        options = {name: value for name, value in case.options.items() if name in taken}

        def first_call(subject, options=options, case=case):
            lib, module = subject.library, subject.target(**options, dtype=subject.library.float64)
            before = repr(module)
            lib.manual_seed(0)
            output = module(lib.from_numpy(case.inputs["input"]).double())
            output.square().sum().backward()
            tensors = [output, *module.state_dict().values()]
            tensors += [parameter.grad for parameter in module.parameters()]
            return before, repr(module), [tensor.detach().numpy() for tensor in tensors]

        ours, theirs = (attempt(first_call, subject) for subject in subjects(spec.lazy.name))
        if isinstance(ours, type) or isinstance(theirs, type):
            assert ours is theirs, case.example
            continue
        assert ours[:2] == theirs[:2]
        for got, want in zip(ours[2], theirs[2], strict=True):
            assert_close(got, want)
        compared += 1
    assert compared


@each(CATALOG.specs)
def test_float16_gives_what_float32_gives(spec):
    case = cases(spec)[0]
    floats = {
        name: v for name, v in (case.state | case.inputs).items() if getattr(v, "dtype", 0) == np.float32
    }
    rounding = {name: np.nan_to_num(array.astype(np.float16) - array) for name, array in floats.items()}
    narrow, wide = Call(case, "float16").result(), Call(case, "float32", shifts=rounding).result()
    pairs = [*zip(narrow.outputs, wide.outputs, strict=True)]
    pairs += [(narrow.gradients[name], array) for name, array in wide.gradients.items() if array is not None]
    for got, exact in pairs:
        assert got.dtype == (np.float16 if exact.dtype == np.float32 else exact.dtype)
        # A composed module rounds at each step.
        scale = np.abs(exact[np.isfinite(exact)]).max(initial=1)
        np.testing.assert_allclose(got.astype(exact.dtype), exact, rtol=0, atol=0.01 * scale)
