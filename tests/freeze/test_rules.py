"""Each rewrite applies where it should, and keeps the result."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
from specnn import nn
from specnn.nn import functional as F
from support.frozen import assert_matches, steps_of
from support.side_by_side import normal
from support.wired import Wired


@pytest.mark.parametrize(
    ("convolution", "shape"),
    [
        (lambda: nn.Conv2d(32, 32, 3, padding=1), (2, 32, 21, 22)),
        (lambda: nn.Conv2d(5, 5, 3, padding=1, bias=False), (7, 5, 3, 3)),
        (lambda: nn.Conv2d(400, 400, 1), (1, 400, 4, 8)),
        (lambda: nn.Conv1d(1, 1, 5, padding=2), (2, 1, 50)),
    ],
)
def test_a_residual_block_is_one_step(convolution, shape):
    def block(m, x):
        out = m.norm(m.conv(x))
        out += x.exp()
        return m.act(out)

    norm = (nn.BatchNorm1d if len(shape) == 3 else nn.BatchNorm2d)(shape[1])
    model = Wired(block, conv=convolution(), norm=norm, act=nn.PReLU(shape[1]))
    assert steps_of(model, shape) == ["exp", "convolution + batch_norm_inference + add + prelu"]


@pytest.mark.parametrize("window", [3, 5])
def test_depthwise_convolutions_take_a_norm_and_an_activation(window):
    model = nn.Sequential(nn.Conv2d(6, 6, window, 2, 1, groups=6), nn.BatchNorm2d(6), nn.LeakyReLU(0.3, True))
    assert steps_of(model, (2, 6, 9, 40)) == ["convolution + batch_norm_inference + leaky_relu"]


@pytest.mark.parametrize("name", ["relu", "relu_", "tanh", "sigmoid"])
def test_tensor_functions_fuse_as_modules_do(name):
    model = Wired(lambda m, x: getattr(m.linear(x), name)(), linear=nn.Linear(5, 70))
    assert steps_of(model, (9, 5)) == [f"linear + {name.rstrip('_')}"]


def test_a_product_reads_a_strided_view_through_a_copy():
    model = Wired(lambda m, x: m.conv(x[..., ::2]), conv=nn.Conv2d(6, 4, 3))
    assert steps_of(model, (2, 6, 7, 9)) == ["copy", "convolution"]


def joining(m, x):
    for _ in range(2):
        x = specnn.cat([x, F.pad(x.sin(), (0, 0))], 1)
    return m.conv(x)


def joining_then_changing_a_part(m, x):
    part = x.sin()
    whole = specnn.cat([x, part], 1)
    return whole, part.mul_(2)


def joining_then_changing_the_whole(m, x):
    part = x.sin()
    return part, specnn.cat([x, part, x.cos()], 1).mul_(2)


def joining_then_adding_to_a_part(m, x):
    part = x.sin()
    whole = specnn.cat([x, part, x.cos(), x.exp()], 1)
    return m.conv(whole) + part, whole


def joining_twice(m, x):
    part = x.sin()
    return specnn.cat([x, part], 1), specnn.cat([part, x], 1), specnn.cat([x, x], 1)


@pytest.mark.parametrize(
    ("forward", "batch", "copies"),
    [
        (joining, 1, 0),
        (joining, 2, 2),
        (joining_then_changing_a_part, 1, 1),
        (joining_then_changing_the_whole, 1, 1),
        (joining_then_adding_to_a_part, 1, 1),
        (joining_twice, 1, 2),
    ],
)
def test_parts_are_computed_where_they_are_joined_unless_either_changes(forward, batch, copies):
    steps = steps_of(Wired(forward, conv=nn.Conv2d(8, 2, 1)), (batch, 2, 4, 4))
    assert steps.count("cat") + steps.count("pad") == copies


def test_a_transposed_convolution_takes_a_norm():
    model = nn.Sequential(
        nn.ConvTranspose2d(4, 6, 3, 2, groups=2), nn.BatchNorm2d(6, affine=False), nn.ReLU()
    )
    assert steps_of(model, (2, 4, 5, 5)) == ["convolution + batch_norm_inference", "relu"]


@pytest.mark.parametrize("rows", [1, 60])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_linear_layers_take_an_activation_and_a_residual(rows, dtype):
    model = Wired(lambda m, x: x + m.down(F.relu(m.up(x))), up=nn.Linear(70, 500), down=nn.Linear(500, 70))
    model.to(specnn.float64 if dtype is np.float64 else specnn.float32)
    assert steps_of(model, (2, rows, 70), dtype=dtype) == ["linear + relu", "linear + add"]


def test_a_layer_norm_takes_the_sum_before_it():
    model = Wired(lambda m, x, y: m.norm(x + y), norm=nn.LayerNorm((3, 7), bias=False))
    assert steps_of(model, (4, 3, 7), (4, 3, 7)) == ["add + layer_norm"]


@pytest.mark.parametrize(
    "mask_of", [lambda x: None, lambda x: x[:, None, None, :, 0], lambda x: x[0, :, 1] < 9]
)
def test_attention_reads_each_calls_own_inputs(mask_of):
    def wiring(m, x):
        heads = m.project(x).view(2, 5, 3, 4).transpose(1, 2)
        mask = mask_of(x)
        mask = mask if mask is None or mask.ndim > 1 else mask[None]
        return m.norm(
            F.scaled_dot_product_attention(heads, heads * 2, heads, mask).transpose(1, 2).flatten(2)
        )

    steps = steps_of(Wired(wiring, project=nn.Linear(6, 12), norm=nn.LayerNorm(12)), (2, 5, 6))
    assert steps[-2:] == ["attention", "layer_norm"]


def test_a_norm_over_another_axis_is_not_folded():
    assert steps_of(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.PReLU(4)), (2, 4, 4)) == [
        "linear",
        "batch_norm_inference + prelu",
    ]


def test_constants_are_folded():
    model = Wired(lambda m, x: x * (m.layer.weight @ m.layer.weight.T).tanh().sum(), layer=nn.Linear(3, 3))
    assert len(steps_of(model, (5,))) == 1


def test_constants_may_be_written_in_place():
    def wiring(m, x):
        rows, mask, total = specnn.zeros(3, 4), specnn.ones(4), specnn.tensor([1.0, 2, 3, 4])
        for index in range(3):
            mask[index] = 0
            rows[index] += x[index] * mask
            total += rows[index]
        return rows, total, mask

    assert "copy" in steps_of(Wired(wiring), (3, 4))


# Each takes the model and two earlier values, and may write to the first.
MOVES = [
    lambda m, a, b: m.conv(a),
    lambda m, a, b: m.norm(a),
    lambda m, a, b: m.linear(a),
    lambda m, a, b: F.relu(a),
    lambda m, a, b: F.relu(a, inplace=True),
    lambda m, a, b: a + b,
    lambda m, a, b: a.add_(b if (a._base is None and b._base is None) else b.clone()),
    lambda m, a, b: a.transpose(2, 3),
    lambda m, a, b: m.layer_norm(a),
    lambda m, a, b: a[:, 1].mul_(0.5).unsqueeze(1) * b,
    lambda m, a, b: a + m.conv(b),
    lambda m, a, b: m.linear(a).add_(b),
]


@pytest.mark.filterwarnings("ignore:freeze.*writes to an argument")
@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(MOVES), st.integers(1, 3), st.integers(1, 4)), max_size=9),
    st.integers(0, 9),
)
def test_any_wiring_of_views_writes_and_fusable_layers_matches(moves, also_returned):
    def wiring(m, x):
        values = [x]
        for move, *back in moves:
            values.append(move(m, *(values[-min(steps, len(values))] for steps in back)))
        return values[-1], values[also_returned % len(values)]

    parts = {"conv": nn.Conv2d(3, 3, 3, padding=1), "norm": nn.BatchNorm2d(3), "linear": nn.Linear(4, 4)}
    steps_of(Wired(wiring, layer_norm=nn.LayerNorm(4), **parts), (2, 3, 4, 4))


def test_large_results_of_other_operators_land_in_the_arena():
    def wiring(m, x):
        pooled = F.interpolate(F.max_pool2d(x, 2), scale_factor=2)
        return F.softmax(specnn.cat([pooled, x], 1), -1).transpose(1, 2).flatten(1)

    assert "softmax" in steps_of(Wired(wiring), (2, 8, 64, 64))


def rms_norm(m, x):
    return m.norm.weight * (x * specnn.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


def tanh_gelu(m, x):
    return 0.5 * x * (1 + specnn.tanh(0.79788 * (x + 0.044715 * specnn.pow(x, 3.0))))


def rotary(m, x):
    heads = x.view(5, 2, 12).transpose(0, 1)
    angles = specnn.arange(60.0).view(5, 12)
    turned = specnn.cat([-heads[..., 6:], heads[..., :6]], -1)
    return (heads * angles.cos() + turned * angles.sin()).transpose(0, 1)


def by_columns(m, x):
    centred = x - x.mean(0)
    return centred.abs().amax(0).exp()


def masks_and_integers(m, x):
    places = (x > 0).long() * 3 - specnn.arange(24)
    return specnn.where((places < -4) & ~(x.abs() > 1), x, 2.0)


@pytest.mark.parametrize(
    ("wiring", "count"),
    [(rms_norm, 1), (tanh_gelu, 1), (rotary, 1), (by_columns, 1), (masks_and_integers, 4)],
)
def test_runs_of_pointwise_operations_and_reductions_fuse(wiring, count):
    assert len(steps_of(Wired(wiring, norm=nn.LayerNorm(24)), (5, 24))) == count


def test_fusing_keeps_roundings_and_large_integers():
    def wiring(m, x, counts):
        return x.double().add(1e-12).float().double() - x, (counts + 1 - 2**60).float() * 2

    x, counts = np.float32([1, 2]), np.array([2**60, 2**60 + 2])
    got = specnn.freeze(Wired(wiring).eval(), x, counts)(x, counts)
    assert [part.tolist() for part in got] == [[0, 0], [2, 6]]


@pytest.mark.parametrize("width", [5, 70])
def test_an_epilogue_takes_gates_and_scales(width):
    def wiring(m, x):
        return F.silu(m.gate(x)) * m.up(x) * m.norm.weight

    model = Wired(wiring, gate=nn.Linear(9, width), up=nn.Linear(9, width), norm=nn.LayerNorm(width))
    assert steps_of(model, (2, 13, 9)) == ["linear", "linear + silu + mul + mul"]


def test_a_network_of_convolutions_transposes_only_its_result():
    def wiring(m, x):
        x = F.max_pool2d(m.act(m.norm(m.stem(x))), 3, 2, 1)
        wide = m.depthwise(m.up(x))
        wide = wide * m.excite(wide.mean((2, 3), keepdim=True)).sigmoid()
        return m.out(specnn.cat([x + m.down(wide), F.avg_pool2d(x, 3, 1, 1)], 1))

    parts = {
        "stem": nn.Conv2d(3, 10, 3, 2),
        "norm": nn.BatchNorm2d(10),
        "act": nn.PReLU(10),
        "up": nn.Conv2d(10, 21, 1),
        "depthwise": nn.Conv2d(21, 21, 5, padding=2, groups=21),
        "excite": nn.Conv2d(21, 21, 1),
        "down": nn.Conv2d(21, 10, 1),
        "out": nn.ConvTranspose2d(20, 4, 2, 2),
    }
    assert steps_of(Wired(wiring, **parts), (2, 3, 23, 18)) == [
        "convolution + batch_norm_inference + prelu",
        "max_pool",
        "convolution",
        "convolution",
        "mean",
        "convolution + sigmoid",
        "mul",
        "convolution + add",
        "avg_pool",
        "cat",
        "convolution",
    ]


@pytest.mark.parametrize("size", [(12, 9), (7, 20)])
def test_padding_and_enlarging_keep_the_channels_last(size):
    def wiring(m, x):
        x = m.depthwise(F.pad(m.stem(F.pad(x, (0, 1, 0, 1))), (1, 2, 2, 2)))
        return m.out(F.pad(F.interpolate(x, scale_factor=(2, 4)), (0, 1, 1, 1)))

    parts = {"stem": nn.Conv2d(3, 10, 3, 2), "depthwise": nn.Conv2d(10, 10, 5, 2, groups=10)}
    steps = steps_of(Wired(wiring, out=nn.Conv2d(10, 4, 3), **parts), (2, 3, *size))
    assert steps == ["pad + convolution", "pad + convolution", "interpolate", "pad + convolution"]


@pytest.mark.parametrize(("groups", "stride"), [(1, 1), (1, 2), (16, 2)])
def test_a_lone_convolution_takes_its_padding_too(groups, stride):
    conv = nn.Conv2d(16, 16, 3, stride, groups=groups)
    model = Wired(lambda m, x: m.conv(F.pad(x, (0, 1, 0, 2))), conv=conv)
    assert steps_of(model, (2, 16, 20, 22)) == ["pad + convolution"]


CAUSAL = specnn.ones(5, 5).triu(1).bool()


@pytest.mark.parametrize(
    ("scoring", "fuses"),
    [
        (lambda scores, x: scores, True),
        (lambda scores, x: scores / math.sqrt(4) + x[:, None, None, 0, :5], True),
        (lambda scores, x: (scores * 0.5).masked_fill(CAUSAL, -math.inf), True),
        (lambda scores, x: scores.masked_fill(CAUSAL, -3.0), False),
        (lambda scores, x: scores.tanh(), False),
    ],
)
def test_attention_that_is_spelled_out_becomes_the_kernel(scoring, fuses):
    def wiring(m, x):
        query = m.query(x).view(2, 5, 4, 4).transpose(1, 2)
        key, value = (
            layer(x).view(2, 5, 2, 1, 4).permute(0, 2, 3, 1, 4).expand(2, 2, 2, 5, 4).reshape(2, 4, 5, 4)
            for layer in (m.key, m.value)
        )
        weights = F.softmax(scoring(query @ key.transpose(2, 3), x), -1)
        return weights @ value

    model = Wired(wiring, query=nn.Linear(6, 16), key=nn.Linear(6, 8, bias=False), value=nn.Linear(6, 8))
    steps = [step for step in steps_of(model, (2, 5, 6)) if step != "mask"]
    assert (steps == ["linear + linear + linear", "attention"]) == fuses


@pytest.mark.parametrize(
    "wiring",
    [
        lambda m, x, at: m.table(at),
        lambda m, x, at: x[at],
        lambda m, x, at: x[:, at[0], at[1]],
        lambda m, x, at: x[at[0], :, at[1] - 4],
        lambda m, x, at: x.transpose(0, 2).index_select(1, at[0]),
        lambda m, x, at: x[0].gather(1, at),
        lambda m, x, at: x.clone().index_copy_(1, at[1], x[:, 1:]),
        lambda m, x, at: x[1].scatter(0, at[1:], x[0, :1, :3]),
    ],
)
def test_indexing_stays_in_compiled_code_and_checks_its_indices(wiring):
    model, at = Wired(wiring, table=nn.Embedding(4, 19)).eval(), np.array([[0, 3, 3], [2, 1, 0]])
    fast = specnn.freeze(model, normal(4, 4, 4), at[::-1] % 2)
    assert_matches(fast, model, normal(4, 4, 4), at)
    assert "Python" not in str(fast)
    with pytest.raises((IndexError, RuntimeError), match=r"bounds|indices from"):
        fast(normal(4, 4, 4), at + 9)


def test_an_operator_without_launches_is_marked():
    fast = specnn.freeze(Wired(lambda m, x: x.cumprod(0)).eval(), normal(3))
    assert "cumprod(%0[3])  [in Python]" in str(fast)


@pytest.mark.parametrize("dtype", [specnn.bfloat16, specnn.float16])
def test_a_model_in_16_bits_runs_natively_and_rounds_where_it_would(dtype):
    def wiring(m, x):
        gated = F.silu(m.first(x)) * m.second(x)
        return gated @ m.second.weight, (x + 4096) - 4096

    model = Wired(wiring, first=nn.Linear(24, 40), second=nn.Linear(24, 40, bias=False)).to(dtype).eval()
    x = specnn.tensor(normal(3, 24)).to(dtype)
    fast = specnn.freeze(model, x)
    (got, rounded), (wanted, exact) = fast(-x), model(-x)
    assert "in Python" not in str(fast) and rounded.equal(exact)
    assert got.dtype == dtype and (got - wanted).abs().max() <= wanted.abs().max() / 128
