"""Each case is a line of code, run with `T` as torch and as specnn.

Its values, dtypes, shapes and gradients must agree, or else the type of what it raises.
"""

import itertools
import math

import numpy as np
import pytest
import torch

import specnn

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.filterwarnings("error::RuntimeWarning")]

rng = np.random.default_rng(0)
FLOATS = {
    "x": rng.standard_normal((2, 3, 4)),
    "y": rng.standard_normal((2, 3, 4)),
    "u": rng.uniform(0.1, 0.9, (3, 4)),
    "m": rng.standard_normal((4, 4)),
    "v": rng.standard_normal(4),
    "s": np.array(1.5),
    "ties": np.array([[2.0, 0.0, 2.0, -1.0], [0.0, 3.0, 0.0, 3.0]]),
    "odd": np.array([0.0, -2.0, math.inf, -math.inf, math.nan, 1.0]),
    "none": np.zeros((0, 3)),
}
OTHERS = {
    "i": np.array([[3, -7, 0, 5], [1, 2, 2, -4]]),
    "k": np.array([2, 0, 2]),
    "g": rng.integers(0, 3, (2, 3, 2)),
    "b": rng.random((3, 4)) < 0.5,
}


def lines(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split("  |  ")]


UNARY = """neg abs sign floor ceil trunc frac round relu square sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10
log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid erf erfc erfinv nan_to_num"""
BINARY = "add sub mul div pow remainder fmod atan2 hypot xlogy"
POINTWISE = [
    *(f"T.{name}(u), u.t().{name}(), (u * 1).{name}_(), s.{name}()" for name in UNARY.split()),
    *(f"odd.detach().{name}(), none.{name}()" for name in UNARY.split()),
    *(f"T.{name}(x, u), u.{name}(s), (x.abs() * 1).{name}_(u)" for name in BINARY.split()),
    *lines("""
    i.neg(), i.abs(), i.sign(), i.floor(), i.round(), i.square(), i.exp(), i.sigmoid(), ~i, ~b, b.logical_not()
    odd.isnan(), odd.isinf(), odd.isfinite(), odd.isposinf(), odd.isneginf(), odd.nan_to_num(1, 2, 3)
    u.logit(), u.logit(0.3), x.deg2rad(), x.rad2deg(), x.round(decimals=1), ties.abs(), ties.relu()
    x + 2, 2 + x, x - 2, 2 - x, x * 2, 2 * x, x / 3, 3 / x, x**2, x**3, 2**x, u**0.5, u**-1, x**0, -x, +x, abs(x)
    ties**2, ties**1, ties.abs() ** ties.abs(), x * x, x + x, x / x, x * np.float32(2), np.float64(2) * x
    x.add(y, alpha=2), x.sub(y, alpha=0.5), x.addcmul(y, u, value=2), x.addcdiv(y, u, value=2), x.lerp(y, u)
    (x * 1).addcmul_(y, u), (x * 1).addcdiv_(y, u), (x * 1).lerp_(y, 0.3), T.logaddexp(x, y)
    i // 3, i % 3, i % -3, 7 // (i + 9), i.fmod(3), i / 2, i**2, 2 ** i.abs(), k**i[:, :3], x.detach() // u.detach()
    i.div(2, rounding_mode="trunc"), i.div(-2, rounding_mode="floor"), x.div(u, rounding_mode="trunc")
    i & 6, i | 1, i ^ 3, i << 2, i >> 1, 1 << k, b & ~b, b | b[0], b ^ True, b + b, b * b, T.logical_and(x, b)
    x > y, x >= 0, x < u, 1 <= x, i == 2, i != 2.5, odd == odd, (x * 1).detach().gt_(0), x == None, x != "a"
    T.maximum(ties, ties.flip(0)), T.minimum(ties, ties * 0), T.max(x, y), x.min(u), T.max(odd.detach(), s.detach())
    x.clamp(-0.5, 0.5), x.clamp(min=0), x.clip(max=0), ties.clamp(0, 2), x.clamp(-u, u), x.clamp(1, -1)
    i.clamp(0.5), i.clamp(0, 2), (x * 1).clamp_(0), x.clamp_min(0), x.clamp_max(0), odd.detach().clamp(0, 1)
    T.where(b, x, y), T.where(b, x, 0), T.where(b, 1.0, 0), x.where(b, u), T.where(b)
    x.masked_fill(b, -math.inf), (x * 1).masked_fill_(b, 2), x.masked_fill(b, s), i.masked_fill(i > 0, 1.7)
    T.isclose(odd, odd), T.isclose(odd, odd, equal_nan=True), T.allclose(x, x + 1e-9), x.equal(y), x.equal(x)
    x.double(), x.float(), x.long(), x.bool(), i.to(T.uint8), i.to(x), x.type(T.LongTensor), i.type_as(x), x.to("cpu")
    x.detach() * 1e300, x.detach() / 0, i / 0, i.byte() + 300, i.byte() > 300, i.char() == 259, i.byte() == -7
    (x.detach().half() * 1e5).isinf().all(), (x.detach().half() / 1e5 * 1e5 - x).abs().max().detach() < 0.02
    """),
]

