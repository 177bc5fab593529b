"""Each case is a line of code, run with `T` as torch and as specnn.

Its values, dtypes, shapes and gradients must agree, or else the type of what it raises.
"""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import torch

import specnn

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

rng = np.random.default_rng(0)
FLOATS = {
    "x": rng.standard_normal((2, 3, 4)),
    "y": rng.standard_normal((2, 3, 4)),
    "u": rng.uniform(0.1, 0.9, (3, 4)),
    "m": rng.standard_normal((4, 4)),
    "v": rng.standard_normal(4),
    "s": np.array(1.5),
    "ties": np.array([[2.0, 0.0, 2.0, -1.0], [0.0, 3.0, 0.0, 3.0]]),
    "odd": np.array([0.0, -2.0, math.inf, -math.inf, math.nan, 1.0]),
    "none": np.zeros((0, 3)),
}
OTHERS = {
    "i": np.array([[3, -7, 0, 5], [1, 2, 2, -4]]),
    "k": np.array([2, 0, 2]),
    "g": rng.integers(0, 3, (2, 3, 2)),
    "b": rng.random((3, 4)) < 0.5,
    "u8": np.array([1, 200], np.uint8),
    "h": np.array([0.1, -0.5], np.float16),
}


def cases(name):
    return (Path(__file__).parent / "cases" / f"{name}.txt").read_text().splitlines()


UNARY = """neg abs sign floor ceil trunc frac round relu square sqrt rsqrt reciprocal exp exp2 expm1 log
log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid erf erfc
erfinv nan_to_num"""
BINARY = "add sub mul div pow remainder fmod atan2 hypot xlogy"
POINTWISE = [
    *(f"T.{name}(u), u.t().{name}(), (u * 1).detach().{name}_(), s.{name}()" for name in UNARY.split()),
    *(f"odd.detach().{name}(), none.{name}()" for name in UNARY.split()),
    *(f"T.{name}(x, u), u.{name}(s), (x.abs() * 1).{name}_(u)" for name in BINARY.split()),
    *cases("pointwise"),
]

REDUCTIONS = [
    *(
        f"x.{name}(), x.{name}(1), x.{name}((0, -1), keepdim=True), "
        f"x.mT.{name}(axis=-1, keepdims=True), s.{name}(0)"
        for name in ["sum", "mean", "amax", "amin", "any", "all", "nansum", "nanmean"]
    ),
    *cases("reductions"),
]

SHAPES = cases("shapes")

# These start from `z = x * 1`, and return it too.
WRITES = cases("writes")

ERRORS = cases("errors") + cases("mathematics_errors")


def namespace(library, dtype):
    names = {name: library.tensor(array.astype(dtype), requires_grad=True) for name, array in FLOATS.items()}
    return (
        names
        | {name: library.tensor(array) for name, array in OTHERS.items()}
        | {"T": library, "np": np, "math": math}
    )


def flattened(result):
    return (
        [leaf for item in result for leaf in flattened(item)]
        if isinstance(result, tuple | list)
        else [result]
    )


def observe(library, dtype, statements, expression):
    """Return each result, with the gradient that it sends to each float input."""
    names = namespace(library, dtype)
    inputs = [names[name] for name in FLOATS]
    exec(statements, names)
    observed = []
    for result in flattened(eval(expression, names)):
        if not library.is_tensor(result):
            observed.append([result])
            continue
        arrays = [result.detach().resolve_conj().numpy()]
        if result.requires_grad:
            real, imaginary = np.random.default_rng(1).standard_normal((2, *result.shape))
            upstream = library.tensor(real + 1j * imaginary if result.is_complex() else real).to(result.dtype)
            gradients = library.autograd.grad(
                result, inputs, upstream, retain_graph=True, materialize_grads=True
            )
            arrays += [gradient.detach().resolve_neg().numpy() for gradient in gradients]
        observed.append(arrays)
    return observed


def assert_agree(dtype, statements, expression):
    ours, theirs = (observe(library, dtype, statements, expression) for library in (specnn, torch))
    for position, (mine, expected) in enumerate(zip(ours, theirs, strict=True)):
        assert len(mine) == len(expected), f"result {position}: only one requires grad"
        for name, actual, desired in zip(["value", *FLOATS], mine, expected, strict=False):
            where = f"result {position}, {name}"
            if isinstance(desired, np.ndarray) and desired.dtype.kind in "fc":
                tolerance = (
                    1e-11 if desired.dtype == dtype == np.float64 and ".float()" not in expression else 1e-5
                )
                np.testing.assert_allclose(actual, desired, tolerance, tolerance, err_msg=where, strict=True)
            else:
                np.testing.assert_array_equal(actual, desired, err_msg=where, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "expression", POINTWISE + REDUCTIONS + SHAPES + cases("mathematics"), ids=lambda line: line[:40]
)
def test_expression(expression, dtype):
    assert_agree(dtype, "", expression)


@pytest.mark.parametrize("expression", cases("narrow"), ids=lambda line: line[:40])
def test_narrow_dtypes_and_edge_cases(expression):
    assert_agree(np.float64, "", expression)


@pytest.mark.parametrize("expression", cases("complex"), ids=lambda line: line[:40])
def test_complex_numbers(expression):
    assert_agree(np.float64, "z, w = T.complex(x, y), T.complex(y, u)", expression)


