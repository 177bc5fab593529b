import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
from specnn import nn
from specnn.nn import functional as F
from specnn_runtime._freeze import planner
from support.side_by_side import assert_close, normal
from support.wired import Wired


def ready(model):
    """Move every parameter and statistic off its default, so that ignoring one shows."""
    specnn.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(*((0.5, 2) if name.endswith("var") else (-1, 1)))
    return model.eval()


def assert_matches(fast, model, *arrays):
    with specnn.no_grad():
        wanted = model(*(specnn.tensor(array) for array in arrays))
    got = fast(*arrays)
    for one, other in zip(*((r if isinstance(r, tuple) else (r,)) for r in (got, wanted)), strict=True):
        assert_close(one.numpy(), other.detach().numpy())


def steps_of(model, *shapes, dtype=np.float32):
    """Freeze on one input, compare on others, and return the operators of each step."""
    fast = specnn.freeze(ready(model), *(np.ones(shape, dtype) for shape in shapes))
    for factor in (1, -2):
        assert_matches(fast, model, *(factor * normal(*shape, dtype=dtype) for shape in shapes))
    return [line.split(" = ")[1].split("(")[0] for line in str(fast).splitlines() if " = " in line]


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


def small_network():
    layers = (
        nn.Conv2d(3, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3),
        nn.BatchNorm2d(32),
        nn.AvgPool2d(2),
        nn.Dropout(),
    )
    return ready(nn.Sequential(*layers))


def test_new_shapes_get_plans_from_a_bounded_cache_that_shares_weights(monkeypatch):
    model = small_network()
    fast = specnn.freeze(model, normal(4, 3, 30, 30))
    monkeypatch.setattr(planner, "_MOST_BYTES", 3 * fast._planner.latest.nbytes)
    weights = dict(fast._planner._store)
    for batch in (2, 5, 3, 6, 2):
        assert_matches(fast, model, normal(batch, 3, 30, 30))
    assert len(fast._planner._plans) == 3
    assert len(weights) == 2
    assert [*map(id, fast._planner._store.values())] == [*map(id, weights.values())]
    assert_matches(fast, model, normal(0, 3, 8, 8))


def test_a_norm_is_fused_without_another_copy_of_the_weights():
    model = ready(nn.Sequential(nn.Conv2d(450, 30, 1), nn.BatchNorm2d(30)))
    fast = specnn.freeze(model, normal(1, 450, 7, 7))
    (weights,) = fast._planner._store.values()
    assert np.shares_memory(weights, fast._model[0].weight.detach().numpy())
    assert_matches(fast, model, normal(1, 450, 7, 7))


def test_a_model_that_nobody_holds_is_freed_before_it_is_traced():
    originals, alive = [], []

    def build():
        model = Wired(lambda m, x: alive.append(originals[0]() is not None) or m.part(x), part=nn.PReLU())
        originals.append(weakref.ref(model.part))
        return model.eval()

    specnn.freeze(build(), normal(3))
    assert alive == [False, False]


def test_the_arena_reuses_memory():
    fast = specnn.freeze(nn.Sequential(*[nn.Softmax(1)] * 20).eval(), normal(16, 16384))
    assert "arena of 2.0 MiB" in str(fast)


def test_later_changes_to_the_model_do_not_leak_in():
    model = small_network()
    original, fast = model.clone(), specnn.freeze(model, normal(1, 3, 8, 8))
    for parameter in model.train().parameters():
        parameter.detach().numpy()[...] = 0
    for size in (8, 9):
        assert_matches(fast, original, normal(1, 3, size, 8))


def test_results_and_inputs_are_the_callers_own():
    model = Wired(lambda m, x: (x.mul_(2), m.part.weight), part=nn.PReLU()).eval()
    with pytest.warns(UserWarning, match="writes to an argument"):
        fast = specnn.freeze(model, normal(3))
    given = np.ones(3, np.float32)
    doubled, weight = fast(given)
    weight.zero_()
    assert fast(given * 5)[1].tolist() == [0.25]
    assert (doubled.tolist(), given.tolist()) == ([2] * 3, [1] * 3)


def test_nan_stays_where_the_model_puts_it():
    model, input = small_network(), normal(2, 3, 30, 30, nans=1)
    fast = specnn.freeze(model, normal(2, 3, 30, 30))
    assert "Winograd" in str(fast)
    assert_matches(fast, model, input)


def test_threads_may_share_a_frozen_model():
    model = small_network()
    fast = specnn.freeze(model, normal(1, 3, 20, 20))

    def serve(client):
        for request in range(15):
            assert_matches(fast, model, client * normal(1 + request % 3, 3, 20, 20))

    with ThreadPoolExecutor(6) as pool:
        assert len([*pool.map(serve, range(6))]) == 6


def test_it_pickles():
    model = small_network()
    stored = pickle.dumps(specnn.freeze(model, normal(1, 3, 8, 8)))
    assert b"_freeze" not in stored
    assert_matches(pickle.loads(stored), model, normal(2, 3, 9, 8))


class Pair(NamedTuple):
    low: object
    high: object


@dataclass(frozen=True)
class Answer:
    pair: Pair
    notes: dict


def test_arguments_and_results_may_be_nested():
    def wiring(m, terms, *, double=False):
        total = (terms["a"] + terms["b"][0]) * (2 if double else 1)
        return Answer(Pair(total.min(), None), {"shape": total.shape, "all": [total]})

    terms = {"a": np.float32([1, 2]), "b": [np.float32([10, 20])]}
    fast = specnn.freeze(Wired(wiring).eval(), terms, double=False)
    answer = fast(terms, double=True)
    assert (answer.pair.low.item(), answer.pair.high) == (22, None)
    assert (answer.notes["shape"], answer.notes["all"][0].tolist()) == ((2,), [22, 44])


def test_random_numbers_are_drawn_at_every_call():
    fast = specnn.freeze(Wired(lambda m, x: F.dropout(x, 0.5) + specnn.rand(50)).eval(), normal(50))
    specnn.manual_seed(1)
    first, second = fast(normal(50)).tolist(), fast(normal(50)).tolist()
    specnn.manual_seed(1)
    assert first == fast._model(specnn.tensor(normal(50))).tolist() != second


def test_the_profile_times_each_step():
    profile = specnn.freeze(small_network(), normal(1, 3, 8, 8)).profile(normal(2, 3, 8, 8))
    assert [seconds > 0 for _, seconds in profile] == [True] * 3
    assert "convolution + relu(%0[2, 3, 8, 8])" in str(profile).splitlines()[0]
    assert str(profile).endswith("100.0%  total")
