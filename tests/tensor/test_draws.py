"""The rarer distributions have their quartiles or moments, and follow their generator."""

import math

import pytest

import specnn

COUNT = 20_000
# A draw, a statistic of it, and what that should be.
CASES = {
    "cauchy": (lambda t, g: t.cauchy_(1, 2, generator=g), lambda t: t.quantile(0.75), 3),
    "log_normal": (lambda t, g: t.log_normal_(1, 0.5, generator=g), specnn.mean, math.exp(1.125)),
    "geometric": (lambda t, g: t.geometric_(0.25, generator=g), specnn.mean, 4),
    "poisson": (lambda t, g: specnn.poisson(t * 3, g), specnn.var, 3),
    "binomial": (lambda t, g: specnn.binomial(t * 10, t * 0.3, g), specnn.var, 2.1),
}


@pytest.mark.parametrize("name", CASES)
def test_statistic(name):
    draw, statistic, expected = CASES[name]
    first, second = (draw(specnn.ones(COUNT), specnn.Generator().manual_seed(0)) for _ in range(2))
    assert first.equal(second)
    assert statistic(first).item() == pytest.approx(expected, rel=0.04)
