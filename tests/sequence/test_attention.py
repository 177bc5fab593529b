import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.attention import SDPBackend, sdpa_kernel

import specnn
from specnn.nn.functional import scaled_dot_product_attention as attend
from support.sequences import assert_same, normal, results

# On both sides of a vector, a panel and a block of keys.
LENGTHS = st.sampled_from([1, 2, 7, 16, 17, 33, 64, 65, 150])
FEATURES = st.sampled_from([1, 5, 16, 24, 70, 80])
DTYPES = st.sampled_from([np.float32, np.float64])
LAYOUTS = {
    "plain": lambda a: a,
    "heads last": lambda a: np.ascontiguousarray(a.swapaxes(1, 2)).swapaxes(1, 2),
    "transposed": lambda a: np.ascontiguousarray(a.T).T,
    "sliced": lambda a: np.concatenate([a, a], -1)[..., : a.shape[-1]],
    "reversed": lambda a: a[::-1, :, ::-1],
    "repeated rows": lambda a: np.broadcast_to(a[:, :, :1], a.shape),
}


def assert_matches_torch(*arrays, **options):
    with sdpa_kernel(SDPBackend.MATH):
        expected = results(torch, torch.nn.functional.scaled_dot_product_attention, arrays, options)
    assert_same(results(specnn, attend, arrays, options), expected)
    # Without gradients, a few queries take a kernel of their own.
    assert_same([attend(*arrays, **options).numpy()], expected[:1])


@settings(max_examples=120)
@given(
    st.tuples(LENGTHS, LENGTHS, FEATURES, FEATURES),
    st.tuples(*[st.sampled_from(list(LAYOUTS))] * 3),
    st.sampled_from([None, 0.3, -0.2]),
    st.booleans(),
    DTYPES,
)
def test_any_size_and_layout(sizes, layouts, scale, is_causal, dtype):
    queries, keys, features, values = sizes
    shapes = [(2, 3, queries, features), (2, 3, keys, features), (2, 3, keys, values)]
    arrays = [LAYOUTS[layout](a) for layout, a in zip(layouts, normal(shapes, dtype), strict=True)]
    assert_matches_torch(*arrays, scale=scale, is_causal=is_causal)


@settings(max_examples=120)
@given(LENGTHS, LENGTHS, st.lists(st.booleans(), max_size=4), st.booleans(), st.booleans(), DTYPES)
def test_masks_broadcast(queries, keys, varies, is_bool, expanded, dtype):
    scores = (2, 3, queries, keys)
    shape = [size if vary else 1 for size, vary in zip(scores[4 - len(varies) :], varies, strict=True)]
    *arrays, mask = normal([(2, 3, queries, 6), (2, 3, keys, 6), (2, 3, keys, 16), shape], dtype)
    mask = np.asarray(mask > -0.5) if is_bool else np.where(mask > -1, mask, dtype(-np.inf))
    assert_matches_torch(*arrays, np.broadcast_to(mask, scores) if expanded else mask)


@pytest.mark.parametrize("mask_rows", [1, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("lowest", [True, False])
def test_rows_that_are_wholly_masked(mask_rows, dtype, lowest):
    mask = np.zeros((3, mask_rows, 150), dtype)
    mask[0] = mask[1, :, :130] = mask[2, :, 30:] = np.finfo(dtype).min if lowest else -np.inf
    assert_matches_torch(*normal([(3, 3, 8), (3, 150, 8), (3, 150, 16)], dtype), mask)


def test_a_mask_and_is_causal_both_apply():
    *arrays, mask = normal([(2, 70, 8), (2, 90, 8), (2, 90, 8), (2, 1, 90)])
    both = mask + np.triu(np.full((70, 90), -np.inf), 1)
    np.testing.assert_allclose(attend(*arrays, mask, is_causal=True).numpy(), attend(*arrays, both).numpy())


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(5, 4), (7, 4), (7, 3)], {}),
        ([(1, 3, 5, 4), (2, 1, 7, 4), (3, 7, 2)], {}),
        ([(2, 2, 3, 5, 4), (7, 4), (2, 1, 1, 7, 2)], {}),
        ([(2, 6, 5, 4), (2, 3, 7, 4), (1, 2, 7, 4)], {"enable_gqa": True}),
        ([(6, 5, 4), (1, 7, 4), (6, 7, 4)], {"enable_gqa": True, "is_causal": True}),
        ([(0, 5, 4), (0, 7, 4), (0, 7, 4)], {}),
        ([(2, 0, 4), (2, 7, 4), (2, 7, 4)], {}),
        ([(2, 5, 4), (2, 0, 4), (2, 0, 4)], {}),
        ([(2, 5, 0), (2, 7, 0), (2, 7, 3)], {"scale": 1.0}),
        # Few matrices with many queries, which backward splits.
        ([(2, 600, 4), (2, 300, 4), (2, 300, 3), (2, 1, 300)], {}),
        ([(600, 4), (70, 4), (70, 3), (600, 70)], {}),
        ([(600, 4), (700, 4), (700, 3)], {"is_causal": True}),
        ([(2, 5, 4), (2, 7, 4), (2, 7, 4)], {"dropout_p": 1.0}),
    ],
)
def test_shapes(shapes, options):
    assert_matches_torch(*normal(shapes), **options)


