import numpy as np
import pytest
import torch

import specnn
from support.pointwise import assert_like_torch, outcome

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

rng = np.random.default_rng(0)


def normal(*shape):
    return 2 * rng.standard_normal(shape, np.float32)


def between(low, high, *shape):
    return rng.uniform(low, high, shape).astype(np.float32)


def classes(count, *shape):
    return np.asarray(rng.integers(0, count, shape))


def functional(name, **options):
    def call(lib, *tensors):
        given = {key: lib.from_numpy(v) if isinstance(v, np.ndarray) else v for key, v in options.items()}
        return getattr(lib.nn.functional, name)(*tensors, **given)

    return call


X, Y, Z = normal(5, 19), normal(5, 19), normal(5, 19)
P, Q, W = between(0.01, 0.99, 5, 19), between(0.01, 0.99, 5, 19), between(0.5, 2, 19)
SIGNS, T = np.sign(normal(5, 19)), np.array([3, 18, 0, -100, 3])
IMAGE, PIXELS = normal(2, 19, 23, 25), classes(19, 2, 23, 25)

# The function, its tensors, how many of them get a gradient, and its options.
CASES = [
    ("mse_loss", [X, Y], 2, {}),
    ("mse_loss", [X, Y[0]], 2, {}),
    ("mse_loss", [X, Y], 2, {"weight": P}),
    ("l1_loss", [X, Y], 2, {"weight": P}),
    ("smooth_l1_loss", [X, Y], 2, {"beta": 1.5}),
    ("smooth_l1_loss", [X, X * (Y > 0)], 2, {"beta": 0.0}),
    ("huber_loss", [X, Y], 2, {"delta": 1.5, "weight": P}),
    ("binary_cross_entropy", [P, Q], 2, {"weight": W}),
    ("binary_cross_entropy_with_logits", [X * 30, P], 2, {}),
    ("binary_cross_entropy_with_logits", [X, P], 2, {"weight": Q, "pos_weight": W}),
    ("kl_div", [X, P], 2, {}),
    ("kl_div", [X, -P], 2, {"log_target": True}),
    ("poisson_nll_loss", [X, 4 * P], 2, {}),
    ("poisson_nll_loss", [X, 4 * P], 2, {"full": True}),
    ("poisson_nll_loss", [Q, 4 * P], 2, {"log_input": False, "eps": 0.1}),
    ("poisson_nll_loss", [Q, 4 * P], 2, {"log_input": False, "full": True}),
    ("gaussian_nll_loss", [X, Y, P], 3, {"eps": 0.3, "full": True}),
    ("gaussian_nll_loss", [X, Y, P[:, 0]], 3, {}),
    ("gaussian_nll_loss", [X, Y, 0.5], 2, {}),
    ("soft_margin_loss", [X, SIGNS], 1, {}),
    ("multilabel_soft_margin_loss", [X, P], 2, {"weight": W}),
    ("hinge_embedding_loss", [X, SIGNS.astype(np.int64)], 1, {"margin": 0.5}),
    ("margin_ranking_loss", [X, Y, SIGNS], 3, {"margin": 0.5}),
    ("cosine_embedding_loss", [X, Y, SIGNS[:, 0]], 2, {"margin": -0.1}),
    ("triplet_margin_loss", [X, Y, Z], 3, {"swap": True, "p": 3}),
    ("triplet_margin_with_distance_loss", [X, Y, Z], 3, {"distance_function": lambda a, b: (a * b).mean(1)}),
    ("nll_loss", [X, T], 1, {"weight": W}),
    ("nll_loss", [IMAGE, PIXELS], 1, {"ignore_index": 3}),
    ("cross_entropy", [X, T], 1, {}),
    ("cross_entropy", [X + 1e4, T], 1, {"weight": W, "label_smoothing": 0.2}),
    ("cross_entropy", [np.where(Y > 3, -np.inf, X), Y.argmin(1)], 1, {}),
    ("cross_entropy", [X, np.full(5, -100)], 1, {}),
    ("cross_entropy", [X[0], T[:1].reshape(())], 1, {"label_smoothing": 0.2}),
    ("cross_entropy", [X[:0], T[:0]], 1, {}),
    ("cross_entropy", [IMAGE, PIXELS], 1, {}),
    ("cross_entropy", [IMAGE, PIXELS], 1, {"weight": W, "ignore_index": 3, "label_smoothing": 0.1}),
    ("cross_entropy", [X, P], 2, {"weight": W, "label_smoothing": 0.1}),
    ("multi_margin_loss", [X, abs(T) % 19], 1, {}),
    ("multi_margin_loss", [X, abs(T) % 19], 1, {"p": 2, "margin": 0.5, "weight": W}),
    ("multilabel_margin_loss", [X, np.where(P < 0.2, -1, classes(19, 5, 19))], 1, {}),
    ("ctc_loss", [-between(1, 3, 30, 3, 4), 1 + classes(3, 3, 11), (30, 25, 2), (11, 0, 1)], 1, {}),
    (
        "ctc_loss",
        [-between(1, 3, 9, 2, 4), classes(3, 12), [9, 4], [3, 9]],
        1,
        {"blank": 3, "zero_infinity": True},
    ),
    ("ctc_loss", [-between(1, 3, 6, 2, 4), 1 + classes(3, 2, 5), np.array([6, 2]), np.array([2, 5])], 1, {}),
]


