"""One plan serves a cache of any length, and gives what the model gives at every one."""

import copy
import math
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from specnn_runtime._freeze.growth import spans
from support.side_by_side import assert_close, normal
from support.wired import Wired

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
HEADS, FEATURES, START = 2, 16, 5


class Cache:
    def __init__(self, length=START):
        self.keys, self.values = (specnn.tensor(normal(1, HEADS, length, FEATURES) * n) for n in (1, -2))

    def extend(self, x):
        self.keys, self.values = specnn.cat([self.keys, x], -2), specnn.cat([self.values, 2 * x], -2)
        return self.keys, self.values


def token(n, count=1):
    return specnn.tensor(np.sin(normal(1, HEADS, count, FEATURES) + n))


def both(wiring, **parts):
    """Return a model, its drop-in, and a list that grows whenever the drop-in's Python runs."""
    runs = []

    def forward(m, *args):
        runs.append(None)
        return wiring(m, *args)

    return Wired(wiring, **parts).eval(), specnn.freeze(Wired(forward, **parts).eval()), runs


def decode(model, fast, steps, more=lambda n: (), count=1, start=START):
    caches = Cache(start), Cache(start)
    for n in range(start, start + steps * count, count):
        with specnn.no_grad():
            wanted = model(token(n, count), caches[0], *more(n))
        assert_close(fast(token(n, count), caches[1], *more(n)).numpy(), wanted.numpy())
        assert_close(caches[1].values.numpy(), caches[0].values.numpy())
    return caches[1]


def attends(m, x, cache):
    return F.scaled_dot_product_attention(x, *cache.extend(x))


def spells_attention_out(m, x, cache):
    past = cache.keys.size(2)
    keys, values = cache.extend(x)
    scores = x @ keys.transpose(-1, -2) / math.sqrt(x.size(-1))
    hidden = m.causal[past : past + x.size(2), : keys.shape[2]] == 0
    return scores.masked_fill(hidden, -math.inf).softmax(-1) @ values


def counts_positions(m, x, cache):
    past = cache.keys.shape[2]
    turned = x * (specnn.arange(past, past + x.size(2))[:, None] * m.causal[-1, :FEATURES]).cos()
    mask = specnn.ones(x.size(2), past + x.size(2), dtype=specnn.bool).tril(past)
    return F.scaled_dot_product_attention(turned, *cache.extend(turned), mask) / (past + 1)


def repeats_heads(m, x, cache):
    keys, values = (
        side[:, :, None].expand(1, HEADS, 4, side.shape[2], FEATURES).reshape(1, 4 * HEADS, -1, FEATURES)
        for side in cache.extend(x)
    )
    distances = specnn.arange(keys.shape[2]) - keys.shape[2]
    return F.scaled_dot_product_attention(x.repeat(1, 4, 1, 1), keys, values, distances[None] * 0.1)


def reads_the_old_cache(m, x, cache):
    newest, total = cache.keys[:, :, -1:], (cache.values + 1).sum(2, keepdim=True)
    keys, values = cache.extend(x)
    return newest + total + (x @ keys.mT).exp() @ (1 / values.abs().add(values != 0))


def appends_to_a_copy(m, x, cache):
    cache.keys = cache.keys + 0.01
    return attends(m, x, cache)


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize(
    "wiring",
    [attends, spells_attention_out, counts_positions, repeats_heads, reads_the_old_cache, appends_to_a_copy],
)
def test_one_plan_serves_every_length(wiring, count):
    model, fast, runs = both(wiring, causal=specnn.ones(100, 100).tril())
    decode(model, fast, 3, count=count)
    runs.clear()
    decode(model, fast, 16, count=count, start=6)
    assert not runs


