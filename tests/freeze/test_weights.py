"""`freeze(model, weights=...)`: the model with its weights rounded, in less memory."""

import copy
import gc
import io
import pickle
import tracemalloc

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from specnn_runtime._checkpoint.files import save_torch_zip
from support.frozen import steps_in
from support.integer_tiles import using
from support.side_by_side import normal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FORMATS = ["int8", "bfloat16", "float16"]
WORDS, SIZE = 200, 64


class ByColumns(nn.Module):
    """GPT-2's linear layer."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(specnn.randn(inputs, outputs) / 8)
        self.bias = nn.Parameter(specnn.randn(outputs))

    def forward(self, x):
        return specnn.addmm(self.bias, x.view(-1, x.size(-1)), self.weight).view(*x.shape[:-1], -1)


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(WORDS, SIZE)
        self.gate, self.up = nn.Linear(SIZE, 2 * SIZE), nn.Linear(SIZE, 2 * SIZE, bias=False)
        self.down, self.square = ByColumns(2 * SIZE - 1, SIZE), ByColumns(SIZE, SIZE)
        self.head = nn.Linear(SIZE, WORDS, bias=False)
        self.head.weight = self.table.weight

    def forward(self, ids):
        x = self.table(ids)
        x = x + self.down(self.gate(x)[..., 1:] * self.up(x)[..., :-1])
        return self.head(self.square(x).relu())


def made(kind=Language, *args, **keywords):
    specnn.manual_seed(0)
    return kind(*args, **keywords).eval()


def ids(*shape):
    return specnn.tensor(np.random.default_rng(0).integers(0, WORDS, shape))


def error(got, wanted):
    got, wanted = (tensor.detach().double().numpy() for tensor in (got, wanted))
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(("format", "most"), [("int8", 0.03), ("bfloat16", 0.01), ("float16", 0.001)])
def test_eager_calls_and_plans_give_the_model_s_result_but_for_rounding(format, most):
    model = made()
    fast, planned = specnn.freeze(model, weights=format), specnn.freeze(model, ids(1, 1), weights=format)
    for x in (ids(1, 1), ids(3, 7)):
        eager, *others = [fast(x) for _ in range(4)] + [planned(x)]
        assert most / 30 < error(eager, model(x)) < most
        assert all(error(other, eager) < most / 10 for other in others)
    notes = [
        line.partition("  [")[2] for line in str(fast).splitlines() if "linear" in line or "embedding" in line
    ]
    assert notes == [f"{format}]"] * 5
    assert "linear + linear" in steps_in(fast)
    assert "Python" not in str(fast)


@pytest.mark.parametrize("has_examples", [False, True])
def test_no_float32_copy_is_kept(has_examples):
    def frozen():
        table, head = nn.Embedding(2048, 512), nn.Linear(512, 2048, bias=False)
        head.weight = table.weight
        fast = specnn.freeze(nn.Sequential(table, head).eval(), *[ids(1, 2)] * has_examples, weights="int8")
        for _ in range(4):
            fast(ids(1, 2))
        return fast

    frozen()
    tracemalloc.start()
    try:
        fast = frozen()
        gc.collect()
        specnn.empty_cache()
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < 0.3 * 4 * 2**20
    assert "weights of 1.0 MiB: 1.0 MiB in int8" in str(fast)
    assert len(pickle.dumps(fast)) < 0.3 * 4 * 2**20


@pytest.mark.parametrize("format", FORMATS)
def test_copies_give_the_same_bits(format):
    fast = specnn.freeze(made(), weights=format)
    wanted = fast(ids(2, 3))
    for twin in (pickle.loads(pickle.dumps(fast)), copy.deepcopy(fast), specnn.freeze(fast, weights=format)):
        assert twin.head.weight is twin.table.weight
        assert specnn.equal(twin(ids(2, 3)), wanted)
        assert f"[{format}]" in str(twin)


def test_parameters_read_as_the_rounded_values():
    model, other = made(), made()
    fast = specnn.freeze(model, weights="bfloat16")
    wanted = {name: t.bfloat16().float() if t.ndim == 2 else t for name, t in model.state_dict().items()}
    other.load_state_dict(fast.state_dict())
    states = [fast.state_dict(), other.state_dict()]
    for save in (specnn.save, save_torch_zip):
        save(fast.state_dict(), file := io.BytesIO())
        states.append(specnn.load(io.BytesIO(file.getvalue())))
    for state, (name, tensor) in ((state, item) for state in states for item in wanted.items()):
        assert state[name].dtype == specnn.float32
        np.testing.assert_array_equal(state[name].numpy(), tensor.numpy())
    weight, plain = fast.down.weight, wanted["down.weight"]
    assert specnn.equal(weight[3:, 1::2].t() * 2, plain[3:, 1::2].t() * 2)
    assert specnn.equal(weight.half(), plain.half())
    assert str(plain[:2]) == str(weight[:2])
    state = fast.state_dict()
    assert len({tensor.data_ptr() for tensor in state.values()}) == len(state) - 1


def test_writes_and_gradients_are_refused_and_new_weights_are_noticed():
    model = made()
    fast = specnn.freeze(model, weights="int8")
    before = [fast(ids(1, 2)) for _ in range(3)][-1]
    for write in (specnn.Tensor.zero_, lambda w: w.data[0].mul_(2), lambda w: specnn.add(w, 1, out=w)):
        with pytest.raises(RuntimeError, match="stored as int8 cannot be written"):
            write(fast.gate.weight)
    with pytest.raises(ValueError, match="read-only"):
        fast.gate.weight.numpy()[0] = 0
    with pytest.raises(RuntimeError, match="read-only"):
        fast.load_state_dict(model.state_dict())
    assert specnn.equal(fast(ids(1, 2)), before)

    x = specnn.ones(SIZE, requires_grad=True)
    fast.up(x).sum().backward()
    assert error(x.grad, model.up.weight.sum(0)) < 0.02
    with pytest.raises(RuntimeError, match="cannot have a gradient"):
        fast.up.requires_grad_()(x)

    fast.load_state_dict(model.state_dict(), assign=True)
    assert error(fast(ids(1, 2)), model(ids(1, 2))) < 1e-5


@pytest.mark.parametrize("dtype", [specnn.bfloat16, specnn.float64])
def test_a_model_keeps_its_dtype(dtype):
    model = made().to(dtype)
    fast = specnn.freeze(model, weights="int8")
    for _ in range(4):
        assert fast(ids(2, 3)).dtype == fast.head.weight.dtype == dtype
        assert error(fast(ids(2, 3)), model(ids(2, 3))) < 0.03
    assert str(fast).count("[int8]") >= 5


@pytest.mark.parametrize(
    ("format", "odd"), [("float16", 7e4), ("int8", np.inf), ("int8", np.nan), ("bfloat16", 3.4e38)]
)
def test_a_matrix_that_the_format_cannot_hold_stays_as_it_is(format, odd):
    model, x = made(nn.Linear, SIZE, SIZE), specnn.tensor(normal(2, SIZE)) / 8
    model.weight.detach()[1, 2] = odd
    fast = specnn.freeze(model, x, weights=format)
    np.testing.assert_allclose(fast(x).numpy(), model(x).detach().numpy(), 1e-5, 1e-6)
    assert "[packed, float32]" in str(fast)


@pytest.mark.parametrize("format", ["bfloat16", "float16"])
def test_float32_weights_that_came_from_16_bits_are_packed_in_them_at_no_loss(format):
    model, x = made(nn.Linear, 256, 256).to(getattr(specnn, format)).float(), specnn.tensor(normal(1, 256))
    fast = specnn.freeze(model, x)
    assert f"[exact in {format}]" in str(fast)
    assert "128.0 KiB in packed copies" in str(fast)
    assert error(fast(x), model(x)) < 1e-6
    model.weight.detach()[3, 5] = 0.1
    assert "[packed, float32]" in str(specnn.freeze(model, x))


def test_attention_s_projections_are_stored_too():
    model = made(nn.TransformerDecoderLayer, SIZE, 4, SIZE)
    x, memory = specnn.tensor(normal(3, 1, SIZE)), specnn.tensor(normal(5, 1, SIZE))
    fast = specnn.freeze(model, x, memory, weights="float16")
    assert error(fast(x, memory), model(x, memory)) < 1e-3
    assert "packed" not in str(fast)


def test_a_source_is_rounded_again_only_after_a_write():
    class Gated(nn.Linear):
        def forward(self, x):
            x, layer = x * 2, super().forward
            gated = layer(x).relu() * layer(x)
            x[0] += 1
            return gated * layer(x).relu()

    model, x = made(Gated, SIZE, SIZE), specnn.tensor(normal(2, SIZE))
    fast = specnn.freeze(model, x, weights="int8")
    assert error(fast(x), model(x)) < 0.03
    assert steps_in(fast).count("round") == 2


def test_wide_convolutions_of_one_pixel_are_stored_too():
    def network():
        wide = (
            nn.Conv2d(128, 128, 1, stride=2),
            nn.BatchNorm2d(128),
            nn.ReLU(),
            nn.Conv2d(128, 128, 1, padding=1),
        )
        return nn.Sequential(nn.Conv2d(3, 128, 1), *wide, nn.Conv2d(128, 128, 1, groups=2))

    model, x = made(network), specnn.tensor(normal(2, 3, 5, 4))
    fast = specnn.freeze(model, weights="int8")
    for _ in range(4):
        assert error(fast(x), model(x)) < 0.02
    assert str(fast).count("[int8]") == 1
    pixels = model[0](x[0]).detach()
    assert fast[1](pixels).is_contiguous()
    assert error(fast[1](pixels), model[1](pixels)) < 0.02


def test_a_model_that_asks_whether_it_is_traced_is_planned_despite_rounding():
    class Deep(nn.Sequential):
        def forward(self, x):
            return super().forward(x + (1e-5 if specnn.jit.is_tracing() else 0))

    model = made(lambda: Deep(*(nn.Linear(SIZE, SIZE, bias=False) for _ in range(30))))
    with using("bytes"):
        fast = specnn.freeze(model, weights="int8")
        fast(specnn.tensor(normal(64, SIZE)))
    assert "[int8]" in str(fast)


def test_bad_arguments_raise_as_they_do_from_the_model():
    fast = specnn.freeze(made(), weights="int8")
    for _ in range(3):
        fast(ids(1, 2))
    with pytest.raises(IndexError, match=f"from 0 to {WORDS - 1}"):
        fast(specnn.tensor([[0, WORDS]]))
    with pytest.raises(RuntimeError, match="expected an input of shape"):
        fast.up(specnn.ones(3))
    with pytest.raises(RuntimeError, match="one dtype"):
        F.linear(specnn.ones(SIZE).double(), fast.up.weight)
    assert fast.head(fast.table(ids(0, 2))).shape == (0, 2, WORDS)


@pytest.mark.parametrize("bad", ["int4", specnn.int8, True, ["int8"]])
def test_an_unknown_format_is_refused(bad):
    with pytest.raises(ValueError, match="weights must be 'int8', 'bfloat16', 'float16' or None"):
        specnn.freeze(made(), weights=bad)


def test_the_keyword_is_an_example_if_the_model_takes_it():
    class Weighted(nn.Linear):
        def forward(self, x, weights):
            return super().forward(x) * (2 if weights == "int8" else 1)

    model, x = made(Weighted, SIZE, SIZE), specnn.ones(SIZE)
    assert error(specnn.freeze(model, x, weights="int8")(x, weights="int8"), model(x, "int8")) < 1e-6
    assert specnn.freeze(made(nn.Linear, 2, 2), weights=None).in_features == 2
