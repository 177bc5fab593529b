from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
from specnn_runtime._kernels.recurrence.lockstep import in_lockstep, run_phases
from specnn_runtime._native import helper
from support.sequences import assert_same, assert_same_start, assert_twins_agree, normal, results, twins
from support.side_by_side import assert_same_refusal, assert_same_repr, floats

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")
KINDS = {
    "tanh": ("RNN", {}),
    "relu": ("RNN", {"nonlinearity": "relu"}),
    "lstm": ("LSTM", {}),
    "gru": ("GRU", {}),
    "projected": ("LSTM", {"proj_size": 3}),
}
# On both sides of a vector and of a panel.
SIZES = st.sampled_from([4, 15, 16, 17, 64, 70, 130])
FLAGS = st.fixed_dictionaries({name: st.booleans() for name in ("bias", "batch_first", "bidirectional")})


def initial_state(name, leading, size, projected, dtype):
    hidden, cell = normal([(*leading, projected or size), (*leading, size)], dtype)
    return (hidden, cell) if name == "LSTM" else hidden


def on_packed(lib, layer, lengths):
    class Packing(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = layer

        def forward(self, padded, hx=None):
            packed = lib.nn.utils.rnn.pack_padded_sequence(padded, lengths, enforce_sorted=False)
            output, final = layer(packed, hx)
            return lib.nn.utils.rnn.pad_packed_sequence(output), final

    return Packing()


@settings(max_examples=150)
@given(
    st.sampled_from(list(KINDS)),
    st.tuples(SIZES, st.integers(1, 3), st.integers(1, 5), st.sampled_from([None, 1, 2, 9])),
    FLAGS,
    st.booleans(),
    floats,
)
def test_layers(kind, sizes, flags, with_state, dtype):
    (name, options), (size, layers, length, batch) = KINDS[kind], sizes
    batch = () if batch is None else (batch,)
    args = normal([(*batch, length, 5) if flags["batch_first"] else (length, *batch, 5)], dtype)
    if with_state:
        leading = (layers * (1 + flags["bidirectional"]), *batch)
        args.append(initial_state(name, leading, size, options.get("proj_size"), dtype))
    assert_twins_agree(lambda nn: getattr(nn, name)(5, size, layers, **options, **flags), args, dtype=dtype)


@settings(max_examples=100)
@given(
    st.sampled_from(list(KINDS)),
    SIZES,
    st.lists(st.integers(1, 6), min_size=1, max_size=9),
    FLAGS,
    st.booleans(),
)
def test_packed_sequences(kind, size, lengths, flags, with_state):
    name, options = KINDS[kind]
    args = normal([(6, len(lengths), 5)])
    if with_state:
        leading = (2 * (1 + flags["bidirectional"]), len(lengths))
        args.append(initial_state(name, leading, size, options.get("proj_size"), np.float64))
    ours, theirs = twins(lambda nn: getattr(nn, name)(5, size, 2, **options, **flags))
    assert_same(
        results(specnn, on_packed(specnn, ours, lengths), args),
        results(torch, on_packed(torch, theirs, lengths), args),
    )


@settings(max_examples=60)
@given(
    st.sampled_from(list(KINDS)[:4]),
    SIZES,
    st.sampled_from([(), (0,), (1,), (7,)]),
    FLAGS,
    st.booleans(),
    floats,
)
def test_cells(kind, size, batch, flags, with_state, dtype):
    name, options = KINDS[kind]
    args = normal([(*batch, 6)], dtype) + [initial_state(name, batch, size, 0, dtype)] * with_state
    assert_twins_agree(
        lambda nn: getattr(nn, f"{name}Cell")(6, size, flags["bias"], **options), args, dtype=dtype
    )


@pytest.mark.parametrize(
    ("name", "options"), [("RNN", {}), ("GRU", {}), ("LSTM", {"proj_size": 20}), ("LSTM", {"proj_size": 80})]
)
@pytest.mark.parametrize("size", [90, 330], ids=["sequences are shared", "columns are shared"])
def test_wide_layers_give_one_result_on_any_number_of_threads(name, options, size):
    layers = twins(lambda nn: getattr(nn, name)(4, size, bidirectional=True, **options), np.float32)
    ours, theirs = (on_packed(lib, m, [9, 3, 1] * 7) for lib, m in zip((specnn, torch), layers, strict=True))
    args, before, seen = normal([(9, 21, 4)], np.float32), specnn.get_num_threads(), []
    for threads in (1, 2, 5, before):
        specnn.set_num_threads(threads)
        ours.zero_grad()
        seen.append(results(specnn, ours, args))
    assert_same(seen[0], results(torch, theirs, args))
    np.testing.assert_equal(seen[1:], seen[:1] * 3)


def test_several_threads_may_call_one_layer():
    layer, (x,) = specnn.nn.LSTM(4, 128).requires_grad_(False), normal([(30, 8, 4)], np.float32)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda _: layer(x)[0].numpy(), range(12)))
    np.testing.assert_equal(outputs, [layer(x)[0].numpy()] * 12)


