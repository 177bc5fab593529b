"""A frozen model gives what the model gives, whatever differs between calls, or else says why it cannot."""

import collections
import dataclasses
import functools
import math
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from support.side_by_side import normal
from support.unplannable import reads_a_numpy_alias, seeds, takes_a_gradient, works_in_a_thread
from support.wired import Wired

writes_arguments = pytest.mark.filterwarnings("ignore:freeze.*writes to an argument")


def frozen(wiring, *examples, **parts):
    return specnn.freeze(Wired(wiring, **parts).eval(), *examples)


def calls_backward(m, x):
    with specnn.enable_grad():
        scale = specnn.ones(3, requires_grad=True)
        (scale * x).sum().backward()
    return scale.grad


def loses_a_threads_error(m, x):
    with ThreadPoolExecutor(1) as pool:
        total = specnn.zeros(3)
        pool.submit(total.add_, x)
    return total


def bypasses_after_a_write(m, x):
    canvas = specnn.zeros(6)
    canvas[:3] = x
    return specnn.from_numpy(canvas._array * 2)


def rewinds(m, x):
    state = specnn.get_rng_state()
    x = F.dropout(x, 0.5)
    specnn.set_rng_state(state)
    return x


def counts_through_numpy(m, x):
    m.layer.weight.numpy()[...] += 1
    return m.layer(x)


@pytest.mark.parametrize(
    ("wiring", "reason"),
    [
        (takes_a_gradient, r"through grad\(\)"),
        (calls_backward, r"backward\(\)"),
        (works_in_a_thread, "in another thread"),
        (loses_a_threads_error, "in another thread"),
        (lambda m, x: x / nn.utils.get_total_norm([x]), r"get_total_norm\(\)"),
        # As a function would that was written without dispatch.
        (lambda m, x: specnn.from_numpy(np.sort(x._array)), "not traced"),
        (lambda m, x: x if x._array[0] > 0 else -x, "not traced"),
        (bypasses_after_a_write, "not traced"),
        (reads_a_numpy_alias, "differs between two calls"),
        (seeds, "seeds or sets"),
        (rewinds, "seeds or sets"),
        (counts_through_numpy, "changes a parameter"),
    ],
)
def test_what_was_not_seen_being_computed_is_not_taken_for_a_constant(wiring, reason):
    with pytest.raises(RuntimeError, match=f"freeze: .*{reason}"):
        frozen(wiring, normal(3), layer=nn.PReLU())


def writes_through_windows(m, x):
    canvas = specnn.zeros(7)
    canvas.unfold(0, 1, 3)[:, 0] = x
    return canvas


def adds_to_a_numpy_table(m, x):
    return specnn.from_numpy(np.arange(3, dtype=np.float32)).add_(x).mul_(x)


def differentiates_the_weights(m, x):
    with specnn.enable_grad():
        return x * specnn.autograd.grad(m.layer.weight.square().sum(), m.layer.weight)[0]


def makes_a_constant_in_a_thread(m, x):
    with ThreadPoolExecutor(1) as pool:
        return x + pool.submit(lambda: specnn.arange(len(x))).result()


@pytest.mark.parametrize(
    "wiring",
    [
        writes_through_windows,
        adds_to_a_numpy_table,
        differentiates_the_weights,
        makes_a_constant_in_a_thread,
        lambda m, x: x / nn.utils.get_total_norm(m.parameters()),
        lambda m, x: x * bool(repr(x)),
        lambda m, x: specnn.arange(3) < x.argmax(),
        lambda m, x: x.to(specnn.int8) < x.argmax() * 100,
        lambda m, x: x.int().clamp(max=x.argmax()),
        lambda m, x: specnn.where(x > 0, x.argmax(), x.int()),
        lambda m, x: x * 2 if type(x) is specnn.Tensor and x[1:]._base is x else x,
        lambda m, x: nn.Parameter(x * 2, requires_grad=False) + 1,
        lambda m, x: x.expand(1, 2, 2, 3).contiguous(memory_format=specnn.channels_last),
    ],
)
def test_what_is_constant_or_traced_still_freezes(wiring):
    model, x = Wired(wiring, layer=nn.PReLU()).eval(), specnn.tensor([4.0, -2, 7])
    assert specnn.freeze(model, normal(3))(x).tolist() == model(x).tolist()