@pytest.mark.parametrize("queries", [2, 20])
def test_nan_reaches_only_its_own_query(queries):
    query, key, value = normal([(queries, 4), (70, 4), (70, 16)], np.float32)
    query[1, 1] = np.nan
    assert np.isnan(attend(query, key, value).numpy()).all(1).nonzero()[0].tolist() == [1]
    key[9, 0] = np.nan
    assert np.isnan(attend(query, key, value).numpy()).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dropout_scales_the_kept_weights_and_backward_drops_the_same(dtype):
    arrays = normal([(2, 90, 8), (2, 100, 8), (2, 100, 5)], dtype)
    specnn.manual_seed(3)
    kept = attend(*arrays[:2], np.eye(100, dtype=dtype), dropout_p=0.3).numpy() != 0
    assert abs(kept.mean() - 0.7) < 0.015
    for axis in range(3):
        assert abs((kept == np.roll(kept, 1, axis)).mean() - (0.7**2 + 0.3**2)) < 0.02

    def reference(query, key, value):
        return (torch.softmax(query @ key.mT / 8**0.5, -1) * torch.from_numpy(kept) / 0.7) @ value

    specnn.manual_seed(3)
    assert_same(results(specnn, attend, arrays, {"dropout_p": 0.3}), results(torch, reference, arrays))


def test_without_dropout_no_random_number_is_drawn():
    before = specnn.get_rng_state().numpy()
    attend(*normal([(3, 4)] * 3))
    np.testing.assert_array_equal(specnn.get_rng_state().numpy(), before)


def test_the_result_does_not_depend_on_the_thread_count():
    arrays, before, seen = normal([(3, 600, 8)] * 3, np.float32), specnn.get_num_threads(), []
    for threads in (1, 3, before):
        specnn.set_num_threads(threads)
        specnn.manual_seed(0)
        seen.append(results(specnn, attend, arrays, {"dropout_p": 0.1, "is_causal": True}))
    np.testing.assert_equal(seen[1:], seen[:1] * 2)


def test_heads_join_again_without_a_copy():
    output = attend(*(specnn.from_numpy(a).transpose(1, 2) for a in normal([(2, 9, 3, 4)] * 3)))
    assert output.shape == (2, 3, 9, 4)
    assert output.transpose(1, 2).is_contiguous()


def test_memory_is_linear_in_the_sequence():
    arrays = normal([(4096, 8)] * 3, np.float32)
    results(specnn, attend, [a[:8] for a in arrays])
    tracemalloc.start()
    results(specnn, attend, arrays, {"is_causal": True})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * arrays[0].nbytes < 4096 * 4096


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(4,), (4,), (4,)], {}),
        ([(5, 4), (7, 3), (7, 4)], {}),
        ([(5, 4), (7, 4), (6, 4)], {}),
        ([(4, 5, 4), (2, 7, 4), (2, 7, 4)], {}),
        ([(4, 5, 4), (3, 7, 4), (3, 7, 4)], {"enable_gqa": True}),
        ([(5, 4), (7, 4), (7, 4)], {"enable_gqa": True}),
        ([(5, 4), (7, 4), (7, 4), (5, 6)], {}),
        ([(5, 4), (7, 4), (7, 4), (2, 5, 7)], {}),
        ([(5, 4), (7, 4), (7, 4)], {"dropout_p": 1.5}),
    ],
)
def test_bad_shapes_and_options_raise_as_in_torch(shapes, options):
    with pytest.raises((RuntimeError, IndexError)) as expected:
        torch.nn.functional.scaled_dot_product_attention(*map(torch.from_numpy, normal(shapes)), **options)
    with pytest.raises(expected.type, match="scaled_dot_product_attention"):
        attend(*normal(shapes), **options)


@pytest.mark.parametrize("codes", ["fdf", "lll", "fffl", "fffd"])
def test_bad_dtypes_raise(codes):
    with pytest.raises(RuntimeError, match="scaled_dot_product_attention"):
        attend(*(np.ones((3, 3), code) for code in codes))