REDUCTIONS = [
    *(
        f"x.{name}(), x.{name}(1), x.{name}((0, -1), keepdim=True), x.mT.{name}(axis=-1, keepdims=True), s.{name}(0)"
        for name in ["sum", "mean", "amax", "amin", "any", "all", "nansum", "nanmean"]
    ),
    *lines("""
    i.sum(), b.sum(0), i.int().sum(1, dtype=T.float32), none.sum(0), none.mean(), i.mean(dtype=T.float64)
    x.prod(), ties.prod(1), i.prod(0), ties.amax(1), ties.max(), ties.min(), odd.detach().max(), T.count_nonzero(i, 1)
    x.var(), x.std(1), x.var((0, 2), False, True), x.std(1, correction=0), x.var(False), T.var_mean(x, 1), T.std_mean(x)
    x.logsumexp(1), x.logsumexp((0, 1), True), (x * 1000).detach().logsumexp(0), T.full((2,), -math.inf).logsumexp(0)
    x.norm(), x.norm(1, 1), x.norm(3, (0, 1), True), x.norm(math.inf, -1), (x * 0).norm(), ties.norm(1), x.dist(y)
    T.linalg.norm(x, dim=1), T.linalg.norm(m), T.linalg.vector_norm(x, 1), T.cdist(x, y), T.cdist(u, m, 1), m.trace()
    x.cumsum(1), b.cumsum(-1), s.cumsum(0), x.cumprod(2), ties.cumprod(1), ties.cummax(1), x.cummin(0), x.diff(2)
    x.max(1), x.min(-1, True), ties.max(1), ties.min(dim=1), s.max(0), x.max(axis=0).values, odd.max(0)
    x.argmax(), x.argmin(1), x.argmax(keepdim=True), ties.argmax(-1, True), s.argmax(), none.argmax(1)
    x.sort(), x.sort(1, True), ties.sort(descending=True, stable=True), odd.sort(), x.argsort(0), s.sort(), none.sort()
    x.topk(2), x.topk(2, 1, False), x.topk(0), x.topk(4), odd.topk(2), x.kthvalue(2), x.median(), x.median(1)
    odd.detach().median(), T.searchsorted(v.sort().values, u), T.bucketize(i, k.sort().values, right=True)
    i.unique(), T.unique(i, return_inverse=True, return_counts=True), T.isin(i, k), k.bincount(minlength=5)
    """),
]

