"""Names, argument order and defaults, against torch's."""

import inspect
import typing

import pytest
import torch

import specnn
from support.side_by_side import assert_same, evaluate

LEFT_OUT = {"DataParallel", "CrossMapLRN2d"}
DEPRECATED_OR_ABSTRACT = {"Container", "NLLLoss2d", "RNNBase", "RNNCellBase"}
MODULES = sorted(
    name
    for name, value in vars(torch.nn).items()
    if inspect.isclass(value) and issubclass(value, torch.nn.Module)
    if name not in LEFT_OUT | DEPRECATED_OR_ABSTRACT
)
FUNCTIONALS = specnn.nn.functional.__all__


def arguments(function):
    """Each argument's name, kind and default, or None if torch does not show them."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return None
    if list(parameters) == ["args", "kwargs"]:
        return None
    return [(p.name, p.kind, getattr(p.default, "__name__", p.default)) for p in parameters.values()]


@pytest.mark.parametrize("name", MODULES)
def test_constructor_and_forward(name):
    ours, theirs = getattr(specnn.nn, name), getattr(torch.nn, name)
    if name in ("RNN", "LSTM", "GRU"):
        overload, _ = map(arguments, typing.get_overloads(theirs.__init__))
        assert arguments(ours.__init__) == overload
    elif theirs.__init__ is torch.nn.Module.__init__:
        assert arguments(ours) == []
    else:
        assert arguments(ours) == arguments(theirs)
    if hasattr(specnn.nn, f"{name}Options") and not name.startswith("Lazy"):
        # torch calls PoissonNLLLoss's input log_input, which is also one of its options.
        first = 2 if name == "PoissonNLLLoss" else 0
        assert arguments(ours.forward)[first:] == arguments(theirs.forward)[first:]


def test_every_modules_functional_exists():
    names = {name for name, value in vars(torch.nn.functional).items() if inspect.isroutine(value)}
    helpers = {"assert_int_or_pair", "boolean_dispatch", "handle_torch_function"}
    helpers |= {"has_torch_function", "has_torch_function_unary", "has_torch_function_variadic"}
    without_a_module = {"conv_tbc", "grouped_mm", "native_channel_shuffle", "scaled_grouped_mm", "scaled_mm"}
    assert {name for name in names if name[0] != "_"} - helpers - without_a_module == set(FUNCTIONALS)


# For each functional whose signature torch hides: every argument, in order.
# One bar follows the required ones, and a second precedes those that are keyword-only.
CALLS = {
    "bilinear": "input1=r(2, 3), input2=r(2, 4), weight=r(5, 3, 4) | bias=r(5)",
    "celu_": "input=r(9) | alpha=0.5",
    "channel_shuffle": "input=r(2, 6, 3), groups=2",
    "cosine_similarity": "x1=r(3, 4), x2=r(3, 4) * 2 | dim=0, eps=3.0",
    "elu_": "input=r(9) | alpha=0.5",
    "gelu": "input=r(9) || approximate='tanh'",
    "hardshrink": "input=r(9) | lambd=1.0",
    "hardtanh_": "input=r(9) * 2 | min_val=-0.5, max_val=0.3",
    "leaky_relu_": "input=r(9) | negative_slope=0.3",
    "linear": "input=r(2, 3), weight=r(4, 3) | bias=r(4)",
    "logsigmoid": "input=r(9)",
    "one_hot": "input=tensor([0, 2]) | num_classes=5",
    "pairwise_distance": "x1=r(3, 4), x2=r(4) | p=3.0, eps=0.1, keepdim=True",
    "pdist": "input=r(4, 3) | p=3.0",
    "pixel_shuffle": "input=r(1, 8, 2, 3), upscale_factor=2",
    "pixel_unshuffle": "input=r(1, 2, 4, 6), downscale_factor=2",
    "prelu": "input=r(2, 3), weight=r(3)",
    "relu_": "input=r(9)",
    # Equal bounds make the random slope a known one.
    "rrelu_": "input=r(9) | lower=0.25, upper=0.25, training=True",
    "scaled_dot_product_attention": (
        "query=r(1, 2, 3, 4), key=r(1, 2, 5, 4), value=r(1, 2, 5, 6) "
        "| attn_mask=r(3, 5), dropout_p=0.0, is_causal=False | scale=0.3, enable_gqa=True"
    ),
    "selu_": "input=r(9)",
    "softplus": "input=r(9) | beta=2.0, threshold=1.0",
    "softshrink": "input=r(9) | lambd=1.0",
    "threshold_": "input=r(9), threshold=0.5, value=3.0",
    "adaptive_avg_pool1d": "input=r(2, 3, 7), output_size=3",
}
for dims in (1, 2, 3):
    image = f"input=r(2, 4, *[7] * {dims})"
    pool = f"{image}, kernel_size=3 | stride=2, padding=1"
    CALLS |= {
        f"adaptive_max_pool{dims}d": f"{image}, output_size=3 | return_indices=True",
        f"avg_pool{dims}d": f"{pool}, ceil_mode=True, count_include_pad=False"
        + ", divisor_override=5" * (dims > 1),
        f"max_pool{dims}d": f"{pool}, dilation=2, ceil_mode=True, return_indices=True",
        f"conv{dims}d": f"{image}, weight=r(4, 4, *[2] * {dims}) | bias=r(4), stride=2, padding=1, "
        "dilation=3, groups=1",
        f"conv_transpose{dims}d": f"{image}, weight=r(4, 2, *[2] * {dims}) | bias=r(4), stride=3, padding=2, "
        "output_padding=1, groups=2, dilation=4",
    }
for dims in (2, 3):
    CALLS[f"fractional_max_pool{dims}d"] = (
        f"input=r(2, 4, *[6] * {dims}), kernel_size=2 | output_size=3, output_ratio=None, "
        f"return_indices=True, _random_samples=r(2, 4, {dims}).sigmoid()"
    )


@pytest.mark.parametrize("name", FUNCTIONALS)
def test_functional(name):
    ours, theirs = (arguments(getattr(lib.nn.functional, name)) for lib in (specnn, torch))
    if theirs is not None:
        assert ours == theirs
        return
    required, optional, keyword_only = (f"**dict({part})" for part in [*CALLS[name].split("|"), "", ""][:3])
    everything = f"{required}, {optional}, {keyword_only}"
    assert list(evaluate(f"dict({everything})")(specnn)) == [argument[0] for argument in ours]
    calls = [everything, f"*dict({required}, {optional}).values(), {keyword_only}"]
    if not name.startswith("fractional"):  # It needs one of its optional arguments.
        calls.append(required)
    for call in calls:
        assert_same(evaluate(f"F.{name}({call})"))
