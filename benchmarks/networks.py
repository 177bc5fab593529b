"""The benchmarks' networks, with random weights, for whichever library `BENCHMARK_LIBRARY` names."""

import importlib
import os
from collections.abc import Callable
from typing import Any

lib = importlib.import_module(os.environ.get("BENCHMARK_LIBRARY", "specnn"))
nn, F = lib.nn, lib.nn.functional


def unit(
    inputs: int, outputs: int, window: int, stride: int = 1, groups: int = 1, then: Any = nn.ReLU
) -> Any:
    convolution = nn.Conv2d(inputs, outputs, window, stride, window // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *([then(inplace=True)] if then else []))


class Residual(nn.Module):
    def __init__(self, *layers: Any, shortcut: Any = None) -> None:
        super().__init__()
        self.branch, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Any) -> Any:
        return self.branch(x).add_(self.shortcut(x))


def classifier(layers: list[Any], channels: int) -> Any:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def resnet(depths: list[int], bottleneck: bool) -> Any:
    layers, channels = [unit(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        inner = 64 * 2**stage
        outer = 4 * inner if bottleneck else inner
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            if bottleneck:
                branch = [
                    unit(channels, inner, 1),
                    unit(inner, inner, 3, stride),
                    unit(inner, outer, 1, then=None),
                ]
            else:
                branch = [unit(channels, inner, 3, stride), unit(inner, outer, 3, then=None)]
            shortcut = unit(channels, outer, 1, stride, then=None) if channels != outer else None
            layers += [Residual(*branch, shortcut=shortcut), nn.ReLU(inplace=True)]
            channels = outer
    return classifier(layers, channels)


def mobilenet() -> Any:
    layers = [
        unit(3, 32, 3, 2, then=nn.ReLU6),
        unit(32, 32, 3, groups=32, then=nn.ReLU6),
        unit(32, 16, 1, then=None),
    ]
    channels = 16
    for outputs, repeats, first_stride in [
        (24, 2, 2),
        (32, 3, 2),
        (64, 4, 2),
        (96, 3, 1),
        (160, 3, 2),
        (320, 1, 1),
    ]:
        for stride in [first_stride] + [1] * (repeats - 1):
            wide = 6 * channels
            branch = [unit(channels, wide, 1, then=nn.ReLU6), unit(wide, wide, 3, stride, wide, nn.ReLU6)]
            branch.append(unit(wide, outputs, 1, then=None))
            layers.append((Residual if channels == outputs else nn.Sequential)(*branch))
            channels = outputs
    return classifier([*layers, unit(channels, 1280, 1, then=nn.ReLU6)], 1280)


class ULevel(nn.Module):
    """One resolution of a U-Net, around all the coarser ones."""

    def __init__(self, inputs: int, width: int, levels: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(unit(inputs, width, 3), unit(width, width, 3))
        self.coarser = None
        if levels > 1:
            inner = ULevel(width, 2 * width, levels - 1)
            self.coarser = nn.Sequential(nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * width, width, 2, 2))
            self.decode = nn.Sequential(unit(2 * width, width, 3), unit(width, width, 3))

    def forward(self, x: Any) -> Any:
        x = self.encode(x)
        return x if self.coarser is None else self.decode(lib.cat([x, self.coarser(x)], 1))


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.projections = heads, nn.ModuleList(nn.Linear(width, width) for _ in range(3))

    def forward(self, x: Any) -> Any:
        split = (
            project(x).view(*x.shape[:2], self.heads, -1).transpose(1, 2) for project in self.projections
        )
        return F.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)


def encoder(width: int = 384) -> Any:
    """A BERT encoder of MiniLM-L6's size."""
    layers = [nn.Embedding(30522, width), nn.LayerNorm(width)]
    for _ in range(6):
        layers += [Residual(SelfAttention(width, 12), nn.Linear(width, width)), nn.LayerNorm(width)]
        layers += [
            Residual(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)),
            nn.LayerNorm(width),
        ]
    return nn.Sequential(*layers)


NETWORKS: dict[str, Callable[[], Any]] = {
    "ResNet-18": lambda: resnet([2, 2, 2, 2], bottleneck=False),
    "ResNet-50": lambda: resnet([3, 4, 6, 3], bottleneck=True),
    "MobileNetV2": mobilenet,
    "U-Net": lambda: nn.Sequential(ULevel(3, 16, 4), nn.Conv2d(16, 2, 1)),
    "MiniLM": encoder,
}
