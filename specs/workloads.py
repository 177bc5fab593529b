"""What `specnn warmup` runs besides the specs' cases: the paths that depend on sizes or on neighbours."""

from itertools import product
from typing import Any

import specnn
from specnn import nn
from specnn.nn import functional as F


def exercise(model: nn.Module, dtype: specnn.dtype, *shape: int) -> None:
    """Run a model for training, for inference and frozen."""
    input = specnn.randn(shape, dtype=dtype, requires_grad=True)
    output = model.to(dtype).train()(input)
    (output[0] if isinstance(output, tuple) else output).sum().backward()
    with specnn.no_grad():
        model.eval()(input)
    specnn.freeze(model, input.detach())(input.detach())


def freeze_after_products(module: nn.Module, input: Any) -> None:
    """A frozen activation is compiled anew, as the last stage of the product before it."""
    if isinstance(input, specnn.Tensor) and input.is_floating_point() and 2 <= input.ndim <= 5:
        kind = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)[input.ndim - 2]
        before = kind(input.shape[1], input.shape[1], 1, dtype=input.dtype)
        specnn.freeze(nn.Sequential(before, module).eval(), input)(input)


def convolutions(dtype: specnn.dtype) -> None:
    sizes = [(1, 3, 64), (2, 64, 28), (4, 128, 7), (1, 256, 7)]
    for (batch, channels, side), window, stride in product(sizes, (1, 3, 5), (1, 2, 4)):
        for kind, groups in ((nn.Conv2d, 1), (nn.Conv2d, channels), (nn.ConvTranspose2d, 1)):
            layer = kind(channels, channels, window, stride, window // 2, groups=groups)
            exercise(nn.Sequential(layer, nn.BatchNorm2d(channels)), dtype, batch, channels, side, side)


def networks(dtype: specnn.dtype) -> None:
    """Frozen convolutions that follow one another have their channels last, and so kernels of their own."""
    for side, window, stride in product((14, 112), (3, 5, 7), (1, 2)):
        model = nn.Sequential(
            nn.Conv2d(3, 64, window, stride),
            nn.MaxPool2d(3, 1, 1),
            nn.Conv2d(64, 64, 3, stride, 1),
            nn.Conv2d(64, 64, window, stride, window // 2, groups=64),
            nn.AvgPool2d(3, 1, 1),
            nn.Conv2d(64, 64, 1),
            nn.AdaptiveAvgPool2d(1),
        )
        specnn.freeze(model.to(dtype).eval(), specnn.randn(1, 3, side, side, dtype=dtype))


def windows(dtype: specnn.dtype) -> None:
    shapes = [(2, 1), (2, 2), (3, 1), (3, 2), (3, 3), (4, 4), (5, 1), (7, 1)]
    for side, (window, stride) in product((7, 14, 112), shapes):
        for kind, padding in product((nn.MaxPool2d, nn.AvgPool2d), {0, window // 2}):
            exercise(kind(window, stride, padding), dtype, 1, 8, side, side)
        exercise(nn.AdaptiveAvgPool2d(window), dtype, 1, 8, side, side)
    for stride in (1, 2, 3, 4):
        exercise(
            nn.Sequential(nn.Unfold(3, stride=stride), nn.Fold(32, 3, stride=stride)), dtype, 1, 2, 32, 32
        )
    for mode, factor in product(("nearest", "bilinear"), (0.5, 2, 3)):
        exercise(nn.Upsample(scale_factor=factor, mode=mode), dtype, 1, 8, 32, 32)


def sequences(dtype: specnn.dtype) -> None:
    for batch, length in ((1, 1), (1, 12), (4, 160)):
        encoder = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
        for model in (encoder, *(kind(128, 128, batch_first=True) for kind in (nn.LSTM, nn.GRU, nn.RNN))):
            exercise(model, dtype, batch, length, 128)


def tensors(dtype: specnn.dtype) -> None:
    """Large tensors leave NumPy for kernels."""
    x = specnn.rand(4, 128, 256, dtype=dtype).add(1).requires_grad_()
    unary = "neg abs relu sqrt rsqrt reciprocal exp expm1 log log1p tanh sigmoid erf sin cos clone square"
    results = [getattr(x, name)() for name in unary.split()]
    results += [x + x, x - x, x * x, x / x, x**3, x.maximum(x), x.minimum(x), x.clamp(1.2, 1.8), x @ x.mT]
    results += [x.masked_fill(x > 1.5, 0), x.mT.contiguous(), specnn.cat([x, x], 1), x.sum(1), x.var(-1)]
    results += [F.normalize(x, dim=-1), x.softmax(1), x.log_softmax(1), x.softmax(-1), x.log_softmax(-1)]
    sum(result.mean() for result in results).backward()


def optimizers(dtype: specnn.dtype) -> None:
    weight = nn.Parameter(specnn.ones(512, 512, dtype=dtype))
    weight.grad = specnn.ones_like(weight)
    nn.utils.clip_grad_norm_(weight, 1.0)
    for kind in (specnn.optim.SGD, specnn.optim.Adam, specnn.optim.AdamW, specnn.optim.RMSprop):
        kind([weight], lr=0.1).step()


WORKLOADS = {run.__name__: run for run in (convolutions, networks, sequences, windows, tensors, optimizers)}