SHAPES = lines("""
    x.view(6, -1), x.view((24,)), x.mT.reshape(-1), T.reshape(x, shape=(4, 6)), s.view(1), s.view(1).view(())
    x.flatten(), x.flatten(1), x.mT.flatten(0, 1), s.flatten(), x.unflatten(-1, (2, -1)), x.mT.ravel(), x.view_as(y.mT)
    x[:1].squeeze(), x[:1, :1].squeeze(1), x.squeeze(0), x[:1, :1].squeeze((0, 1)), x.unsqueeze(-1), s.unsqueeze(0)
    x.permute(2, 0, 1), x.transpose(0, -1), u.T, v.t(), x.movedim(0, -1), x.moveaxis((0, 1), (2, 0)), s.t()
    v.expand(2, -1), u[:, :1].expand(2, 3, 5), v.expand_as(x), T.broadcast_tensors(v, x), s.expand(0)
    x.select(1, -1), x.narrow(2, -3, 2), x.unbind(1), x.split(3, 2), x.split([1, 2], 1), x.chunk(2, 1), none.chunk(2)
    x.tensor_split(3, 2), x.tensor_split([1, 3], -1), T.split(x, 1), none.split(2), list(x), reversed(x)
    x.diagonal(1, 1, 2), m.diag(-1), v.diag(1), T.diag_embed(u), x.unfold(2, 2, 1), x.unfold(-1, 3, 2), x.unfold(1, 1, 2)
    T.cat([x, y], 1), T.cat((x, x, y), axis=-1), T.cat([T.tensor([]), x]), T.cat([i, u]), T.cat([x]), T.cat([none, none])
    T.stack([x, y], -1), T.stack([s, s]), T.hstack([v, v]), T.vstack([v, u]), T.column_stack([v, m])
    x.flip(0, 2), T.flip(x, [1]), x.roll(1), x.roll((1, -2), (1, 2)), x.rot90(1, (1, 2)), u.rot90(2), u.rot90(-1)
    u.repeat(2, 1, 3), s.repeat(2), u.tile((2,)), u.repeat(0, 1), u.repeat_interleave(2), x.repeat_interleave(k, 1)
    x.tril(), x.triu(1), b.tril(-1), (x * 1).triu_(), T.meshgrid(v, u[0], indexing="xy"), T.repeat_interleave(k)
    x.size(), x.size(-1), x.mT.stride(), x.shape[1:].numel(), len(x), x.numel(), x.dim(), x.mT.is_contiguous()
    x[None].contiguous(memory_format=T.channels_last).stride()[1:], x[None].to(memory_format=T.channels_last)
    x.detach().float().view(T.int32), i.tolist(), s.item(), int(s), float(s), f"{s:.2f}", [1, 2, 3][k[0]], 2 in i
    x[0], x[-1, 1], x[1, 2, 3], x[:, ::2], x[..., None, 1:], x[...], x[:], x[None], s[None], s[...], x[5:], x[:, k[0] :]
    x[:, k], x[[0, 1], [2, 0]], x[0, :, k], x[[[0], [1]], :, k], x[:, k, k], x[..., k], x[k[1]], x[None, :, k], x[[]]
    x[:, b], u[b], x[x > 0], u[b[:, 0]], x[1, b], x[True], x[False], x[:, np.array([1, -1])], v[g], v[range(2)]
    x.index_select(1, k), x.gather(2, g), x.gather(1, g[:1]), T.take_along_dim(x, g[:1], 2), x.take(g), x.masked_select(b)
    x.scatter(2, g[..., :1], y), x.scatter(2, g, 1.5), x.scatter_add(2, g, y), (x * 1).scatter_(2, g, value=2)
    x.scatter_reduce(2, g, y[..., :2], "amax"), x.scatter_reduce(2, g, y[..., :2], "mean", include_self=False)
    x.scatter_reduce(2, g, y[..., :2], "amin", include_self=False), x.scatter_reduce(2, g, y[..., :2], "sum")
    x.index_add(1, k, y, alpha=2), x.index_copy(1, k[:2], y[:, :2]), x.index_fill(2, k, 3), u.masked_scatter(b, y)
    u.index_put((k,), y[0], True), u.index_put((k[:2], k[1:]), s), i.nonzero(), b.nonzero(as_tuple=True), s.nonzero()
    x @ m, v @ v, x @ v, u.mm(m), x.bmm(y.mT), u.mv(v), v.dot(v), T.outer(v, v), i @ i.T
    T.addmm(v, u, m, beta=2, alpha=0.5), T.baddbmm(s, x, y.mT, beta=0), T.tensordot(x, u), T.tensordot(x, m, ([2], [0]))
    T.einsum("bij,bkj->bik", x, y), T.einsum("ii", m), T.einsum("ii->i", m), T.einsum("i,j", v, v), T.einsum("ba", u)
    T.einsum("...j,jk,k->...", x, m, v), T.einsum("bij,bij->", x, y[:1]), T.einsum("...i, ...i -> ...", [x, u])
    T.zeros(2, 3), T.ones((2,), dtype=T.int32), T.zeros(()), T.full((2,), 3), T.full((2,), 1.5), T.full([1], True)
    T.zeros_like(i), T.ones_like(x, dtype=T.bool), T.full_like(x, 2), x.new_zeros(2), i.new_full((2,), 3), T.eye(2, 3)
    T.arange(5), T.arange(1, 2, 0.3), T.arange(5, 0, -2), T.arange(end=3.0), T.arange(0), T.arange(k[0], dtype=T.float64)
    T.linspace(0, 1, 5), T.linspace(0, 10, 4, dtype=T.int64), T.logspace(0, 2, 3), x.new_tensor([1]), x.new([1, 2])
    T.tensor(1), T.tensor([1, 2.5]), T.tensor([[True]]), T.tensor([]), T.tensor(np.ones(2)), T.tensor([np.float64(1)])
    T.tensor([s, s]), T.tensor(x), T.tensor(range(3)), T.as_tensor([1], dtype=T.float64), T.tensor([np.ones(2, "i4")])
    T.Tensor([1, 2]), T.Tensor(2, 3).shape, T.Tensor(), T.LongTensor([1]), isinstance(i, T.LongTensor)
    T.finfo(x.dtype).min, T.finfo(T.float16).eps, T.finfo().tiny, T.iinfo(T.int8).max
""")

