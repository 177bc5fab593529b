import copy
import pickle

import numpy as np
import pytest
import torch

import specnn


@pytest.mark.parametrize("seed", [0, 42, 2**40 + 3, -1])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_uniform_draws_are_torchs(seed, dtype):
    def draws(library):
        options = {"dtype": getattr(library, dtype)}
        library.manual_seed(seed)
        return [
            library.rand(3, 5, **options),
            library.empty(40_000, **options).uniform_(-0.3, 0.7),
            library.rand((), **options),
            library.rand(7, generator=library.Generator().manual_seed(seed), **options),
            library.empty(4, 6, **options)[:, ::2].uniform_(2, 5),
            library.empty(4, 6, **options).t().uniform_(),
        ]

    for ours, theirs in zip(draws(specnn), draws(torch), strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


def mixed_draws(generator=None):
    return [
        specnn.randn(3, generator=generator).tolist(),
        specnn.randperm(9, generator=generator).tolist(),
        specnn.randint(100, (3,), generator=generator).tolist(),
    ]


def test_a_saved_state_resumes_the_stream():
    specnn.manual_seed(5)
    mixed_draws()
    state = specnn.get_rng_state()
    expected = mixed_draws()
    specnn.manual_seed(6)
    assert mixed_draws() != expected
    specnn.set_rng_state(state)
    assert (mixed_draws(), specnn.initial_seed()) == (expected, 5)


def test_generators_are_independent_and_copy():
    generator = specnn.Generator().manual_seed(1)
    state = specnn.get_rng_state()
    mixed_draws(generator)
    twins = copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))
    assert mixed_draws(generator) == mixed_draws(twins[0]) == mixed_draws(twins[1])
    assert specnn.equal(state, specnn.get_rng_state())


def test_a_damaged_state_is_refused():
    state = specnn.get_rng_state()
    for damaged in (state[:-1], specnn.zeros_like(state), specnn.full_like(state, 255)):
        with pytest.raises(RuntimeError, match="set_state"):
            specnn.set_rng_state(damaged)
    assert specnn.equal(state, specnn.get_rng_state())


N = 40_000


@pytest.mark.parametrize(
    ("draw", "mean", "std"),
    [
        (lambda: specnn.randn(N), 0, 1),
        (lambda: specnn.empty(N).normal_(2, 0.5), 2, 0.5),
        (lambda: specnn.normal(specnn.ones(N), 2.0), 1, 2),
        (lambda: specnn.normal(1, 2, size=(N,)), 1, 2),
        (lambda: specnn.empty(N).exponential_(2), 0.5, 0.5),
        (lambda: specnn.randint(2, 4, (N,)), 2.5, 0.5),
        (lambda: specnn.empty(N).random_(2), 0.5, 0.5),
        (lambda: specnn.empty(N).bernoulli_(0.2), 0.2, 0.4),
        (lambda: specnn.bernoulli(specnn.full((N,), 0.8)), 0.8, 0.4),
        (lambda: specnn.multinomial(specnn.tensor([0.0, 4, 1, 0]), N, True), 1.2, 0.4),
        (lambda: specnn.multinomial(specnn.tensor([0.0, 4, 1]).expand(N, 3), 1), 1.2, 0.4),
        (lambda: specnn.multinomial(specnn.tensor([0.0, 4, 1]).expand(N, 3), 2)[:, 1], 1.8, 0.4),
    ],
)
def test_moments(draw, mean, std):
    specnn.manual_seed(0)
    values = draw().numpy()
    assert (values.mean(), values.std()) == pytest.approx((mean, std), abs=0.03 * std)


def test_randperm_is_a_permutation():
    specnn.manual_seed(0)
    order = specnn.randperm(50).tolist()
    assert order != sorted(order) == list(range(50))
