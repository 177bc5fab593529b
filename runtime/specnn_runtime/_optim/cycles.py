"""Schedules that raise the rate as well as lower it."""

import math
from collections.abc import Callable
from typing import Any

from specnn_runtime._optim.decay import cosine_fall
from specnn_runtime._optim.optimizer import Optimizer
from specnn_runtime._optim.scheduler import LRScheduler


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate along half a cosine of `T_0` epochs, then restarts, `T_mult` times as long."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self._require(isinstance(T_0, int) and T_0 > 0, "T_0", "a positive integer", T_0)
        self._require(isinstance(T_mult, int) and T_mult > 0, "T_mult", "a positive integer", T_mult)
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        height = cosine_fall(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Move on by one epoch, or jump to `epoch`, which may have a fraction."""
        if epoch is None:
            self.last_epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
        else:
            self._require(epoch >= 0, "epoch", "at least 0", epoch)
            self.last_epoch, self.T_cur, self.T_i = math.floor(epoch), epoch, self.T_0
        if self.T_mult == 1:
            self.T_cur %= self.T_i
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._set_rates(self.get_lr())


class _MomentumCycle(LRScheduler):
    """A schedule that may move momentum, or Adam's first beta, against the rate."""

    def _prepare(self, optimizer: Optimizer, cycle_momentum: bool) -> None:
        self._attach(optimizer)
        possible = "momentum" in optimizer.defaults or "betas" in optimizer.defaults
        self._require(possible or not cycle_momentum, "cycle_momentum", "False without momentum", True)
        self.cycle_momentum = cycle_momentum

    def _start_groups(self, **settings: Any) -> None:
        for name, value in settings.items():
            for group, own in zip(self.optimizer.param_groups, self._per_group(name, value), strict=True):
                group[name] = own

    def _set_momentum(self, group: dict[str, Any], momentum: float) -> None:
        if "betas" in self.optimizer.defaults:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_MomentumCycle):
    """Moves the rate from `base_lr` to `max_lr` and back, over and over. Step it after every batch."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | list[float],
        max_lr: float | list[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float = 0.8,
        max_momentum: float = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._prepare(optimizer, cycle_momentum)
        modes = ("triangular", "triangular2", "exp_range")
        self._require(mode in modes or scale_fn is not None, "mode", f"one of {modes}", mode)
        self.mode, self.gamma, self.scale_mode, self._scale_fn = mode, gamma, scale_mode, scale_fn
        self.total_size = step_size_up + (step_size_up if step_size_down is None else step_size_down)
        self.step_ratio = step_size_up / self.total_size
        self.max_lrs = self._per_group("max_lr", max_lr)
        self.base_momentums = self._per_group("base_momentum", base_momentum)
        self.max_momentums = self._per_group("max_momentum", max_momentum)
        if last_epoch == -1:
            self._start_groups(lr=base_lr, initial_lr=base_lr)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        finished, phase = divmod(self.last_epoch / self.total_size, 1)
        height = phase / self.step_ratio if phase <= self.step_ratio else (1 - phase) / (1 - self.step_ratio)
        height *= self._amplitude(int(finished) + 1)
        if self.cycle_momentum:
            groups = self.optimizer.param_groups
            for group, low, high in zip(groups, self.base_momentums, self.max_momentums, strict=True):
                self._set_momentum(group, high - (high - low) * height)
        return [low + (high - low) * height for low, high in zip(self.base_lrs, self.max_lrs, strict=True)]

    def _amplitude(self, cycle: int) -> float:
        if self._scale_fn is not None:
            return self._scale_fn(cycle if self.scale_mode == "cycle" else self.last_epoch)
        if self.mode == "exp_range":
            return self.gamma**self.last_epoch
        return 0.5 ** (cycle - 1) if self.mode == "triangular2" else 1.0


class OneCycleLR(_MomentumCycle):
    """Raises the rate to `max_lr`, then lowers it far below where it began. Step it after every batch."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | list[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | list[float] = 0.85,
        max_momentum: float | list[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._prepare(optimizer, cycle_momentum)
        total = max(epochs or 0, 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        counted = "total_steps, or epochs times steps_per_epoch,"
        self._require(isinstance(total, int) and total > 0, counted, "a positive integer", total)
        self._require(0 <= pct_start <= 1, "pct_start", "between 0 and 1", pct_start)
        self._require(
            anneal_strategy in ("cos", "linear"), "anneal_strategy", "cos or linear", anneal_strategy
        )
        self.total_steps, self._cosine = total, anneal_strategy == "cos"
        # The step at which each phase ends, and the group's keys for its rate and momentum there.
        self._corners = [
            (0.0, "initial_lr", "max_momentum"),
            (pct_start * total - 1, "max_lr", "base_momentum"),
            *([(2 * pct_start * total - 2, "initial_lr", "max_momentum")] if three_phase else []),
            (total - 1, "min_lr", "max_momentum"),
        ]
        if last_epoch == -1:
            initial = [peak / div_factor for peak in self._per_group("max_lr", max_lr)]
            self._start_groups(
                initial_lr=initial, max_lr=max_lr, min_lr=[r / final_div_factor for r in initial]
            )
            if cycle_momentum:
                self._start_groups(max_momentum=max_momentum, base_momentum=base_momentum)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        step, corners = self.last_epoch, self._corners
        self._require(step <= self.total_steps, "the number of steps", f"at most {self.total_steps}", step)
        phase = next((n for n in range(1, len(corners)) if step <= corners[n][0]), len(corners) - 1)
        (begin, rate_from, momentum_from), (end, rate_to, momentum_to) = corners[phase - 1 : phase + 1]
        progress = (step - begin) / (end - begin) if end != begin else 1.0
        remaining = cosine_fall(progress) if self._cosine else 1 - progress
        rates = []
        for group in self.optimizer.param_groups:
            rates.append(group[rate_to] + (group[rate_from] - group[rate_to]) * remaining)
            if self.cycle_momentum:
                target = group[momentum_to]
                self._set_momentum(group, target + (group[momentum_from] - target) * remaining)
        return rates
