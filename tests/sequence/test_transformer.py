import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
from support.sequences import assert_same, assert_same_start, assert_twins_agree, normal, results
from support.side_by_side import assert_same_refusal, assert_same_result

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch")
MASKS = st.sampled_from([None, bool, float])
BATCHES = st.sampled_from([(), (1,), (3,)])


def flags(*names):
    return st.fixed_dictionaries({name: st.booleans() for name in names})


def mask(kind, *shape):
    if kind is None:
        return None
    (values,) = normal([shape])
    values[..., 0] = 0  # every query sees something
    return values > 0.3 if kind is bool else values


def sequences(batch, batch_first, *sizes):
    return normal(
        [(*batch, length, size) if batch_first else (length, *batch, size) for length, size in sizes]
    )


@settings(max_examples=200)
@given(
    flags("bias", "add_bias_kv", "add_zero_attn", "batch_first"),
    flags("need_weights", "average_attn_weights"),
    st.sampled_from(["self", "memory", "other sizes"]),
    st.tuples(MASKS, MASKS, st.booleans()),
    BATCHES,
)
def test_multihead_attention(options, call, source, masks, batch):
    keys, (kdim, vdim) = 4 if source == "self" else 5, (3, 7) if source == "other sizes" else (6, 6)
    query, key, value = sequences(batch, options["batch_first"], (4, 6), (keys, kdim), (keys, vdim))
    args = {"self": [query] * 3, "memory": [query, key, key]}.get(source, [query, key, value])
    call["key_padding_mask"] = mask(masks[0], *batch, keys)
    call["attn_mask"] = mask(masks[1], *[2 * int(np.prod(batch))] * masks[2], 4, keys)
    assert_twins_agree(lambda nn: nn.MultiheadAttention(6, 2, kdim=kdim, vdim=vdim, **options), args, call)


@given(flags("add_bias_kv", "batch_first"), st.booleans(), st.booleans(), MASKS)
def test_the_causal_hint(options, need_weights, is_self, padding):
    query, key = sequences((2,), options["batch_first"], (5, 6), (5, 6))
    call = {"attn_mask": ~np.tri(5, dtype=bool), "key_padding_mask": mask(padding, 2, 5), "is_causal": True}
    args = [query, *[query if is_self else key] * 2]
    assert_twins_agree(
        lambda nn: nn.MultiheadAttention(6, 3, **options), args, call | {"need_weights": need_weights}
    )


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_the_functional_with_static_keys_and_dropout(need_weights, training):
    query, key, *weights, static_k, static_v = normal(
        [(3, 2, 4), (5, 2, 4), (12, 4), (12,), (4, 4), (4,), (4, 6, 2), (4, 6, 2)]
    )
    args = [
        query,
        key,
        key,
        4,
        2,
        *weights[:2],
        None,
        None,
        True,
        1.0,
        *weights[2:],
        training,
        mask(bool, 2, 6),
    ]
    options = {"static_k": static_k, "static_v": static_v, "need_weights": need_weights}
    ours, theirs = (
        results(lib, lib.nn.functional.multi_head_attention_forward, args, options) for lib in (specnn, torch)
    )
    assert_same(ours, theirs)


def test_self_attention_drops_the_same_weights_as_separate_projections():
    layer, (x,) = specnn.nn.MultiheadAttention(6, 2, 0.4).double(), normal([(9, 2, 6)])
    seen = []
    for key in (x, x.copy()):
        specnn.manual_seed(1)
        layer.zero_grad()
        output, _, *gradients = results(specnn, layer, [x, key, key], {"need_weights": False})
        seen.append([output, *gradients[-4:]])
    assert_same(*seen)
    assert not np.allclose(layer.eval()(x, x, x)[0].detach().numpy(), seen[0][0])


@given(flags("batch_first", "norm_first", "bias"), st.sampled_from(["relu", "gelu", "PReLU"]), MASKS, BATCHES)
def test_transformer(options, activation, kind, batch):
    def build(nn):
        chosen = nn.PReLU() if activation == "PReLU" else activation
        layer = nn.TransformerDecoderLayer(6, 2, 5, 0.0, chosen, 1e-3, **options)
        # torch's copies of a decoder layer forget an activation that is a module.
        decoder = layer if activation == "PReLU" else None
        return nn.Transformer(6, 2, 2, 2, 5, 0.0, chosen, None, decoder, 1e-3, **options)

    masks = [(5, 5), (4, 4), (4, 5), (*batch, 5), (*batch, 4), (*batch, 5)]
    args = sequences(batch, options["batch_first"], (5, 6), (4, 6)) + [mask(kind, *shape) for shape in masks]
    assert_twins_agree(build, args, {"tgt_is_causal": False})


def test_a_causal_stack_in_float32():
    def build(nn):
        return nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 2, 48, batch_first=True), 2).eval()

    options = {"mask": ~np.tri(70, dtype=bool), "is_causal": True}
    assert_twins_agree(build, normal([(2, 70, 32)], np.float32), options, np.float32)


def test_initial_weights_and_masks():
    assert_same_start(lambda nn: nn.MultiheadAttention(4, 2, kdim=3))
    assert_same_start(lambda nn: nn.Transformer(4, 2, 2, 1, 5))
    assert_same_result("nn.Transformer.generate_square_subsequent_mask(4, dtype=lib.float64)")


@pytest.mark.parametrize(
    "text",
    [
        "nn.MultiheadAttention(5, 2)",
        "nn.MultiheadAttention(4, 0)",
        "nn.TransformerEncoderLayer(4, 2, activation='tanh')",
        "nn.Transformer(4, 2, 1, 1, 3)(r(3, 2, 4), r(3, 1, 4))",
        "nn.Transformer(4, 2, 1, 1, 3)(r(3, 2, 4), r(3, 2, 5))",
        *[
            f"nn.MultiheadAttention(4, 2)({arguments})"
            for arguments in [
                "r(4), r(4), r(4)",
                "r(3, 2, 4), r(5, 4), r(5, 4)",
                "r(3, 2, 6), r(5, 2, 4), r(5, 2, 4)",
                "r(3, 2, 4), r(5, 2, 4), r(6, 2, 4)",
                "r(3, 2, 4), r(5, 1, 4), r(5, 1, 4)",
                "*[r(3, 2, 4)] * 3, is_causal=True",
                "*[r(3, 2, 4)] * 3, attn_mask=r(3)",
                "*[r(3, 2, 4)] * 3, attn_mask=r(1, 3)",
                "*[r(3, 2, 4)] * 3, attn_mask=r(2, 3, 3)",
                "*[r(3, 4)] * 3, attn_mask=r(1, 3, 3)",
                "*[r(3, 2, 4)] * 3, attn_mask=ints(3, 3)",
                "*[r(3, 2, 4)] * 3, key_padding_mask=r(3)",
                "*[r(3, 2, 4)] * 3, key_padding_mask=r(3, 2)",
            ]
        ],
    ],
)
def test_refusals(text):
    assert_same_refusal(text)
