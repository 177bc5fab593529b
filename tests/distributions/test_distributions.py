"""Every distribution, divergence and transform beside torch's, in float64."""

import math
import pickle

import numpy as np
import pytest
import scipy.stats
import torch

import specnn

# Each capital letter is a fresh parameter: real, positive, a probability, a vector, or a covariance matrix.
DISTRIBUTIONS = """
    Bernoulli(U()); Bernoulli(logits=R()); Beta(P(), P() + 1); Binomial(7, U()); Binomial(4, logits=R())
    Categorical(V().exp()); Categorical(logits=V()); Cauchy(R(), P()); Chi2(P()); ContinuousBernoulli(U())
    ContinuousBernoulli(logits=R() / 15); Dirichlet(V().exp() + 0.5); Exponential(P())
    FisherSnedecor(P() * 3, P() + 9); Gamma(P(), P()); Gamma(P() * 2000, P())
    GeneralizedPareto(R(), P(), R() / 15); Geometric(U()); Geometric(logits=R()); Gumbel(R(), P())
    HalfCauchy(P()); HalfNormal(P()); Independent(Normal(V(), P()[:, None]), 1); InverseGamma(P() + 8, P())
    Kumaraswamy(P(), P()); LKJCholesky(3, P()); Laplace(R(), P()); LogNormal(R(), P() / 5)
    LogisticNormal(V(), V().exp()); LowRankMultivariateNormal(V(), M()[..., :2], V().exp())
    MixtureSameFamily(Categorical(logits=V()), Normal(V(), V().exp())); Multinomial(5, logits=V())
    MixtureSameFamily(Categorical(logits=V()), Independent(Normal(M(), M().exp() / 9), 1))
    MultivariateNormal(V(), M()[0]); MultivariateNormal(V()[0], precision_matrix=M())
    MultivariateNormal(V(), scale_tril=M().tril()); NegativeBinomial(P() * 3, U()); Normal(R(), P())
    Normal(R(), 2.0); OneHotCategorical(logits=V()); OneHotCategoricalStraightThrough(logits=V())
    Pareto(P(), P() + 8); Poisson(P()); RelaxedBernoulli(P()[0], U())
    RelaxedOneHotCategorical(P()[0], logits=V()); StudentT(P() + 8, R(), P())
    TransformedDistribution(Normal(R(), P()), [TanhTransform(), AffineTransform(R(), -P())])
    Uniform(U() / 2, U() / 4 + 0.6); Uniform(R() - 4, P() + 3); VonMises(R(), P()); Weibull(P(), P() + 1)
    Wishart(P() + 4, M())
"""
TRANSFORMS = """
    AffineTransform(V(), -2.0, event_dim=1); ExpTransform(); ExpTransform().inv.inv; SigmoidTransform()
    SoftplusTransform(); TanhTransform(cache_size=1); StickBreakingTransform(); CorrCholeskyTransform()
    ComposeTransform([ExpTransform(), PowerTransform(P()[0]), StickBreakingTransform()])
    ReshapeTransform((2, 3), (6,)); IndependentTransform(ExpTransform(), 2)
    CumulativeDistributionTransform(Normal(R()[0], 2.0)); SoftmaxTransform()
    StackTransform([ExpTransform(), TanhTransform()])
    CatTransform([ExpTransform(), TanhTransform()], -1, [2, 1]); biject_to(constraints.interval(-1.0, P()[0]))
    biject_to(constraints.independent(constraints.less_than(2.0), 1)); transform_to(constraints.simplex)
    transform_to(constraints.greater_than(1.0))
"""
CASES = [case.strip() for line in DISTRIBUTIONS.strip().splitlines() for case in line.split(";")]
TRANSFORM_CASES = [case.strip() for line in TRANSFORMS.strip().splitlines() for case in line.split(";")]
# torch's formula is wrong.
NOT_AS_IN_TORCH = {("Kumaraswamy", "mode")}


