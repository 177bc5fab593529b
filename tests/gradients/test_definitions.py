"""Each tuned kernel against its definition, and every operator's way to higher orders."""

import importlib
import pkgutil

import numpy as np
import pytest

import specnn
from specnn.autograd import grad, gradgradcheck
from specnn_runtime import _operators, kit
from specnn_runtime._tensor import derivatives  # noqa: F401

OPERATORS = {
    value
    for module in pkgutil.walk_packages(_operators.__path__, f"{_operators.__name__}.")
    for value in vars(importlib.import_module(module.name)).values()
    if isinstance(value, kit.Operator)
}
DEFINED = {op.name: op for op in OPERATORS if op.definition}
LABELS, SEED = specnn.tensor([2, 0, -100, 1]), specnn.tensor(12345)
WEIGHTS = specnn.tensor([0.5, 2.0, 1.0], dtype=specnn.float64)
BLIND_ROW = specnn.tensor([[True] * 5, [False] * 5, [True, False, True, True, False]])
ATTENTION = {"scale": None, "is_causal": False, "enable_gqa": False, "heads_last": False, "dropout_p": 0}
HEADS = [(2, 4, 3, 2), (2, 4, 5, 2), (2, 4, 5, 3)]
LOSS = {"ignore_index": -100, "reduction": "mean", "label_smoothing": 0.25}
RECURRENCE = {"name": "RNN", "reverse": False}

# The operator, its inputs (a shape stands for random numbers), and its settings.
CALLS = [
    ("glu", [(3, 4, 5)], {"dim": -2}),
    ("softmax", [(3, 4, 5)], {"axis": 1}),
    ("softmax", [(3, 4, 5)], {"axis": 2, "logarithm": True}),
    ("layer_norm", [(2, 3, 4), (3, 4), (3, 4)], {"normalized_shape": (3, 4), "eps": 0.01}),
    ("rms_norm", [(2, 3, 4), (4,)], {"normalized_shape": 4, "eps": None}),
    ("group_norm", [(2, 6, 3), (6,), (6,)], {"num_groups": 2, "eps": 0.01}),
    ("instance_norm", [(2, 3, 2, 2), (3,), None, None, None], {"momentum": 0.1, "eps": 0.01}),
    ("batch_norm_training", [(4, 3), None, (3,), None, None], {"momentum": 0.1, "eps": 0.01}),
    ("batch_norm_inference", [(4, 3, 2), (3,), (3,), WEIGHTS, WEIGHTS], {"eps": 0.01}),
    ("local_response_norm", [(2, 5, 3)], {"size": 4, "alpha": 0.5, "beta": 0.75, "k": 2.0}),
    ("prod", [(3, 2, 5)], {"axes": (0, 2), "keepdim": False}),
    ("scatter_product", [(2, 3), (2, 4), specnn.tensor([[0, 2, 0, 0], [1, 1, 2, 0]])], {"axis": 1}),
    ("cumprod", [(2, 7)], {"axis": 1}),
    ("cross_entropy", [(4, 3), LABELS, WEIGHTS], LOSS),
    ("cross_entropy", [(2, 3, 2), LABELS.view(2, 2), None], LOSS | {"reduction": "none"}),
    ("linear_cross_entropy", [(4, 5), (3, 5), (3,), LABELS, WEIGHTS], LOSS | {"rows": 3}),
    ("attention", [*HEADS, (3, 5), None], ATTENTION | {"scale": 0.3, "heads_last": True}),
    ("attention", [*HEADS, BLIND_ROW, None], ATTENTION),
    ("attention", [*HEADS, None, SEED], ATTENTION | {"is_causal": True, "dropout_p": 0.4}),
    (
        "attention",
        [(2, 4, 9, 2), (2, 2, 7, 2), (2, 2, 7, 3), None, SEED],
        ATTENTION | {"enable_gqa": True, "dropout_p": 0.4},
    ),
    (
        "self_attention",
        [(3, 2, 12), (3, 3), SEED],
        {"heads": 2, "batch_first": False, "is_causal": False, "dropout_p": 0.3},
    ),
    (
        "recurrence",
        [(3, 2, 4), None, (2, 2), (2, 3), (12, 4), (12, 2), (12,), (12,), (2, 3)],
        RECURRENCE | {"mode": "LSTM"},
    ),
    (
        "recurrence",
        [(6, 4), specnn.tensor([3, 2, 1]), (3, 2), None, (6, 4), (6, 2), (6,), (6,), None],
        RECURRENCE | {"mode": "GRU", "reverse": True},
    ),
    (
        "recurrence",
        [(3, 2, 4), None, None, None, (3, 4), (3, 3), None, None, None],
        RECURRENCE | {"mode": "RNN_RELU"},
    ),
]


