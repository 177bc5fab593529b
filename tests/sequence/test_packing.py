import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import specnn
from specnn.nn.utils import rnn
from support.sequences import assert_same, normal, results
from support.side_by_side import assert_same_refusal, assert_same_result

LENGTHS = st.lists(st.integers(1, 5), min_size=1, max_size=6)
TRAILING = st.sampled_from([(), (3,), (2, 2)])


def assert_both_agree(call, *args):
    assert_same(*(results(lib, call, [lib.nn.utils.rnn, *args]) for lib in (specnn, torch)))


@given(LENGTHS, TRAILING, st.tuples(*[st.booleans()] * 3), st.sampled_from([None, 7]))
def test_packing_and_padding_again(lengths, trailing, flags, total_length):
    first_in, first_out, enforce_sorted = flags
    lengths = sorted(lengths, reverse=True) if enforce_sorted else lengths

    def call(utils, padded):
        packed = utils.pack_padded_sequence(padded, lengths, first_in, enforce_sorted)
        return packed, utils.pad_packed_sequence(packed, first_out, -2.5, total_length)

    assert_both_agree(
        call, *normal([(len(lengths), 5, *trailing) if first_in else (5, len(lengths), *trailing)])
    )


@given(LENGTHS, TRAILING, st.booleans(), st.sampled_from(["left", "right"]))
def test_lists_of_sequences(lengths, trailing, batch_first, side):
    def call(utils, sequences, counts):
        padded = utils.pad_sequence(sequences, batch_first, 1.5, side)
        packed = utils.pack_sequence(sequences, enforce_sorted=False)
        return (
            padded,
            utils.unpad_sequence(padded.clone(), counts, batch_first),
            packed,
            utils.unpack_sequence(packed),
        )

    assert_both_agree(
        call, normal([(length, *trailing) for length in lengths]), torch.tensor(lengths).numpy()
    )


def test_integer_and_empty_sequences_are_padded():
    assert_same_result("nn.utils.rnn.pad_sequence([tensor([1, 2]), ints(0), tensor([3])], True, -100)")


def test_a_packed_sequence_converts_and_pickles():
    packed = rnn.pack_sequence([specnn.ones(1, 2), specnn.zeros(3, 2)], enforce_sorted=False)
    assert packed.to("cpu") is packed.cpu() is packed.float() is packed
    pickled = pickle.dumps(packed.double())
    assert b"specnn_runtime._nn" not in pickled
    again = pickle.loads(pickled)
    assert (type(again), again.data.dtype) == (rnn.PackedSequence, specnn.float64)
    assert [field.tolist() for field in again] == [field.tolist() for field in packed]


@pytest.mark.parametrize(
    "text",
    [
        "pack_padded_sequence(r(3, 2), [1, 3])",
        "pack_padded_sequence(r(3, 2), [3, 0])",
        "pack_padded_sequence(r(3, 2), [3])",
        "pack_padded_sequence(r(3, 2, 0), [3, 1])",
        "pad_packed_sequence(nn.utils.rnn.pack_sequence([r(3)]), total_length=2)",
        "pad_sequence([])",
        "pad_sequence([r(2, 3), r(2, 4)])",
        "pad_sequence([r(2)], padding_side='both')",
    ],
)
def test_refusals(text):
    assert_same_refusal(f"nn.utils.rnn.{text}")


def test_a_length_beyond_the_input_is_refused():
    with pytest.raises(RuntimeError, match="lengths from 1 to 3"):
        rnn.pack_padded_sequence(specnn.zeros(3, 2), [4, 1])
