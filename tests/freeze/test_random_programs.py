"""Rewriting keeps the result of any program of views, writes, reductions and joins."""

import math
import random

import numpy as np
import pytest

import specnn
from specnn.nn import functional as F
from support.wired import Wired

pytestmark = pytest.mark.usefixtures("formulas_on_numpy")


def reshaped(rng, x):
    sizes, left = [], x.numel()
    for _ in range(rng.randrange(4)):
        sizes.append(rng.choice([size for size in range(1, left + 1) if left % size == 0]))
        left //= sizes[-1]
    return x.reshape(*sizes, left)


def axis(rng, x):
    return rng.randrange(x.ndim)


def narrowed(rng, x):
    along = axis(rng, x)
    start = rng.randrange(x.shape[along])
    return x[(slice(None),) * along + (slice(start, None, rng.choice([1, 1, 2])),)]


def reduced(rng, x):
    axes = rng.sample(range(x.ndim), rng.randint(1, x.ndim))
    return getattr(x, rng.choice(["sum", "mean", "amax"]))(
        axes, keepdim=len(axes) == x.ndim or rng.random() < 0.7
    )


def written(rng, x):
    x = x if 0 not in x.stride() else x.clone()
    rng.choice([x, narrowed(rng, x)]).mul_(0.5).add_(1)
    return x


def table(*shape):
    return specnn.arange(float(math.prod(shape))).double().view(shape).mul(1.7).remainder(1).sub(0.5)


UNARY = [
    reshaped,
    narrowed,
    reduced,
    written,
    lambda rng, x: x.permute(rng.sample(range(x.ndim), x.ndim)),
    lambda rng, x: x.unsqueeze(-1).expand(*x.shape, 2) if x.numel() < 200 and x.ndim < 5 else x,
    lambda rng, x: rng.choice([x.contiguous, x.clone, x.neg, x.abs])(),
    lambda rng, x: x - x.mean(axis(rng, x), keepdim=True),
    lambda rng, x: x * table(x.shape[-1]),
    lambda rng, x: x.index_select(along := axis(rng, x), specnn.tensor([x.shape[along] - 1, 0])),
]
BINARY = [
    lambda rng, x, y: x + y,
    lambda rng, x, y: x * y.abs().clamp(max=2),
    lambda rng, x, y: specnn.where(x > y + 1e-6, x, -y),
    lambda rng, x, y: specnn.cat([x, y.expand_as(x)], axis(rng, x)) * 2,
    lambda rng, x, y: specnn.stack([y.expand_as(x), x], axis(rng, x)),
    lambda rng, x, y: (x if 0 not in x.stride() else x.clone()).copy_(y.clone()),
]
PRODUCTS = [
    lambda rng, x: F.linear(x, table(rng.choice([3, x.shape[-1]]), x.shape[-1])),
    lambda rng, x: F.layer_norm(x, x.shape[-1:], eps=0.1),
    lambda rng, x: F.conv2d(x, table(x.shape[1], x.shape[1], 1, 1)) if x.ndim == 4 else x,
    lambda rng, x: F.softmax(x @ x.mT * 0.1, -1) @ x if x.ndim > 1 else x,
]


def fits(x, y):
    return y.ndim <= x.ndim and all(m in (1, n) for m, n in zip(y.shape[::-1], x.shape[::-1], strict=False))


def program(seed, unary):
    def wiring(m, *inputs):
        rng, values = random.Random(seed), [*inputs]
        for _ in range(rng.randint(1, 12)):
            x = values[-min(len(values), rng.choice([1, 1, 1, 2, 3]))]
            if rng.random() < 0.35 and x.numel() < 400 and x.ndim < 6:
                values.append(rng.choice(BINARY)(rng, x, rng.choice([y for y in values if fits(x, y)])))
            else:
                values.append(rng.choice(unary)(rng, x))
        return values[-1], rng.choice(values)

    return Wired(wiring).eval()


def check(seed, unary=UNARY):
    model = program(seed, unary)
    fast = specnn.freeze(model)
    for call in range(3):
        given = [np.random.default_rng(call).standard_normal(shape) for shape in ((2, 3, 2, 4), (3, 1, 4))]
        ours, theirs = ([*map(specnn.tensor, given)] for _ in range(2))
        for got, wanted in zip([*fast(*ours), *ours], [*model(*theirs), *theirs], strict=True):
            np.testing.assert_allclose(
                got.numpy(), wanted.numpy(), rtol=1e-9, atol=1e-9, err_msg=f"{seed} {fast}"
            )


@pytest.mark.filterwarnings("error::UserWarning")
def test_programs_keep_their_results_and_their_writes():
    for seed in range(300):
        check(seed)


@pytest.mark.filterwarnings("error::UserWarning")
def test_programs_with_products_do_too():
    for seed in range(12):
        check(seed, UNARY + 2 * PRODUCTS)