def variable(*shape):
    return specnn.randn(shape, dtype=specnn.float64, requires_grad=True)


def test_every_definition_has_a_call():
    assert {name for name, _, _ in CALLS} == DEFINED.keys()


@pytest.mark.parametrize(("name", "inputs", "settings"), CALLS, ids=[call[0] for call in CALLS])
def test_kernel_agrees_with_its_definition(name, inputs, settings):
    specnn.manual_seed(0)
    op, inputs = DEFINED[name], [variable(*given) if isinstance(given, tuple) else given for given in inputs]
    variables = [input for input in inputs if input is not None and input.requires_grad]

    def observed(result, create_graph=False):
        outputs = [o for o in (result if isinstance(result, tuple) else [result]) if o is not None]
        total = sum(output.sin().sum() for output in outputs)
        return [t.detach().numpy() for t in (*outputs, *grad(total, variables, create_graph=create_graph))]

    expected = observed(op.definition(*inputs, **settings))
    for create_graph in (False, True):
        actual = observed(kit.dispatch(op, *inputs, **settings), create_graph)
        for mine, defined in zip(actual, expected, strict=True):
            np.testing.assert_allclose(mine, defined, 1e-10, 1e-11, strict=True)


def test_only_these_operators_are_differentiable_just_once():
    def has_higher_orders(op):
        offers_operator = type(op).backward_operator is not kit.Operator.backward_operator
        return op.derivative or op.definition or op.linear is not None or offers_operator

    once = {op.name for op in OPERATORS if op.backward and not has_higher_orders(op)}
    assert once == {"ctc_loss", "embedding_bag", "multi_margin", "multilabel_margin", "sync_batch_norm"}


@pytest.mark.parametrize("name", ["dropout", "dropout2d", "alpha_dropout", "rrelu"])
def test_random_layers_keep_their_draw(name):
    def layer(input):
        specnn.manual_seed(1)
        return getattr(specnn.nn.functional, name)(input, training=True) ** 2

    input = variable(2, 3, 2, 2)
    assert grad(layer(input).sum(), input, create_graph=True)[0].allclose(grad(layer(input).sum(), input)[0])
    assert gradgradcheck(layer, input)


@pytest.mark.parametrize(
    "norm", [specnn.nn.LayerNorm(3), specnn.nn.BatchNorm1d(3), specnn.nn.GroupNorm(1, 3)]
)
def test_third_order_of_the_norms(norm):
    def first(input):
        return grad(norm.double()(input).sin().sum(), input, create_graph=True)

    specnn.manual_seed(0)
    assert gradgradcheck(first, variable(4, 3))


def test_an_embeddings_scaled_gradient_has_its_own_derivative():
    picks = specnn.tensor([0, 2, 0, 0])
    assert gradgradcheck(
        lambda table: specnn.nn.functional.embedding(picks, table, scale_grad_by_freq=True), variable(3, 2)
    )


def test_products_have_derivatives_at_zeros():
    input = specnn.tensor([0.0, 2.0, 0.0, 3.0], dtype=specnn.float64, requires_grad=True)
    assert gradgradcheck(lambda input: (input.prod(), input.cumprod(0)), input)