def test_checks_on_values_hold_at_every_call():
    fast = frozen(lambda m, x, index: x.index_select(0, index), normal(3), np.array([1]))
    assert fast(np.float32([5, 6, 7]), np.array([2])).tolist() == [7]
    with pytest.raises(IndexError, match="negative"):
        fast(normal(3), np.array([-1]))


def test_tensors_that_a_hook_keeps_are_ordinary_afterwards():
    kept, model = [], nn.ReLU().eval()
    model.register_forward_hook(lambda module, args, output: kept.append(output))
    specnn.freeze(model, np.float32([-1, 2]))
    assert (kept[0] + 1).tolist() == [1, 3]


LAYOUTS = [
    lambda x: x,
    lambda x: x.t(),
    lambda x: x[::2, 1::2],
    lambda x: x[1:, :3],
    lambda x: specnn.from_numpy(x.numpy()[::-1]),
]


@writes_arguments
@pytest.mark.parametrize(
    "wiring",
    [
        lambda m, x: x.contiguous().add_(1) * x,
        lambda m, x: x.t().reshape(-1).add_(1).sum() * x,
        lambda m, x: x * x.stride(0) + x.is_contiguous(),
        lambda m, x: x.exp(),
        lambda m, x: x,
    ],
)
def test_a_plan_depends_on_strides(wiring):
    fast = frozen(wiring, normal(4, 4))
    for layout in LAYOUTS:
        given, same = (layout(specnn.arange(16.0).view(4, 4)) for _ in range(2))
        assert fast(given).tolist() == wiring(None, same).tolist()


def test_a_broadcast_argument_is_read_whole():
    fast = frozen(lambda m, x: x[1] + x.sum(0), specnn.ones(3).expand(2, 3))
    assert fast(specnn.arange(3.0).expand(2, 3)).tolist() == [0, 3, 6]


@writes_arguments
@pytest.mark.parametrize(
    "pair",
    [
        lambda x: (x[:2], x[2:]),
        lambda x: (x[:2], x[1:3]),
        lambda x: (x[:2],) * 2,
        lambda x: (x[::2], x[:2]),
    ],
)
def test_a_plan_depends_on_how_arguments_alias(pair):
    def wiring(m, left, right):
        return left.mul_(3) + right * (10 if left is right else 1)

    given = specnn.arange(1.0, 5)
    got = frozen(wiring, normal(2), normal(2))(*pair(given))
    assert given.tolist() == [1, 2, 3, 4]
    assert got.tolist() == wiring(None, *pair(given)).tolist()


def test_a_plan_depends_on_the_sign_and_type_of_numbers():
    def wiring(m, number, table):
        return specnn.tensor(math.copysign(1, number)), type(number).__name__, repr(table)

    fast = frozen(wiring, 0.0, {0: None})
    for number in (0.0, -0.0, 0, False, np.float32(0), np.float32(-0.0), float("nan"), float("nan")):
        for table in ({0: None}, {number: None}):
            sign, *names = fast(number, table)
            assert [sign.item(), *names] == [math.copysign(1, number), type(number).__name__, repr(table)]
    assert len(fast._planner._plans) == 13


def test_a_plan_depends_on_the_class_and_attributes_of_a_tensor():
    def wiring(m, x):
        return x * getattr(x, "gain", 1) + 10 * isinstance(x, nn.Parameter) + 100 * x.requires_grad

    fast, marked = frozen(wiring, specnn.ones(1)), specnn.ones(1)
    marked.gain = specnn.tensor(3.0)
    given = [marked, nn.Parameter(specnn.ones(1), False), specnn.ones(1, requires_grad=True)]
    assert [fast(x).item() for x in given] == [3, 11, 101]


def test_a_plan_depends_on_the_default_dtype():
    fast = frozen(lambda m, x: x / 3, np.array([1]))
    specnn.set_default_dtype(specnn.float64)
    try:
        assert fast(np.array([1])).item() == 1 / 3
    finally:
        specnn.set_default_dtype(specnn.float32)
    assert fast(np.array([1])).dtype == specnn.float32


def test_a_plan_depends_on_autocast():
    model, x = nn.Linear(3, 2).eval(), specnn.tensor(normal(4, 3))
    fast = specnn.freeze(model, x)
    with specnn.autocast("cpu"):
        assert fast(x).dtype == specnn.bfloat16 and specnn.allclose(fast(x), model(x), rtol=2**-7)
    assert fast(x).dtype == specnn.float32


