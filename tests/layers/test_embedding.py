import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import specnn
import specnn.nn.functional as F
from specnn import nn
from support.side_by_side import (
    assert_same,
    assert_same_refusal,
    assert_same_repr,
    assert_same_result,
    floats,
    normal,
    widths,
)

ROWS = 21
shared_options = st.fixed_dictionaries(
    {
        "padding_idx": st.sampled_from([None, 0, 3, -1]),
        "max_norm": st.sampled_from([None, 1.5]),
        "norm_type": st.sampled_from([1.0, 2.0, 3.0, np.inf]),
    }
)
index_types = st.sampled_from([np.int64, np.int32])


def indices(shape, dtype=np.int64):
    return np.random.default_rng(shape).integers(ROWS, size=shape).astype(dtype)


@given(st.lists(st.integers(0, 40), max_size=2), widths, shared_options, st.booleans(), index_types, floats)
def test_embedding(shape, width, options, by_frequency, index_type, dtype):
    def call(lib, input, weight):
        return lib.nn.functional.embedding(input, weight, scale_grad_by_freq=by_frequency, **options), weight

    assert_same(call, indices(shape, index_type), normal(ROWS, width, dtype=dtype))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@given(st.lists(st.integers(0, 9), min_size=1), widths, shared_options, st.booleans(), index_types, floats)
def test_bags_from_offsets(mode, sizes, width, options, include_last, index_type, dtype):
    ends = np.cumsum([0, *sizes], dtype=index_type)
    arrays = [
        indices(ends[-1], index_type),
        normal(ROWS, width, dtype=dtype),
        ends if include_last else ends[:-1],
    ]
    if mode == "sum":
        arrays.append(normal(int(ends[-1]), dtype=dtype))

    def call(lib, input, weight, offsets, samples=None):
        settings = {"mode": mode, "per_sample_weights": samples, "include_last_offset": include_last}
        return lib.nn.functional.embedding_bag(input, weight, offsets, **settings, **options), weight

    assert_same(call, *arrays)


@pytest.mark.parametrize("name", ["embedding", "embedding_bag"])
def test_enough_work_for_threads(name):
    assert_same(lambda lib, *x: getattr(lib.nn.functional, name)(*x), indices((50, 9)), normal(ROWS, 200))


def test_bag_gradient_is_divided_by_each_rows_own_count():
    weight = specnn.ones(3, 1, requires_grad=True)
    F.embedding_bag(
        np.array([[0, 0, 1], [2, 2, 2]]), weight, mode="sum", scale_grad_by_freq=True
    ).sum().backward()
    assert weight.grad.flatten().tolist() == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("module", [nn.Embedding, nn.EmbeddingBag])
def test_new_table_is_normal_but_for_the_padding_row(module):
    specnn.manual_seed(0)
    table = module(200, 50, padding_idx=-2)
    weight = table.weight.detach().numpy()
    assert table.padding_idx == 198 and not weight[198].any()
    assert weight.std() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("module", [nn.Embedding, nn.EmbeddingBag])
@pytest.mark.parametrize("freeze", [True, False])
def test_from_pretrained_shares_the_table_and_leaves_it_alone(module, freeze):
    values = normal(4, 3)
    table = module.from_pretrained(specnn.from_numpy(values), freeze, padding_idx=1)
    assert table.weight.requires_grad is not freeze
    assert np.shares_memory(table.weight.detach().numpy(), values)
    np.testing.assert_array_equal(values, normal(4, 3))
    assert list(table.state_dict()) == ["weight"]


@pytest.mark.parametrize("module", [nn.Embedding, nn.EmbeddingBag])
def test_sparse_gradients_are_refused(module):
    with pytest.raises(NotImplementedError, match="sparse"):
        module(3, 2, sparse=True)


@pytest.mark.parametrize(
    "text",
    [
        "F.embedding(ints(2), ints(3, 2) + 7)",
        "F.embedding(ints(2), r(3, 0))",
        "F.embedding(ints(2), r(3, 2, nans=4))",
        "F.embedding_bag(ints(3), r(3, 2), ints(0))",
        "F.embedding_bag(ints(0, 2), r(3, 2))",
        "nn.EmbeddingBag.from_pretrained(r(3, 2), mode='max')(tensor([[0, 1], [2, 2]]))",
        "F.one_hot(tensor([[0, 3], [1, 1]]))",
        "F.one_hot(tensor(2), 5)",
        "F.one_hot(ints(0), 3)",
    ],
)
def test_edges(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    "text",
    [
        "F.embedding(ints(2) + 3, r(3, 2))",
        "F.embedding(ints(2) - 1, r(3, 2))",
        "F.embedding(ints(2) + 2**62, r(3, 2), max_norm=1.0)",
        "F.embedding(r(2), r(3, 2))",
        "F.embedding(ints(2), r(3))",
        "F.embedding(ints(2), r(3, 2), 3)",
        "nn.Embedding(3, 2, -4)",
        "nn.Embedding(-3, 2)",
        "nn.Embedding(3, 2, _weight=r(2, 3))",
        "nn.Embedding.from_pretrained(r(3))",
        "F.embedding_bag(ints(2) + 3, r(3, 2), ints(1))",
        "F.embedding_bag(ints(2), r(3, 2))",
        "F.embedding_bag(ints(2, 2), r(3, 2), ints(1))",
        "F.embedding_bag(ints(2), r(3, 2), ints(1) + 1)",
        "F.embedding_bag(ints(2), r(3, 2), tensor([0, 3]))",
        "F.embedding_bag(ints(3), r(3, 2), tensor([0, 2, 1]))",
        "F.embedding_bag(ints(3), r(3, 2), ints(0), include_last_offset=True)",
        "F.embedding_bag(ints(2, 2), r(3, 2), padding_idx=3)",
        "F.embedding_bag(ints(2, 2), r(3, 2), mode='min')",
        "F.embedding_bag(ints(2, 2), r(3, 2), per_sample_weights=r(2, 2))",
        "F.embedding_bag(ints(2, 2), r(3, 2), mode='sum', per_sample_weights=r(4))",
        "F.embedding_bag(ints(2, 2), r(3, 2), mode='sum', per_sample_weights=r(2, 2).double())",
        "F.one_hot(r(2), 3)",
        "F.one_hot(ints(0))",
        "F.one_hot(ints(2) - 1)",
        "F.one_hot(ints(2) + 3, 3)",
        "F.one_hot(ints(2), 2**62)",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "nn.Embedding(5, 2)",
        "nn.Embedding(5, 2, -1, 1.0, 1.0, True)",
        "nn.EmbeddingBag(5, 2, 1.0, padding_idx=1)",
    ],
)
def test_repr(text):
    assert_same_repr(text)
