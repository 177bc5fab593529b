"""Corners in which libtorch and Python's torch disagree, or which are easy to get wrong in both."""

import copy
import warnings

import numpy as np
import pytest
import torch

import specnn

PREAMBLE = """
X = lambda *shape: lib.arange(float(np.prod(shape))).reshape(shape)
names = lambda pairs: [name for name, _ in pairs]
stats = lambda m: (m.running_mean, m.running_var, m.num_batches_tracked)
varies = lambda y: [axis for axis in range(y.ndim) if (y != y.narrow(axis, 0, 1)).any()]
m, fc, bn, p = Module(), Linear(2, 2), BatchNorm2d(2), Parameter(lib.ones(1))
tree = Module()
tree.a, tree.b, tree.c = fc, Sequential(bn, ReLU()), Dropout2d()
"""
# Statements, of which the last is the result.
SCRIPTS = [
    "seen = []; tree.apply(lambda m: seen.append(type(m).__name__)); seen, repr(tree)",
    "m.a = m.b = fc; names(m.named_modules()), names(m.named_children()), names(m.named_parameters())",
    "m.register_parameter('a', p); m.register_parameter('a', fc.bias); m.a is fc.bias",
    "m.register_buffer('a', X(1)); m.register_buffer('a', X(2)); m.a",
    "m.register_module('a', fc); m.register_module('a', bn), m.a is bn",
    "m.register_parameter('a', p); m.register_buffer('a', X(1))",
    "m.register_parameter('a', X(1))",
    "m.register_parameter('a', None); names(m.named_parameters()), m.a",
    *(
        f"m.register_{kind}({name!r}, {value})"
        for kind, value in (("parameter", "p"), ("buffer", "X(1)"), ("module", "fc"))
        for name in ("a.b", "")
    ),
    "twin = clone(tree.eval()); [child.training for child in twin.modules()], names(twin.named_modules())",
    "fc.weight.requires_grad = False; [q.requires_grad for q in clone(fc).parameters()]",
    "twin = clone(Sequential(fc, fc)); twin[0].weight is twin[1].weight, twin[0] is fc",
    "lib.manual_seed(1); clone(fc); lib.rand(2)",
    "fc(X(2)).sum().backward(); fc.extra = p; clone(fc).weight.grad, names(clone(fc).named_parameters())",
    "bn(X(2, 2, 1, 2)).sum().backward(); bn.to(lib.float64); stats(bn), bn.bias.grad",
    "fc.to(lib.int32)",
    "repr(AvgPool2d((1, 2, 3)))",
    "AvgPool2d([2])(X(1, 1, 2, 2))",
    "Sequential()(X(2))",
    *(f"BatchNorm2d(2, {eps}).train({on})(X(2, 2, 1, 1))" for eps in (0, -1e-3) for on in (True, False)),
    "BatchNorm2d(2, -1.0)(X(2, 2, 1, 1).double())",
    *(f"bn.track_running_stats = False; bn.train({on})(X(2, 2, 1, 1)), stats(bn)" for on in (True, False)),
    "names(BatchNorm2d(2, bias=False).named_parameters())",
    "bn(X(0, 2, 1, 1)), stats(bn)",
    "bn.momentum = 2.0; bn(X(2, 2, 1, 1)), stats(bn)",
    "BatchNorm2d(2, affine=False, track_running_stats=False)(X(2, 3, 1, 1))",
    *(f"bn({x})" for x in ("X(1, 2, 1, 1)", "X(2, 2, 2)", "X(2, 3, 1, 1)", "X(2, 2, 1, 1).double()")),
    *(f"LocalResponseNorm(2)(X{shape})" for shape in ((0, 2, 2, 2), (1, 0, 2), (2, 3), (0, 2, 2))),
    *(f"LocalResponseNorm({size})(X(1, 2, 2))" for size in (0, -1)),
    *(f"repr(Dropout2d({p}))" for p in ("np.nan", 1.5, -0.1)),
    *(f"varies(Dropout2d()(lib.ones([40, 40, 3, 3, 3][:{rank}])))" for rank in range(1, 6)),
    "Dropout2d()(X(1, 2, 1, 1).long())",
    "x = X(1, 2, 1, 1); Dropout2d().eval()(x) is x, Dropout2d(inplace=True)(x) is x",
    "AvgPool1d(2, divisor_override=1)",
    *(
        f"AvgPool2d({options})(X(1, 3, 3))"
        for options in ("3, divisor_override=-2", "3, 3, 2", "3, 3, -1", "3, 0", "0, 1", "4")
    ),
    *(f"AvgPool2d(2)({x})" for x in ("X(3, 3)", "X(0, 1, 3, 3)", "X(1, 2, 4).long()")),
    "Unfold(2)(X(1, 2, 3))",
    *(
        f"Fold(3, 2)({x})"
        for x in ("X(4, 4)", "X(1, 1, 4, 4)", "X(4)", "X(1, 5, 4)", "X(0, 4, 4)", "X(4, 4).long()")
    ),
    *(f"Fold({options})(X(4, 4))" for options in ("3, 2, stride=0", "5, 2, padding=-1", "2, 5")),
    "BatchNorm2d(3).load_state_dict(bn.state_dict())",
    "Linear(2, 2, False).load_state_dict(fc.state_dict())",
    "bn.load_state_dict(fc.state_dict())",
    "fc.weight, fc.bias",
]


def plain(value, wrap):
    if isinstance(value, tuple | list):
        return [plain(item, wrap) for item in value]
    if isinstance(value, torch.Tensor | specnn.Tensor):
        array = value.detach().numpy()
        return [array.dtype, array.shape, wrap(array.ravel().tolist())]
    return value


def outcome(lib, script, wrap):
    """The result or the exception's type, and the kinds of warning."""
    names = {
        name: getattr(lib.nn, name)
        for name in specnn.nn.__all__
        if name in PREAMBLE + script and name[0].isupper()
    }
    names |= {"lib": lib, "np": np, "clone": copy.deepcopy if lib is torch else specnn.nn.Module.clone}
    lib.manual_seed(0)
    exec(PREAMBLE, names)
    statements, _, last = script.rpartition("; ")
    exec(statements, names)
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            result = plain(eval(last, names), wrap)
        except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            result = type(error)
    return result, {warning.category for warning in warned}


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_outcome_is_python_torchs(script):
    wanted = outcome(torch, script, lambda values: pytest.approx(values, rel=1e-5, abs=1e-6))
    assert outcome(specnn, script, list) == wanted