# These start from `z = x * 1`, and return it too.
WRITES = lines("""
    z += y; z *= u; z -= 1; z /= u; z **= 2
    z[0] = u; z[1, :, 1:3] = s; z[..., 0] = 7
    z[0] += u; z[:, 1] *= 2; z[1, 1, 1] -= s
    z[:, k[:2]] = y[:, :2]; z[0, b] = s; z[z > 1] = 0; z[[1], 0] = v[None, None]
    z[:, k[:2]] += 1; z[...] = z.flip(0)
    r = z[0]; z.mul_(u); r = r * 2
    r = z.view(6, 4).t()[1:]; r.exp_(); z = z + 0
    r = z.expand(2, 2, 3, 4); z.add_(y)
    r = z.unfold(2, 2, 1); z[0].mul_(3)
    r = z[0, 0, 0]; z.mul_(3)
    r = z[:0]; z.mul_(3)
    z = T.zeros(2, 3, 4, dtype=x.dtype); r = z[1]; z[1].copy_(u); z[0, 0] = v
    z = T.zeros(4, 4, dtype=x.dtype); z.diagonal().add_(v); z.t()[0] += v
    z.transpose(0, 1).sigmoid_(); r = z.clone().fill_(s); z[0].zero_()
    z.add_(z); z[:, 0] = z[:, 1]; r = z.relu_()
    z.unsqueeze_(0).transpose_(1, 2).squeeze_(); z[0].add_(1)
    r = z * 2; z.add_(1)
    r = z.exp(); z.data.mul_(2)
    r = (m * 1).fill_diagonal_(2); z.add_(y.double()); z.mul_(i[0])
    z = z[None].contiguous(memory_format=T.channels_last); z[0, 1].mul_(u); r = z.sum(1)
    z.scatter_reduce_(2, g, y[..., :2], "sum"); z.cumsum_(1)
""")

