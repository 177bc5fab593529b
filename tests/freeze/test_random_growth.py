"""Padding reaches the result of no program over a cache that grows."""

import random
import warnings

import numpy as np
import pytest

import specnn
from specnn_runtime._freeze.growth import spans
from support.wired import Wired

pytestmark = pytest.mark.usefixtures("formulas_on_numpy")
TABLE = specnn.tensor(np.random.default_rng(0).standard_normal((3, 80)))

# Each takes the generator and a tensor of three rows, whose columns may grow.
STEPS = [
    lambda r, x: x.sin() + r.choice([0, 1]),
    lambda r, x: 1 / (x * x + (x != 0)),  # infinite in the padding
    lambda r, x: x.clone().mul_(2),
    lambda r, x: x.T.contiguous().T,
    lambda r, x: x[:, None].expand(3, 2, -1).reshape(6, -1)[1:4],
    lambda r, x: x[:, r.choice([1, -1, -2, -9]) :] if x.shape[1] > 2 else x,
    lambda r, x: x[:, : r.choice([1, -1, 2, 11])] if x.shape[1] > 2 else x,
    lambda r, x: x - x[:, r.choice([0, -1])][:, None],
    lambda r, x: x.softmax(r.choice([0, 1])),
    lambda r, x: x.log_softmax(1),
    lambda r, x: x.cumsum(r.choice([0, 1])),
    lambda r, x: x + x.sum(r.choice([0, 1]), keepdim=True) / x.size(1),
    lambda r, x: x - x.mean(r.choice([0, 0, 1]), keepdim=True),
    lambda r, x: (x @ x.cos().T).tanh() @ x,
    lambda r, x: specnn.cat(r.sample([x, TABLE[:, :2]], 2), 1),
    lambda r, x: specnn.stack([x, -x])[1],
    lambda r, x: x * TABLE[:, : x.size(1)],
    lambda r, x: x * TABLE[:, x.size(1) : 2 * x.size(1)],
    lambda r, x: x * TABLE[:, -x.size(1) :],
    lambda r, x: x + TABLE[0, x.size(1)],
    lambda r, x: x + specnn.arange(x.size(1)) - specnn.tensor(x.size(1)),
    lambda r, x: x + specnn.arange(x.size(1), x.size(1) + 3)[:, None],
    lambda r, x: x.tril(r.choice([1, x.size(1) - 3])),
    lambda r, x: x[:, x.size(1) - 1 - specnn.arange(x.size(1))],
    lambda r, x: x.masked_fill(specnn.ones(x.size(1)).cumsum(0) > 7, 3),
    lambda r, x: x.flip(r.choice([0, 0, 1])),
    lambda r, x: x * 2 if x.size(1) > r.choice([3, 15]) else x,
]


def count_planned_calls(seed):
    def wiring(m, new, past):
        runs.append(None)
        rng, cache = random.Random(seed), specnn.cat([past, new], 1)
        x = rng.choice([past, cache])
        for step in rng.choices(STEPS, k=4):
            x = step(rng, x)
        return x, cache

    model, runs, planned = Wired(wiring).eval(), [], 0
    fast, cache = specnn.freeze(model), TABLE[:, :5].clone()
    for n in range(16):
        new = TABLE[:, 40 + n : 41 + n].clone()
        wanted = model(new, cache)
        runs.clear()
        got, cache = fast(new, cache)
        planned += not runs
        for ours, theirs in zip((got, cache), wanted, strict=True):
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-9, 1e-9, err_msg=f"{seed} {fast}")
    return planned


def test_programs_keep_their_results_at_every_length(monkeypatch):
    monkeypatch.setattr(spans, "_FIRST_STOP", 32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The last check of a new plan must not be what saves it.
        warnings.filterwarnings("error", ".*gives another result")
        planned = [*map(count_planned_calls, range(150))]
    assert sum(count > 8 for count in planned) > 90, planned
