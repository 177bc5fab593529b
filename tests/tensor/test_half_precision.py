"""float16 and bfloat16: computed in float32, and rounded once."""

import copy
import io
import tracemalloc

import numpy as np
import pytest
import torch

import specnn
from specnn import nn
from specnn.nn import functional as F
from support.processes import output_of, start_python
from support.side_by_side import normal

halves = pytest.mark.parametrize("dtype", [specnn.float16, specnn.bfloat16], ids=str)


def drawn(dtype, *shape):
    return specnn.from_numpy(normal(*shape)).to(dtype)


def assert_rounded(got, exact, dtype, steps=1):
    """`got` is `exact`, give or take so many roundings."""
    assert got.dtype is dtype
    eps, exact = specnn.finfo(dtype).eps, exact.detach().numpy()
    np.testing.assert_allclose(got.detach().float().numpy(), exact, steps * eps, steps * eps * exact.std())


@halves
def test_the_conversion_kernels_give_numpys_bits(dtype):
    every = specnn.arange(2**16).to(specnn.uint16).view(dtype)
    np.testing.assert_array_equal(every.float().numpy(), every.numpy().astype(np.float32))
    words = np.random.default_rng(0).integers(0, 2**32, 50_001, np.uint32)
    words[::2] &= 0xFFFF9000  # ties
    with np.errstate(all="ignore"):
        expected = words.view(np.float32).astype(every.numpy().dtype).astype(np.float32)
    np.testing.assert_array_equal(specnn.from_numpy(words.view(np.float32)).to(dtype).float(), expected)


@halves
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.var(1),
        lambda x: x.softmax(1),
        lambda x: x.logsumexp(1),
        lambda x: x.cumsum(1),
        lambda x: x.addcmul(x, x, value=0.3),
        lambda x: specnn.cdist(x, x.flip(1)),
        lambda x: x[:, [0] * 300],
        lambda x: F.layer_norm(x, [5]),
    ],
)
def test_values_and_gradients_are_those_of_float32_rounded(function, dtype):
    narrow = drawn(dtype, 3, 5).requires_grad_()
    wide = narrow.detach().float().requires_grad_()
    got, exact = function(narrow), function(wide)
    assert got.dtype is dtype and specnn.equal(got, exact.to(dtype))
    upstream = drawn(dtype, *got.shape).flip(0)
    got.backward(upstream)
    exact.backward(upstream.float())
    assert_rounded(narrow.grad, wide.grad, dtype)


@halves
def test_pointwise_kernels_convert_as_they_go(dtype):
    input, other = drawn(dtype, 45, 67), drawn(dtype, 67)
    for function in (lambda x, y: F.gelu(x), lambda x, y: x * y, lambda x, y: x.t() + 0.1):
        assert specnn.equal(function(input, other), function(input.float(), other.float()).to(dtype))


@halves
@pytest.mark.parametrize("rows", [1, 4, 5, 31])
@pytest.mark.parametrize(("depth", "columns"), [(1, 70), (33, 1), (300, 67), (1100, 17)])
def test_products_widen_the_right_operand(dtype, rows, depth, columns):
    left, right, bias = drawn(dtype, rows, depth), drawn(dtype, depth, columns), drawn(dtype, columns)
    exact = left.double() @ right.double()
    assert_rounded(left @ right, exact, dtype)
    assert_rounded(left.t().contiguous().t() @ right.expand(2, -1, -1), exact.expand(2, -1, -1), dtype)
    assert_rounded(F.linear(left, right.t().contiguous(), bias), exact + bias, dtype)


@pytest.mark.parametrize("rows", [1, 8])
def test_weights_are_never_widened_whole(rows):
    # Larger than the pool's blocks, so that a copy would be seen being allocated.
    weight = specnn.zeros(2**14 + 1, 2**10, dtype=specnn.bfloat16)
    F.linear(F.embedding(specnn.arange(rows), weight), weight)
    tracemalloc.start()
    F.linear(F.embedding(specnn.arange(rows), weight), weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.nbytes / 4


@halves
def test_a_model_trains_in_it(dtype):
    specnn.manual_seed(0)
    wide = nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, 3)).to(dtype).float()
    narrow, input = copy.deepcopy(wide).to(dtype), drawn(dtype, 16, 5)
    for model, batch in ((wide, input.float()), (narrow, input)):
        optimizer = specnn.optim.SGD(model.parameters(), 0.5, momentum=0.9)
        F.cross_entropy(model(batch), specnn.arange(16) % 3).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    for name in ("0.weight", "1.running_var", "3.bias"):
        assert_rounded(narrow.state_dict()[name], wide.state_dict()[name], dtype, steps=3)
    assert specnn.equal(specnn.freeze(narrow.eval(), input)(input * 2), narrow(input * 2))


def test_autocast_chooses_torchs_dtypes():
    def dtypes(lib):
        layer, norm, input = lib.nn.Linear(4, 4), lib.nn.LayerNorm(4), lib.ones(2, 4)
        with lib.autocast("cpu"):
            hidden = layer(input)
            results = [hidden, hidden.relu(), norm(hidden), hidden + input, input @ input.t()]
            results += [lib.addmm(input, input, layer.weight), input.double() @ input.double().t()]
            results.append(lib.nn.functional.mse_loss(hidden, hidden.detach() + 1))
            with lib.autocast("cpu", enabled=False):
                results.append(layer(input))
        results[-2].backward()
        return [str(t.dtype).partition(".")[2] for t in (*results, layer.weight.grad, layer(input))]

    assert dtypes(specnn) == dtypes(torch)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "complex64", "complex128"])
@pytest.mark.parametrize("library", [specnn, torch])
def test_load_keeps_the_stored_dtype_on_request(name, library):
    stream = io.BytesIO()
    library.save({"values": library.tensor([[1.5, -2], [0.25, 8]]).to(getattr(library, name)).t()}, stream)
    kept, widened = (specnn.load(io.BytesIO(stream.getvalue()), widen=on)["values"] for on in (False, True))
    assert kept.dtype is getattr(specnn, name)
    assert widened.dtype is (kept.dtype if kept.is_complex() else specnn.float32)
    assert kept.tolist() == widened.tolist() == [[1.5, 0.25], [-2, 8]]


def test_ml_dtypes_is_imported_only_when_needed():
    program = "import sys, specnn; specnn.ones(2).half() * 2; print('ml_dtypes' in sys.modules)"
    assert output_of(start_python("-c", program)) == "False\n"
