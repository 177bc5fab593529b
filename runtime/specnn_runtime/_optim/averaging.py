"""Averages of a model's weights over training: stochastic weight averaging, and the exponential kind."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from specnn_runtime._nn.module import Module
from specnn_runtime._optim.optimizer import Optimizer
from specnn_runtime._optim.scheduler import LRScheduler
from specnn_runtime._tensor import Tensor, no_grad

# Both take the average so far, the new values, and how many the average holds.
Average = Callable[[Tensor, Tensor, Any], Tensor]
AverageInPlace = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def get_swa_avg_fn() -> Average:
    """Return the function that weighs every model equally."""
    return lambda average, current, count: average + (current - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """Return the function of an exponential moving average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"an exponential moving average's decay must be in [0, 1], got {decay}")
    return lambda average, current, count: decay * average + (1 - decay) * current


def get_swa_multi_avg_fn() -> AverageInPlace:
    """`get_swa_avg_fn`, over lists and in place."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> AverageInPlace:
    """`get_ema_avg_fn`, over lists and in place."""
    return _in_place(get_ema_avg_fn(decay))


def _in_place(combine: Average) -> AverageInPlace:
    @no_grad()
    def update(averages: Sequence[Tensor], currents: Sequence[Tensor], count: Any) -> None:
        for average, current in zip(averages, currents, strict=True):
            average.copy_(combine(average, current, count))

    return update


class AveragedModel(Module):
    """A copy of `model`, as `module`, whose weights are the average of those given to `update_parameters`.

    Args:
        avg_fn: Gives the new average of one tensor. By default, every model weighs the same.
        multi_avg_fn: Instead, updates a list of averages in place.
        use_buffers: Average the buffers too, instead of copying the latest.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: AverageInPlace | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("AveragedModel: give avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", Tensor._wrap(np.zeros((), np.int64)))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Add `model`'s present weights to the average."""
        parameters: list[tuple[Tensor, Tensor]] = list(
            zip(self.module.parameters(), model.parameters(), strict=True)
        )
        buffers = list(zip(self.module.buffers(), model.buffers(), strict=True))
        averaged, copied = (parameters + buffers, []) if self.use_buffers else (parameters, buffers)
        if not self.n_averaged:
            copied = parameters + buffers
        elif averaged:
            update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            update([pair[0] for pair in averaged], [pair[1] for pair in averaged], self.n_averaged)
        for own, current in copied:
            own.copy_(current)
        self.n_averaged.add_(1)


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Recompute every batch norm's statistics over `loader`, whose batches are inputs or start with one."""
    momenta = {module: module.momentum for module in model.modules() if _is_batch_norm(module)}
    if not momenta:
        return
    was_training = model.training
    try:
        for module in momenta:
            module.reset_running_stats()
            module.momentum = None
        model.train()
        for batch in loader:
            input = batch[0] if isinstance(batch, list | tuple) else batch
            model(input if device is None else input.to(device))
    finally:
        for module, momentum in momenta.items():
            module.momentum = momentum
        model.train(was_training)


def _is_batch_norm(module: Module) -> bool:
    # By name, because the classes are generated, and the runtime does not import generated code.
    return any(base.__name__ == "_BatchNorm" for base in type(module).__mro__)


class SWALR(LRScheduler):
    """Moves each group's rate to `swa_lr` over `anneal_epochs`, along a cosine or a line, for good."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        groups = optimizer.param_groups
        targets = swa_lr if isinstance(swa_lr, list | tuple) else [swa_lr] * len(groups)
        if len(targets) != len(groups):
            raise ValueError(f"SWALR: expected {len(groups)} values of swa_lr, got {len(targets)}")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"SWALR: anneal_strategy must be 'cos' or 'linear', got {anneal_strategy!r}")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"SWALR: anneal_epochs must be an int of at least 0, got {anneal_epochs!r}")
        for group, target in zip(groups, targets, strict=True):
            group["swa_lr"] = target
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        before, now = self._remaining(self._step_count - 2), self._remaining(self._step_count - 1)
        kept = now / before if before else 0
        return [g["swa_lr"] + (g["lr"] - g["swa_lr"]) * kept for g in self.optimizer.param_groups]

    def _remaining(self, epoch: int) -> float:
        """The share of the way to `swa_lr` that is left."""
        done = min(max(epoch / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return 1 - done if self._anneal_strategy == "linear" else (1 + math.cos(math.pi * done)) / 2