@pytest.mark.parametrize(
    "numbers", ["z, w, q = x, y, m", "z, w, q = T.complex(x, y), T.complex(y, u), T.complex(m, m @ m)"]
)
@pytest.mark.parametrize("expression", cases("linalg") + cases("spectral"), ids=lambda line: line[:40])
def test_real_and_complex_mathematics(expression, numbers):
    assert_agree(np.float64, f"{numbers}; L, a = T.linalg, z @ w.mH; p = z @ z.mH + T.eye(3)", expression)


def test_a_write_to_the_parts_of_a_complex_tensor():
    assert_agree(np.float64, "z = T.complex(x, y) * 1; z.imag[0] *= u; z.real = y * y", "z")


@pytest.mark.parametrize("statements", WRITES)
def test_writes_in_place(statements):
    assert_agree(np.float64, f"r = None; z = x * 1; {statements}", "z, r")


@pytest.mark.parametrize("expression", ERRORS)
def test_error_type(expression):
    with pytest.raises(Exception) as expected:
        eval(expression, namespace(torch, np.float64))
    with pytest.raises(expected.type):
        eval(expression, namespace(specnn, np.float64))


def test_type_promotion():
    def operands(library):
        names = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
        names += ["bfloat16", "complex64", "complex128"]
        return [library.ones(shape, dtype=getattr(library, name)) for name in names for shape in [(), (2,)]]

    def is_complex_half(*pair):
        names = [str(getattr(operand, "dtype", "")) for operand in pair]
        return any(".float16" in name for name in names) and any("complex" in name for name in names)

    def result_dtypes(library):
        pairs = itertools.product(operands(library), [*operands(library), True, 2, 2.5])
        # Those would give complex32, which specnn lacks.
        pairs = [(a, b) for a, b in pairs if not is_complex_half(a, b)]
        results = [(a + b, b * a, a / b, library.where(a != 0, a, b)) for a, b in pairs]
        return [str(result.dtype).split(".")[1] for result in flattened(results)]

    assert result_dtypes(specnn) == result_dtypes(torch)


@pytest.mark.parametrize("expression", cases("reprs"))
def test_repr(expression):
    ours, theirs = (repr(eval(expression, namespace(library, np.float64))) for library in (specnn, torch))
    assert ours.replace("specnn.", "torch.").split() == theirs.split()
    assert ours.splitlines()[:-2] == theirs.splitlines()[:-2]


def test_long_float32_sums_keep_their_digits():
    values = np.random.default_rng(0).uniform(1, 2, (300_000, 2)).astype(np.float32)
    for result in (specnn.from_numpy(values).sum(0), specnn.from_numpy(values).cumsum(0)[-1]):
        np.testing.assert_allclose(result.numpy(), values.sum(0, np.float64), rtol=2e-7)


def second_order(library, statements, expression):
    """Return, for each result, the gradient of a weighted sum of the gradient of its weighted squares."""
    names, random = namespace(library, np.float64), np.random.default_rng(1)
    inputs = [names[name] for name in FLOATS if name != "odd"]
    exec(statements, names)

    def gradients(tensors, **options):
        total = sum(
            (tensor * library.tensor(random.standard_normal(tensor.shape))).sum() for tensor in tensors
        )
        return library.autograd.grad(total, inputs, retain_graph=True, materialize_grads=True, **options)

    results = [r for r in flattened(eval(expression, names)) if library.is_tensor(r) and r.requires_grad]
    return [gradients(gradients([result * result], create_graph=True)) for result in results]


@pytest.mark.parametrize(
    ("statements", "expression"),
    [("", line) for line in REDUCTIONS + SHAPES if "cdist" not in line]
    + [(f"r = None; z = x * 1; {line}", "z, r") for line in WRITES],
    ids=lambda line: line[-30:],
)
def test_second_order(statements, expression):
    ours, theirs = (flattened(second_order(library, statements, expression)) for library in (specnn, torch))
    for actual, desired in zip(ours, theirs, strict=True):
        tolerance = 1e-5 if ".float()" in expression else 1e-10
        np.testing.assert_allclose(actual.numpy(), desired.numpy(), tolerance, tolerance)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("shape", [(2, 255), (2, 256), (700, 3)])
def test_a_long_sort_is_stable_among_zeros_infinities_and_nans(shape, descending):
    values = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-40, -1e-40, 1.5, -1.5, -2], np.float32)
    x, axis = np.random.default_rng(0).choice(values, shape), int(np.argmax(shape))
    ours, theirs = (
        lib.tensor(x).sort(dim=axis, descending=descending, stable=True) for lib in (specnn, torch)
    )
    assert ours.indices.tolist() == theirs.indices.tolist()


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("count", [0, 1, 8, 9])
def test_isin_with_few_values_and_with_many(count, invert):
    elements, values = [[0.0, -0.0, 3, 8, math.nan], [1, 2, 4, 7, 9]], [*range(count - 1), math.nan][:count]
    ours, theirs = (
        lib.isin(lib.tensor(elements).T, lib.tensor(values), invert=invert) for lib in (specnn, torch)
    )
    assert ours.tolist() == theirs.tolist()