@pytest.mark.parametrize(("name", "tensors", "learned", "options"), CASES, ids=[case[0] for case in CASES])
def test_loss_matches_torch(name, tensors, learned, options):
    for reduction in ("none", "mean", "sum") + ("batchmean",) * (name == "kl_div"):
        assert_like_torch(functional(name, reduction=reduction, **options), *tensors, learned=learned)


UNUSUAL = np.array([[np.nan, 1], [np.inf, 1], [-np.inf, 1], [1e18, -1e18], [0, 0]], np.float32)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *(
            (name, P[:, :2])
            for name in ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "poisson_nll_loss")
        ),
        ("binary_cross_entropy_with_logits", P[:, :2]),
        ("kl_div", P[:, :2].round()),
        ("hinge_embedding_loss", SIGNS[:, :2]),
        ("multilabel_soft_margin_loss", P[:, :2]),
        *((name, np.ones(5, np.int64)) for name in ("nll_loss", "cross_entropy", "multi_margin_loss")),
    ],
)
def test_nan_and_infinity_give_torchs_losses(name, target):
    assert_like_torch(functional(name, reduction="none"), UNUSUAL, target, learned=0)


def test_binary_cross_entropy_of_certainty_is_capped():
    ends = np.array([0, 0, 1, 1], np.float32)
    assert_like_torch(functional("binary_cross_entropy", reduction="none"), ends, np.roll(ends, 1))


def test_a_large_soft_margin_loss_stays_finite():
    loss, slope = outcome(specnn, functional("soft_margin_loss"), [np.float32([-200]), np.float32([1])], 1)
    assert loss == 200
    assert np.isfinite(slope).all()


@pytest.mark.parametrize(
    ("name", "other", "options"),
    [
        ("pairwise_distance", Y, {}),
        ("pairwise_distance", Y[0], {"p": 1.5, "keepdim": True}),
        ("pairwise_distance", Y, {"p": np.inf}),
        ("cosine_similarity", Y * SIGNS[:, :1].clip(0), {"eps": 0.1}),
        ("cosine_similarity", Y[0], {"dim": 0}),
    ],
)
def test_distance_matches_torch(name, other, options):
    assert_like_torch(functional(name, **options), X, other, learned=2)


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("chunking", [None, {}, {"batch_chunk_size": 2}])
def test_linear_cross_entropy_matches_torch(reduction, chunking):
    def call(lib, x, matrix, bias, target, weight):
        options = None if chunking is None else lib.nn.LinearCrossEntropyOptions(**chunking)
        return lib.nn.functional.linear_cross_entropy(
            x, matrix, target, linear_bias=bias, weight=weight, reduction=reduction, options=options
        )

    assert_like_torch(call, X[:, :5], Y.T, Z[0], T, W, learned=3)


def test_the_old_flags_choose_the_reduction():
    with pytest.warns(UserWarning, match="reduction='sum'"):
        assert specnn.nn.MSELoss(size_average=False).reduction == "sum"
    with pytest.warns(UserWarning, match="reduction='none'"):
        assert specnn.nn.functional.l1_loss(X, Y, reduce=False).shape == X.shape


@pytest.mark.parametrize(
    ("name", "tensors", "options", "error"),
    [
        ("mse_loss", [X, Y], {"reduction": "average"}, ValueError),
        ("mse_loss", [X, Y.T], {}, RuntimeError),
        ("mse_loss", [X, Y], {"weight": W}, ValueError),
        ("huber_loss", [X, Y], {"delta": 0}, RuntimeError),
        ("smooth_l1_loss", [X, Y], {"beta": -1}, RuntimeError),
        ("binary_cross_entropy", [X, P], {}, RuntimeError),
        ("binary_cross_entropy", [P, P[0]], {}, ValueError),
        ("binary_cross_entropy_with_logits", [X[0], P[0]], {"weight": P}, RuntimeError),
        ("gaussian_nll_loss", [X, Y, -P], {}, ValueError),
        ("gaussian_nll_loss", [X, Y, W], {}, ValueError),
        ("cross_entropy", [X, T + 1], {}, IndexError),
        ("cross_entropy", [X, T[:4]], {}, ValueError),
        ("cross_entropy", [X, T.astype(np.int32)], {}, RuntimeError),
        ("cross_entropy", [X, T], {"weight": W[:3]}, RuntimeError),
        ("cross_entropy", [X, P], {"ignore_index": 1}, RuntimeError),
        ("nll_loss", [IMAGE, PIXELS[:, 1:]], {}, RuntimeError),
        ("multi_margin_loss", [X, T], {}, RuntimeError),
        ("multilabel_margin_loss", [X, np.full(X.shape, 19)], {}, RuntimeError),
        ("triplet_margin_loss", [X, Y, Z[0]], {}, RuntimeError),
        ("ctc_loss", [IMAGE[0], 1 + classes(3, 23, 2), [20] * 23, [2] * 23], {}, RuntimeError),
        ("ctc_loss", [IMAGE[0], 1 + classes(3, 23, 2), [19] * 23, [3] * 23], {}, RuntimeError),
        ("ctc_loss", [IMAGE[0], 1 + classes(3, 45), [19] * 23, [2] * 23], {}, RuntimeError),
    ],
)
def test_bad_arguments_raise_as_in_torch(name, tensors, options, error):
    with pytest.raises(error):
        outcome(torch, functional(name, **options), tensors, 0)
    with pytest.raises(error, match=name):
        outcome(specnn, functional(name, **options), tensors, 0)


def test_ctc_refuses_a_label_that_is_no_class():
    with pytest.raises(RuntimeError, match="target 19 is out of bounds"):
        specnn.nn.functional.ctc_loss(X, np.array([19]), 5, 1)