ERRORS = lines("""
    x + m  |  x.add_(1)  |  x[0].add_(1)  |  (v * 1).add_(x)  |  i.add_(0.5)  |  i.div_(2)  |  i.sqrt_()  |  x + "a"
    b - b  |  1 - b  |  i // 0  |  i % 0  |  i**-1  |  x & x  |  i.add(i, alpha=0.5)  |  x.clamp()  |  ~x  |  -b
    v.detach().expand(2, 4).add_(1)  |  x.div(y, rounding_mode="up")  |  T.where(i, x, x)  |  x.masked_fill(i, 0)
    u.masked_fill(b, v)  |  i.byte().fill_(300)  |  x.float().masked_fill(b, 1e300)  |  T.allclose(x, i)
    i.mean()  |  i.std()  |  x.sum(3)  |  x.sum((0, 0))  |  none.max()  |  none.max(0)  |  none.amax(0)  |  none.argmax()
    x.topk(5)  |  x.kthvalue(0)  |  x.view(5, -1)  |  x.view(-1, -1)  |  x.mT.view(-1)  |  x.view(-2, 12)  |  x.view(2.0)
    none.view(0, -1)  |  x.permute(0, 1)  |  x.permute(0, 1, 1)  |  x.transpose(0, 3)  |  x.t()  |  x.unsqueeze(4)
    x.expand(2, 2, 4)  |  x.expand(4)  |  x.flatten(2, 1)  |  x.unflatten(1, (2, 2))  |  x.narrow(1, 2, 2)
    x.select(0, 2)  |  x.split([1, 1], 1)  |  x.split(0)  |  x.chunk(0)  |  x.repeat(2)  |  v.tril()  |  s.size(0)
    T.cat([x, u])  |  T.cat([])  |  T.cat([s, s])  |  T.cat(x)  |  T.stack([x, u])  |  T.stack([])  |  len(s)  |  list(s)
    x[2]  |  x[0, 0, 0, 0]  |  x[:, :, :, :]  |  x[::-1]  |  x[k]  |  x[b]  |  x[v]  |  x[1.0]  |  s[0]  |  x[:, k, k[:2]]
    (x * 1).__setitem__(0, m)  |  (x * 1).__setitem__([0], m)  |  (x * 1).copy_(m)  |  x.gather(0, g)  |  x.gather(2, -g)
    x.gather(1, k)  |  x.gather(2, g.float())  |  v.index_select(0, k + 2)  |  x.scatter(2, g, v)  |  x.scatter(2, g, g)
    x.index_add(1, k, u)  |  x @ u  |  x.mm(m)  |  x.bmm(y[:1].mT)  |  T.einsum("ij,j", x, v)  |  T.einsum("i->j", v)
    x.item()  |  bool(x)  |  bool(none)  |  float(x)  |  range(s)  |  x.numpy()  |  i.requires_grad_()  |  x.backward()
    (x * 1).requires_grad_(False)  |  i.sum().backward()  |  x.backward(v)  |  setattr(x, "grad", v)
    T.zeros(-1)  |  T.zeros(2**62, 4)  |  T.zeros(2, dtype="float32")  |  T.zeros(2, colour=1)  |  T.zeros()  |  T.arange(0, 1, 0)
    T.arange(3, 0)  |  T.tensor([[1], [1, 2]])  |  T.tensor([1], requires_grad=True)  |  T.from_numpy([1])
    T.rand(2, dtype=T.int64)  |  T.randint(3, 3, (1,))  |  T.multinomial(u, 5)  |  T.multinomial(-u, 1)  |  T.bernoulli(x)
    u.detach().uniform_(1, 0)  |  u.detach().normal_(0, -1)  |  T.finfo(T.int32)  |  x.to(memory_format=T.channels_last)
""")


def namespace(library, dtype):
    names = {name: library.tensor(array.astype(dtype), requires_grad=True) for name, array in FLOATS.items()}
    return names | {name: library.tensor(array) for name, array in OTHERS.items()} | {"T": library, "np": np, "math": math}


def flattened(result):
    return [leaf for item in result for leaf in flattened(item)] if isinstance(result, tuple | list) else [result]