def test_a_task_that_fails_leaves_no_thread_waiting():
    @helper
    def overrun(phase, shard, state):
        state[phase * 2 + shard] = 1

    with pytest.raises(IndexError):
        run_phases(in_lockstep(overrun), 50_000, 2, np.zeros(99_001))


def test_dropout_acts_between_layers_in_training_only():
    args = normal([(4, 2, 3)])
    # With p = 1 the mask is known.
    ours, theirs = twins(lambda nn: nn.GRU(3, 5, 3, dropout=1.0))
    assert_same(results(specnn, ours, args), results(torch, theirs, args))
    assert_twins_agree(lambda nn: nn.GRU(3, 5, 3, dropout=0.5).eval(), args)
    with pytest.warns(UserWarning, match="between layers"):
        specnn.nn.LSTM(3, 5, dropout=0.5)


def test_the_output_may_be_overwritten_before_backward():
    (x,), (ours, theirs) = normal([(4, 2, 3)]), twins(lambda nn: nn.GRU(3, 5))
    for lib, layer in ((specnn, ours), (torch, theirs)):
        layer(lib.from_numpy(x))[0].relu_().sum().backward()
    assert_same([ours.weight_hh_l0.grad.numpy()], [theirs.weight_hh_l0.grad.numpy()])


@pytest.mark.parametrize("name", ["RNN", "LSTM", "GRU"])
def test_an_empty_batch_and_nan(name):
    assert_twins_agree(lambda nn: getattr(nn, name)(3, 4), normal([(2, 0, 3)]))
    (x,) = normal([(3, 2, 3)])
    x[1, 0, 2] = np.nan
    assert_twins_agree(lambda nn: getattr(nn, name)(3, 4), [x])


def test_initial_weights_and_torch_s_helpers():
    assert_same_start(lambda nn: nn.LSTM(3, 5, 2, bidirectional=True, proj_size=2))
    assert_same_start(lambda nn: nn.GRUCell(3, 5))
    layer = specnn.nn.GRU(3, 5, 2, bias=False)
    layer.flatten_parameters()
    assert [[w.shape for w in group] for group in layer.all_weights] == [
        [(15, 3), (15, 5)],
        [(15, 5), (15, 5)],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "nn.LSTM(3, 4, 2, False, True, 0.5, True, 2)",
        "nn.RNN(3, 4, 2, 'relu')",
        "nn.GRU(3, 4)",
        "nn.RNNCell(2, 3, False, 'relu')",
        "nn.LSTMCell(2, 3)",
    ],
)
def test_repr(text):
    assert_same_repr(text)


@pytest.mark.parametrize(
    "text",
    [
        "nn.LSTM(3, 4, proj_size=4)",
        "nn.LSTM(3, 4, proj_size=-1)",
        "nn.GRU(3, 4, 2, dropout=1.5)",
        "nn.GRU(3, 4, bias=1)",
        "nn.GRU(3.0, 4)",
        "nn.RNN(3, 0)",
        "nn.RNN(3, 4, nonlinearity='gelu')",
        "nn.GRU(3, 4)(r(3))",
        "nn.GRU(3, 4)(r(0, 2, 3))",
        "nn.GRU(3, 4)(r(5, 2, 4))",
        "nn.GRU(3, 4)(r(5, 2, 3).double())",
        "nn.GRU(3, 4)(r(5, 2, 3), r(2, 4))",
        "nn.GRU(3, 4)(r(5, 2, 3), r(2, 2, 4))",
        "nn.GRU(3, 4)(r(5, 2, 3), r(1, 3, 4))",
        "nn.GRU(3, 4)(r(5, 2, 3), r(1, 2, 4).double())",
        "nn.LSTM(3, 4, proj_size=2)(r(5, 3), (r(1, 2), r(1, 2)))",
        "nn.GRUCell(3, 4)(r(1, 2, 3))",
        "nn.GRUCell(3, 4)(r(2, 3), r(3, 4))",
        "nn.LSTMCell(3, 4)(r(2, 3), (r(2, 4), r(2, 5)))",
        "nn.RNNCell(3, 4, nonlinearity='gelu')(r(2, 3))",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)


@pytest.mark.parametrize("sizes", [[1, 2], [2, 2], [3, 0], [4, -1], [], [[2, 1]], [2.0, 1.0]])
def test_batch_sizes_that_do_not_fit_the_data_are_refused(sizes):
    packed = specnn.nn.utils.rnn.PackedSequence(specnn.zeros(3, 2), specnn.tensor(sizes))
    for call in (specnn.nn.GRU(2, 4), specnn.nn.utils.rnn.pad_packed_sequence):
        with pytest.raises(RuntimeError, match="batch_sizes"):
            call(packed)