def test_a_mask_and_a_position_may_grow_with_the_cache():
    def wiring(m, x, cache, mask, position):
        cache.seen = position + 1
        visible = mask.bool()[specnn.arange(1)[:, None], specnn.arange(position + 1)[None]]
        return F.scaled_dot_product_attention(x + m.table[position], *cache.extend(x), visible)

    model, fast, runs = both(wiring, table=specnn.tensor(normal(64, FEATURES)))
    cache = decode(model, fast, 59, lambda n: (specnn.arange(n + 1)[None] % 3, n))
    assert (type(cache.seen), cache.seen) == (int, 64) and len(runs) < 12


def test_an_index_counts_from_the_true_end_and_may_not_pass_it():
    model, fast, runs = both(lambda m, x, cache, index: cache.extend(x)[0][:, :, index])
    cache = decode(model, fast, 9, lambda n: (specnn.tensor([-1, n - 1, -n]),))
    assert len(runs) < 6
    for index in (15, -16):
        with pytest.raises(IndexError):
            fast(token(0), copy.copy(cache), specnn.tensor([0, 0, index]))


def test_a_longer_cache_gets_the_next_plan(monkeypatch):
    monkeypatch.setattr(spans, "_FIRST_STOP", 16)
    model, fast, runs = both(attends)
    decode(model, fast, 58)
    assert len(runs) == 1 + 3 * 3


@pytest.mark.parametrize(
    "choose",
    [
        lambda n: 2 if n == 30 else 1,
        lambda n: 2 if 20 <= n < 35 else 1,
        lambda n: min(n, 25),
        lambda n: abs(n - 27),
        lambda n: 2 if n - 31 else 1,
    ],
)
def test_the_model_may_choose_by_the_length(choose):
    model, fast, runs = both(lambda m, x, cache: choose(cache.keys.shape[2]) * attends(m, x, cache))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        decode(model, fast, 14)
        assert len(runs) < 8
        decode(model, fast, 60)


def test_a_window_may_begin_to_slide():
    def wiring(m, x, cache):
        keys, values = cache.extend(x)
        return F.scaled_dot_product_attention(x, keys[:, :, -20:], values[:, :, -20:])

    model, fast, runs = both(wiring)
    decode(model, fast, 60)
    assert len(runs) < 16


SCHEDULE = [1 + (n == 12) for n in range(1000)]


