import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from specnn_runtime._freeze import planner
from support.frozen import assert_matches, ready
from support.side_by_side import normal
from support.wired import Wired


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
    assert "arena of 3.0 MiB" in str(fast)  # the input's place, and two that take turns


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
