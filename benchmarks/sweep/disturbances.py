"""Changes to what torch leaves open. A model whose own results they move has no one right answer."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch


@contextlib.contextmanager
def another_seed(model: Any) -> Iterator[None]:
    seed = torch.manual_seed
    with mock.patch("torch.manual_seed", lambda number: seed(number + 1)):
        yield


@contextlib.contextmanager
def ties_reversed(model: Any) -> Iterator[None]:
    topk = torch.topk

    def from_the_end(input: torch.Tensor, k: int, dim: int = -1, *args: Any, **kwargs: Any) -> Any:
        found = topk(input.flip(dim), k, dim, *args, **kwargs)
        return found._replace(indices=input.shape[dim] - 1 - found.indices)

    with mock.patch("torch.topk", from_the_end), mock.patch.object(torch.Tensor, "topk", from_the_end):
        yield


@contextlib.contextmanager
def near_ties_swapped(model: Any) -> Iterator[None]:
    """Have `topk` choose among values that are off by as much as another order of summing makes them."""
    topk = torch.topk

    def roughly(input: torch.Tensor, k: int, dim: int = -1, *args: Any, **kwargs: Any) -> Any:
        places = torch.arange(input.numel()).view(input.shape)
        found = topk(input * (1 + 2e-6 * places.sin()), k, dim, *args, **kwargs)
        return found._replace(values=input.gather(dim, found.indices))

    with mock.patch("torch.topk", roughly), mock.patch.object(torch.Tensor, "topk", roughly):
        yield


@contextlib.contextmanager
def sorted_ties_reversed(model: Any) -> Iterator[None]:
    argsort = torch.argsort

    def from_the_end(input: torch.Tensor, dim: int = -1, *args: Any, **kwargs: Any) -> torch.Tensor:
        if kwargs.get("stable"):
            return argsort(input, dim, *args, **kwargs)
        return input.shape[dim] - 1 - argsort(input.flip(dim), dim, *args, **kwargs)

    with mock.patch("torch.argsort", from_the_end):
        yield


@contextlib.contextmanager
def weights_rounded_otherwise(model: Any) -> Iterator[None]:
    """Move each weight by about one unit in its last place, for good."""
    for weight in model.parameters():
        if weight.is_floating_point():
            weight.data.mul_(1 + 2**-23 * torch.randn_like(weight).sign())
    yield


DISTURBANCES = {
    "it draws random numbers, and a seed gives others than in torch": another_seed,
    "`topk` meets equal values, whose order torch leaves open": ties_reversed,
    "`argsort` meets equal values, whose order torch leaves open": sorted_ties_reversed,
    "changing the last bit of these random weights moves the results too": weights_rounded_otherwise,
}