def observe(library, dtype, statements, expression):
    """Return each result, with the gradient that it sends to each float input."""
    names = namespace(library, dtype)
    inputs = [names[name] for name in FLOATS]
    exec(statements, names)
    observed = []
    for result in flattened(eval(expression, names)):
        if not library.is_tensor(result):
            observed.append([result])
            continue
        arrays = [result.detach().numpy()]
        if result.requires_grad:
            upstream = library.tensor(np.random.default_rng(1).standard_normal(result.shape)).to(result.dtype)
            gradients = library.autograd.grad(result, inputs, upstream, retain_graph=True, materialize_grads=True)
            arrays += [gradient.detach().numpy() for gradient in gradients]
        observed.append(arrays)
    return observed


def assert_agree(dtype, statements, expression):
    ours, theirs = (observe(library, dtype, statements, expression) for library in (specnn, torch))
    for position, (mine, expected) in enumerate(zip(ours, theirs, strict=True)):
        assert len(mine) == len(expected), f"result {position}: only one requires grad"
        for name, actual, desired in zip(["value", *FLOATS], mine, expected, strict=False):
            where = f"result {position}, {name}"
            if isinstance(desired, np.ndarray) and desired.dtype.kind == "f":
                tolerance = 1e-11 if desired.dtype == dtype == np.float64 and ".float()" not in expression else 1e-5
                np.testing.assert_allclose(actual, desired, tolerance, tolerance, err_msg=where, strict=True)
            else:
                np.testing.assert_array_equal(actual, desired, err_msg=where, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("expression", POINTWISE + REDUCTIONS + SHAPES)
def test_expression(expression, dtype):
    assert_agree(dtype, "", expression)


@pytest.mark.parametrize("statements", WRITES)
def test_writes_in_place(statements):
    assert_agree(np.float64, f"r = None; z = x * 1; {statements}", "z, r")


@pytest.mark.parametrize("expression", ERRORS)
def test_error_type(expression):
    with pytest.raises(Exception) as expected:
        eval(expression, namespace(torch, np.float64))
    with pytest.raises(expected.type):
        eval(expression, namespace(specnn, np.float64))


def test_type_promotion():
    def operands(library):
        names = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
        return [library.ones(shape, dtype=getattr(library, name)) for name in names for shape in [(), (2,)]]

    def result_dtypes(library):
        pairs = itertools.product(operands(library), [*operands(library), True, 2, 2.5])
        results = [(a + b, b * a, a / b, library.where(a > 0, a, b)) for a, b in pairs]
        return [str(result.dtype).split(".")[1] for result in flattened(results)]

    assert result_dtypes(specnn) == result_dtypes(torch)


@pytest.mark.parametrize(
    "expression",
    lines("""
    x  |  x.detach().float()  |  i  |  b  |  s.detach()  |  odd.detach().float()  |  none.detach()  |  ties.detach().float()
    T.arange(40.0) / 7  |  T.arange(4000).view(2, 40, 50)  |  T.tensor([1e-6, 1.0])  |  T.tensor([1e9, 2.0])  |  i.int()
    T.tensor([])  |  T.zeros(2, 2)  |  T.nn.Parameter(v.detach().float())  |  x.shape  |  x.device  |  T.arange(2000.0) / 3
    """),
)
def test_repr(expression):
    ours, theirs = (repr(eval(expression, namespace(library, np.float64))) for library in (specnn, torch))
    assert ours.replace("specnn.", "torch.").split() == theirs.split()
    assert ours.splitlines()[:-2] == theirs.splitlines()[:-2]


def test_long_float32_sums_keep_their_digits():
    values = np.random.default_rng(0).uniform(1, 2, (300_000, 2)).astype(np.float32)
    for result in (specnn.from_numpy(values).sum(0), specnn.from_numpy(values).cumsum(0)[-1]):
        np.testing.assert_allclose(result.numpy(), values.sum(0, np.float64), rtol=2e-7)