@pytest.fixture(autouse=True)
def doubles_in_torch():
    """Some of torch's distributions mix in constants of the default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


class Builder:
    def __init__(self, lib, seed=0):
        self.lib, self.random, self.leaves = lib, np.random.default_rng(seed), []

    def leaf(self, array):
        self.leaves.append(self.lib.tensor(array, requires_grad=True))
        return self.leaves[-1]

    def __getitem__(self, name):
        random = self.random
        draws = {
            "R": lambda: random.normal(size=2),
            "P": lambda: random.uniform(0.6, 2.5, 2),
            "U": lambda: random.uniform(0.1, 0.9, 2),
            "V": lambda: random.normal(size=(2, 3)) / 2,
        }
        if name in draws:
            return lambda: self.leaf(draws[name]())
        if name == "M":
            return lambda: (m := self.leaf(random.normal(size=(2, 3, 3)))) @ m.mT / 3 + self.lib.eye(3)
        return getattr(self.lib.distributions, name)

    def __call__(self, text):
        return eval(text, {}, self)

    def with_gradients(self, result):
        if not result.requires_grad or not result.isfinite().all():
            return [result]
        weights = self.lib.linspace(1, 2, result.numel()).double().view(result.shape)
        found = self.lib.autograd.grad(
            result, self.leaves, weights, retain_graph=True, materialize_grads=True
        )
        return [result, *found]


def require_close(ours, theirs, what, tolerance=1e-6):
    assert ours[0].shape == tuple(theirs[0].shape), what
    for mine, other in zip(ours, theirs, strict=False):
        np.testing.assert_allclose(
            mine.detach().numpy(), other.detach().numpy(), tolerance, tolerance, err_msg=what
        )


def in_torch(call):
    try:
        return call()
    except NotImplementedError:
        return None


@pytest.mark.parametrize("case", CASES)
def test_values_gradients_and_shapes(case):
    specnn.manual_seed(0)
    build, peer = Builder(specnn), Builder(torch)
    ours, theirs = build(case), peer(case)
    for name in ("batch_shape", "event_shape", "has_enumerate_support"):
        assert getattr(ours, name) == getattr(theirs, name), name
    assert ours.has_rsample == theirs.has_rsample and ours.support.event_dim == theirs.support.event_dim
    drawn = ours.sample((4,))
    assert not drawn.requires_grad and str(drawn.dtype).endswith(str(theirs.sample().dtype).split(".")[1])
    reads = ["d.log_prob(x)", "d.mean", "d.mode", "d.variance", "d.stddev", "d.entropy()", "d.cdf(x)"]
    reads += ["d.icdf(d.cdf(x).detach())", "d.enumerate_support()", "d.expand((4, 2)).log_prob(x)"]
    reads += [f"d.{name}" for name in theirs.arg_constraints]
    for read in reads:
        want = in_torch(lambda: eval(read, {"d": theirs, "x": torch.from_numpy(drawn.numpy())}))  # noqa: B023
        if want is not None and (type(theirs).__name__, read[2:]) not in NOT_AS_IN_TORCH:
            got = eval(read, {"d": ours, "x": drawn})
            wanted = in_torch(lambda: peer.with_gradients(want))  # noqa: B023
            require_close(build.with_gradients(got) if wanted else [got], wanted or [want], read)
    assert ours.expand((3, 2)).sample((5,)).shape == (5, 3, 2, *ours.event_shape)


@pytest.mark.parametrize("case", CASES)
def test_samples_follow_the_density_and_carry_its_gradient(case):
    """Two identities: the score has mean zero, and d E[f] = E[f * score] for a bounded f."""
    specnn.manual_seed(1)
    build, groups, count = Builder(specnn), 20, 500
    distribution = build(case)
    drawn = distribution.sample((groups, count))
    if "Uniform" in case or "Pareto" in case:  # Their supports move with the parameters.
        quantiles = distribution.cdf(drawn).detach().numpy().ravel()
        assert scipy.stats.kstest(quantiles, "uniform").pvalue > 1e-3
        return
    middle, width = drawn.double().mean((0, 1)), drawn.double().std((0, 1))

    def bounded(values):
        return ((values - middle) / width).reshape(count, 2, -1)[..., 0].tanh()

    def gradient(estimates):
        found = specnn.autograd.grad(
            estimates.mean(), build.leaves, retain_graph=True, materialize_grads=True
        )
        return np.concatenate([part.numpy().ravel() for part in found])

    def identities(group):
        log_prob = distribution.log_prob(group)
        yield from gradient(log_prob)
        if distribution.has_rsample and "StraightThrough" not in case:
            yield from gradient(bounded(distribution.rsample((count,))) - bounded(group) * log_prob)

    table = np.array([list(identities(group)) for group in drawn])
    assert (np.abs(table.mean(0)) <= 5 * table.std(0, ddof=1) / math.sqrt(groups) + 1e-12).all()


def test_a_gamma_draw_moves_along_its_quantile():
    specnn.manual_seed(0)
    shapes = np.repeat([0.05, 0.7, 3, 40, 900, 5000], 50)
    concentration = specnn.tensor(shapes, requires_grad=True)
    drawn = specnn.distributions.Gamma(concentration, 1.0).rsample()
    drawn.sum().backward()
    quantiles = scipy.stats.gamma.cdf(drawn.detach().numpy(), shapes)
    above, below = (scipy.stats.gamma.ppf(quantiles, shapes * (1 + step)) for step in (1e-5, -1e-5))
    np.testing.assert_allclose(concentration.grad.numpy(), (above - below) / (2e-5 * shapes), 1e-5)


def test_divergences():
    ours, theirs = ([Builder(lib, seed) for seed in (0, 1)] for lib in (specnn, torch))
    for sides in (ours, theirs):
        sides[1].leaves = sides[0].leaves
    compared = 0
    built = [[[build(case) for case in CASES] for build in sides] for sides in (ours, theirs)]
    for first, second in np.ndindex(len(CASES), len(CASES)):
        what = f"{CASES[first]} to {CASES[second]}"
        p, q = built[1][0][first], built[1][1][second]
        want = in_torch(lambda: torch.distributions.kl_divergence(p, q))  # noqa: B023
        if want is not None and "Wishart" not in what:  # torch's is wrong; see below.
            got = specnn.distributions.kl_divergence(built[0][0][first], built[0][1][second])
            same_kind = first == second
            require_close(
                *(b[0].with_gradients(v) if same_kind else [v] for b, v in ((ours, got), (theirs, want))),
                what,
            )
            compared += 1
    assert compared > 150


def test_the_divergence_of_wisharts_is_the_mean_log_ratio():
    specnn.manual_seed(0)
    p, q = (Builder(specnn, seed)("Wishart(P() + 4, M())") for seed in (0, 1))
    drawn = p.sample((20_000,))
    estimate = (p.log_prob(drawn) - q.log_prob(drawn)).mean(0)
    require_close([specnn.distributions.kl_divergence(p, q)], [estimate], "Wishart", 0.03)


@pytest.mark.parametrize("case", TRANSFORM_CASES)
def test_transforms(case):
    def observe(lib):
        build = Builder(lib)
        transform, x = build(case), build("V()")
        y = transform(x)
        assert transform.codomain.check(y).all() and transform.forward_shape(x.shape) == y.shape
        results = [y, transform.inv(y.clone())]
        if transform.bijective:
            results += [transform.log_abs_det_jacobian(x, y), transform.inv.log_abs_det_jacobian(y, x)]
        return [build.with_gradients(result) for result in results], transform.domain.event_dim

    (ours, event_dim), (theirs, expected) = observe(specnn), observe(torch)
    assert event_dim == expected
    for number, pair in enumerate(zip(ours, theirs, strict=True)):
        require_close(*pair, f"result {number}")


@pytest.mark.parametrize("name", ["lower_cholesky", "positive_definite"])
def test_transforms_to_matrices(name):
    results = []
    for build in (Builder(specnn), Builder(torch)):
        transform = build(f"transform_to(constraints.{name})")
        y = transform(build("M() / 3"))
        assert transform.codomain.check(y).all() and not transform.codomain.check(-y).any()
        results.append([y, transform.inv(y)])
    require_close(*results, name)


@pytest.mark.parametrize(
    "text",
    [
        "Normal(0.0, -1.0)",
        "Normal(R() * (1e999 - 1e999), 1.0)",
        "Normal(V(), 1.0).log_prob(R())",
        "Normal(0.0, 1.0).log_prob(0.5)",
        "Normal('0', 1.0)",
        "Bernoulli()",
        "Bernoulli(U()).log_prob(U())",
        "Categorical(V())",
        "Categorical(logits=V()).log_prob(R().long() + 9)",
        "Uniform(1.0, 0.0)",
        "Geometric(0.0)",
        "MultivariateNormal(V(), -M())",
        "Independent(Normal(R(), 1.0), 2)",
        "Wishart(1.5, M())",
    ],
)
def test_bad_arguments_are_refused_as_in_torch(text):
    torch.distributions.Distribution.set_default_validate_args(True)  # torch.compile turns it off for good.
    for lib in (torch, specnn):
        with pytest.raises(ValueError):
            Builder(lib)(text)


def test_a_family_of_your_own_gets_its_entropy_and_divergence():
    D = specnn.distributions

    class Waiting(D.ExponentialFamily):
        _natural_params = property(lambda self: (-self.rate,))
        _mean_carrier_measure = 0

        def __init__(self, rate):
            self.rate = rate
            super().__init__(rate.shape)

        def _log_normalizer(self, natural):
            return -(-natural).log()

    build = Builder(specnn)
    rates = build("P()"), build("P()")
    for read in (lambda kind: kind(rates[0]).entropy(), lambda kind: D.kl_divergence(*map(kind, rates))):
        require_close(*(build.with_gradients(read(kind)) for kind in (Waiting, D.Exponential)), "Waiting")


def test_edges():
    D, tensor = specnn.distributions, specnn.tensor
    masked = D.Categorical(logits=tensor([0.0, -math.inf, 0.0]))
    assert masked.entropy().item() == pytest.approx(math.log(2)) and (masked.sample((99,)) != 1).all()
    assert D.kl_divergence(masked, D.Categorical(tensor([1.0, 2.0, 1.0]))).item() == pytest.approx(
        math.log(2)
    )
    assert D.Dirichlet(tensor([1e-4, 1e-4])).sample((99,)).amax(1).mean() > 0.99
    assert D.Kumaraswamy(2.0, 2.0).mode.item() == pytest.approx(3**-0.5)
    assert D.Normal(0.0, -1.0, validate_args=False).scale == -1
    assert pickle.loads(pickle.dumps(D.LogNormal(0.0, 1.0))).log_prob(tensor(1.0)) < 0