@pytest.mark.parametrize(
    "factor",
    [
        lambda keys: SCHEDULE[keys.shape[2]],
        lambda keys: 2 if keys.shape[2] % 4 == 0 else 1,
        lambda keys: 2 if keys.shape[2] in {12, 13} else 1,
        lambda keys: 2 if math.sin(keys.shape[2]) > 0.9 else 1,
        lambda keys: SCHEDULE[len(keys[0, 0])],
        lambda keys: SCHEDULE[keys.numel() // (HEADS * FEATURES)],
        lambda keys: SCHEDULE[specnn.tensor(keys.shape[2]).item()],
        lambda keys: SCHEDULE[np.array(keys.shape)[2]],
        lambda keys: keys.mean(),
        lambda keys: keys.flatten()[50],
        lambda keys: keys.flip(2)[0, 0, 0],
        lambda keys: keys[:, :, ::2].sum(),
    ],
)
def test_what_padding_would_spoil_runs_eagerly_with_one_warning(factor):
    model, fast, _ = both(lambda m, x, cache: attends(m, x, cache) * factor(cache.keys))
    with pytest.warns(UserWarning, match="run eagerly") as said:
        decode(model, fast, 24)
    assert len(said) == 1


def test_inputs_that_are_no_cache_get_plans_of_their_own_without_a_warning():
    _, fast, runs = both(lambda m, x, last: specnn.cat([x, last]).mean(0))
    for _ in range(4):
        runs.clear()
        for length in (5, 6, 7):
            mean = fast(specnn.ones(length), specnn.zeros(1)).item()
            assert mean == pytest.approx(length / (length + 1))
    assert not runs


@pytest.mark.parametrize("calls_before", [0, 4])
def test_a_hook_that_collects_features_sees_only_real_calls(calls_before):
    model, fast, _ = both(lambda m, x, cache: m.layer(attends(m, x, cache)), layer=nn.Identity())
    decode(model, fast, calls_before)
    features = []
    fast.layer.register_forward_hook(lambda module, inputs, output: features.append(output))
    with pytest.warns(UserWarning, match="kept after the call"):
        decode(model, fast, 9)
    assert len(features) == 9


def test_a_write_to_the_new_cache_leaves_the_old_alone():
    def wiring(m, x, cache):
        cache.extend(x)[1].mul_(0.5)
        return cache.values.sum(2)

    model, fast, _ = both(wiring)
    with pytest.warns(UserWarning, match="writes to a cache that grows"):
        decode(model, fast, 6)


def test_the_cache_is_extended_where_it_lies(tmp_path):
    model, fast, _ = both(attends)
    cache = decode(model, fast, 3)
    address = cache.keys.data_ptr()
    fast(token(0), cache)
    assert cache.keys.data_ptr() == address
    assert pickle.loads(pickle.dumps(cache.keys)).equal(cache.keys)
    specnn.save({"keys": cache.keys}, tmp_path / "cache.pt")
    assert specnn.load(tmp_path / "cache.pt")["keys"].equal(cache.keys)


@pytest.mark.parametrize("keep", [lambda keys: keys, lambda keys: keys[0], lambda keys: keys.numpy()[0]])
def test_an_old_cache_that_is_kept_shares_nothing_with_the_new(keep):
    model, fast, _ = both(attends)
    cache = decode(model, fast, 3)
    kept = keep(cache.keys)
    fast(token(0), cache)
    before = cache.keys.clone()
    kept[...] = 0
    assert cache.keys.equal(before)


def test_one_cache_may_be_continued_in_several_ways_at_once():
    model, fast, _ = both(attends)
    cache = decode(model, fast, 3)

    def branch(forward, n):
        own = copy.copy(cache)
        return [forward(token(n + step), own).detach().numpy() for step in range(3)]

    with ThreadPoolExecutor(4) as pool:
        branches = [*pool.map(branch, [fast] * 8, range(8))]
    assert_close(np.array(branches), np.array([branch(model, n) for n in range(8)]))


def test_a_cache_may_be_cropped():
    model, fast, _ = both(attends)
    cache = decode(model, fast, 6)
    cache.values[:, :, -1] = math.nan
    cache.keys, cache.values = cache.keys[:, :, :-3], cache.values[:, :, :-3]
    assert_close(fast(token(1), copy.copy(cache)).numpy(), model(token(1), cache).numpy())


def test_changed_weights_are_noticed():
    model, fast, _ = both(lambda m, x, cache: m.layer(attends(m, x, cache)), layer=nn.Linear(FEATURES, 3))
    decode(model, fast, 4)
    with specnn.no_grad():
        model.layer.weight.mul_(2), fast.layer.weight.mul_(2)
    decode(model, fast, 4)


@pytest.mark.parametrize("queries", [1, 9])
@pytest.mark.parametrize("hidden", [-math.inf, np.finfo(np.float32).min])
def test_attention_does_not_read_a_cache_beyond_its_filled_part(queries, hidden):
    model = Wired(lambda m, *operands: F.scaled_dot_product_attention(*operands)).eval()
    query, keys = specnn.tensor(normal(3, queries, 16)), specnn.tensor(normal(3, 300, 16))
    filled = specnn.tensor([0, 7, 150])[:, None, None] * specnn.ones(queries, 1, dtype=specnn.int64)
    mask = specnn.zeros(3, queries, 300).masked_fill(specnn.arange(300) >= filled, hidden)
    wanted, spoiled = model(query, keys, keys, mask), keys.clone()
    spoiled[1, 7:], spoiled[2, 150:] = math.nan, math.nan
    fast = specnn.freeze(model, query, keys, spoiled, mask)
    assert_close(fast(query, keys, spoiled, mask).numpy(), wanted.numpy())