def test_planning_draws_no_random_numbers():
    model = Wired(lambda m, x: F.dropout(x, 0.5) + specnn.rand(len(x))).eval()
    results = []
    for make in (lambda: model, lambda: specnn.freeze(model, normal(2))):
        specnn.manual_seed(2)
        results.append([make()(specnn.ones(9)).tolist(), specnn.rand(1).item()])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda layer, inner: lambda x: inner(x),
        lambda layer, inner: lambda x, *, weight=layer.weight: F.linear(x, weight),
        lambda layer, inner: functools.partial(lambda x, times: inner(x) * times, times=1),
        lambda layer, inner: specnn.no_grad()(inner),
    ],
)
def test_closures_reach_the_copy_of_the_weights(wrap):
    layer = nn.Linear(1, 1, bias=False).eval()
    nn.init.constant_(layer.weight, 2)
    layer.forward = wrap(layer, layer.forward)
    fast = specnn.freeze(layer, normal(1, 1))
    nn.init.constant_(layer.weight, 7)
    assert fast(specnn.ones(2, 1)).tolist() == [[2], [2]]
    assert layer(specnn.ones(1, 1)).item() == 7


def test_a_hook_that_collects_features_writes_to_the_copy():
    model = Wired(lambda m, x: m.body(x) + m.features["body"], body=nn.ReLU(), features={}).eval()
    model.body.register_forward_hook(lambda module, args, output: model.features.update(body=output))
    model(specnn.ones(2))
    assert specnn.freeze(model, normal(2))(np.float32([3, -4])).tolist() == [6, 0]


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: nn.init.constant_(layer.weight, 7),
        lambda layer: setattr(layer, "weight", nn.Parameter(specnn.ones(1))),
        lambda layer: setattr(layer.weight, "data", specnn.ones(1)),
    ],
)
def test_weights_outside_the_model_may_not_change_between_plans(change):
    outside = nn.PReLU()
    fast = frozen(lambda m, x: x * outside.weight.abs(), normal(1))
    assert fast(specnn.ones(2)).tolist() == [0.25] * 2
    change(outside)
    assert fast(specnn.ones(1)).item() == 0.25
    with pytest.raises(RuntimeError, match=r"freeze: .* no part of the model and has changed"):
        fast(specnn.ones(3))


@dataclasses.dataclass
class Scores:
    values: object

    def __post_init__(self):
        self.best, self.lock = self.values.argmax(), threading.Lock()


class Steps(list):
    pass


def test_results_keep_their_types_and_attributes():
    def wiring(m, x):
        doubled, steps = x * 2, Steps([x + 1])
        doubled.unit, steps.total = "metres", x.sum()
        groups = collections.defaultdict(list, all=[doubled])
        return Scores(doubled), steps, groups, x.max(0), np.arange(2), m.layer.weight

    scores, steps, groups, largest, table, weight = frozen(wiring, normal(3), layer=nn.PReLU())(
        np.float32([1, 5, 2])
    )
    assert (scores.best.item(), scores.values.unit, steps.total.item()) == (1, "metres", 8)
    assert groups["all"][0] is scores.values and groups["other"] == []
    assert (type(steps), type(table), type(weight)) == (Steps, np.ndarray, nn.Parameter)
    assert (largest.values.item(), weight.requires_grad) == (5, False)
    with pytest.raises(TypeError, match="freeze: the attribute 'lock'"):
        scores.lock.acquire()


@pytest.mark.parametrize(
    "write",
    [
        lambda x, cache: cache[0][1:].copy_(x[1:]),
        lambda x, cache: cache.append(x),
        lambda x, cache: cache.__setitem__(0, x + 1),
        lambda x, cache: setattr(x, "seen", True),
    ],
)
def test_a_write_to_an_argument_warns(write):
    with pytest.warns(UserWarning, match="freeze: Wired writes to an argument") as caught:
        frozen(lambda m, x, cache: (write(x, cache), x * 2)[1], normal(3), [normal(3)])
    assert caught[0].filename == __file__


def test_reading_arguments_does_not_warn():
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.simplefilter("ignore", ResourceWarning)  # from collecting an earlier test's garbage
        frozen(lambda m, x, scores: x.t().clone().add_(scores.best), normal(2, 3).T, Scores(specnn.ones(2)))
    assert caught == []
