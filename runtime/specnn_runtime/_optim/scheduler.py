"""The base class of learning-rate schedulers, and the schedulers that drive or watch others."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._optim.optimizer import Optimizer


class LRScheduler:
    """The base class of schedulers. A subclass defines `get_lr`, from `last_epoch` and `base_lrs`."""

    # True during the step that the constructor takes, when a resumed rate must stay as it is.
    _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: resuming at last_epoch={last_epoch} needs 'initial_lr' "
                    f"in parameter group {number}; load the optimiser's state first"
                )
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[float]:
        """Compute each group's rate for `last_epoch`. To read the present rates, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr")

    def get_last_lr(self) -> list[float]:
        """Return the rates that this scheduler last set."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch, or jump to `epoch`, and set the optimiser's rates."""
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())

    def state_dict(self) -> dict[str, Any]:
        """Return everything but the optimiser and any functions."""
        return {key: value for key, value in vars(self).items() if key != "optimizer" and not callable(value)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go back to what `state_dict` returned. The rates themselves are the optimiser's state."""
        vars(self).update(state_dict)

    def _get_closed_form_lr(self) -> list[float]:
        """Compute the rates from `base_lrs` alone, for a scheduler whose `get_lr` builds on the last ones."""
        return self.get_lr()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(self).__name__}: expected an Optimizer, got {type_name(optimizer)}")
        self.optimizer = optimizer
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            group["lr"] = rate
        self._last_lr = self._rates()

    def _per_group(self, name: str, value: Any) -> list[Any]:
        """Return one value for each parameter group, from a list of them or a single one."""
        count = len(self.optimizer.param_groups)
        if not isinstance(value, list | tuple):
            return [value] * count
        self._require(len(value) == count, name, f"one value for each of the {count} groups", len(value))
        return list(value)

    def _require(self, condition: bool, name: str, expected: str, value: object) -> None:
        if not condition:
            raise ValueError(f"{type(self).__name__}: {name} must be {expected}, got {value!r}")


class _Composite(LRScheduler):
    """A scheduler that steps others."""

    def _adopt(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        self._require(len(schedulers) > 0, "schedulers", "at least one scheduler", schedulers)
        self._attach(optimizer or schedulers[0].optimizer)
        for scheduler in schedulers:
            name = type(scheduler).__name__
            self._require(not isinstance(scheduler, ReduceLROnPlateau), "schedulers", "free of metrics", name)
            self._require(scheduler.optimizer is self.optimizer, "schedulers", "of one optimiser", name)
        self._schedulers = list(schedulers)

    def state_dict(self) -> dict[str, Any]:
        """Return this scheduler's state and that of the ones it holds."""
        return super().state_dict() | {"_schedulers": [inner.state_dict() for inner in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go back to what `state_dict` returned."""
        saved, count = state_dict["_schedulers"], len(self._schedulers)
        self._require(len(saved) == count, "the state", f"that of {count} schedulers", len(saved))
        for inner, state in zip(self._schedulers, saved, strict=True):
            inner.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


class SequentialLR(_Composite):
    """Runs one scheduler after another, changing over at each milestone."""

    def __init__(
        self, optimizer: Optimizer, schedulers: list[LRScheduler], milestones: list[int], last_epoch: int = -1
    ) -> None:
        self._adopt(schedulers, optimizer)
        self._require(len(milestones) == len(schedulers) - 1, "milestones", "one per change", milestones)
        self._milestones = list(milestones)
        self.last_epoch = last_epoch + 1
        # Each scheduler took a step when it was built. Take those back, so that only the first counts.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        pending = list(schedulers)
        while pending:
            scheduler = pending.pop()
            if isinstance(scheduler, _Composite):
                pending += scheduler._schedulers
            else:
                scheduler.last_epoch -= 1
        self._initial_step()

    def step(self) -> None:  # type: ignore[override]
        """Move on by one epoch."""
        self.last_epoch += 1
        stage = bisect_right(self._milestones, self.last_epoch)
        scheduler = self._schedulers[stage]
        if not stage or self._milestones[stage - 1] != self.last_epoch:
            scheduler.step()
        elif isinstance(scheduler, _Composite):
            self._set_rates([group["initial_lr"] for group in self.optimizer.param_groups])
            scheduler._initial_step()
        else:
            scheduler.step(0)
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        self._schedulers[0]._initial_step()
        self._last_lr = self._rates()


class ChainedScheduler(_Composite):
    """Steps several schedulers together, so that their effects multiply."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        self._adopt(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        """Move on by one epoch."""
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has not improved for more than `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: list[float] | float = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach(optimizer)
        self._require(factor < 1, "factor", "below 1", factor)
        self._require(mode in ("min", "max"), "mode", "'min' or 'max'", mode)
        self._require(threshold_mode in ("rel", "abs"), "threshold_mode", "'rel' or 'abs'", threshold_mode)
        self.mode, self.factor, self.patience, self.cooldown, self.eps = mode, factor, patience, cooldown, eps
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.min_lrs = self._per_group("min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Record one epoch's metric."""
        value = float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self._improves(value):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            if len(self.min_lrs) != len(rates):  # Groups have been added since.
                self.min_lrs = self._per_group(
                    "min_lr", self.min_lrs if self.default_min_lr is None else self.default_min_lr
                )
            lowered = [max(rate * self.factor, low) for rate, low in zip(rates, self.min_lrs, strict=True)]
            rates = [new if old - new > self.eps else old for old, new in zip(rates, lowered, strict=True)]
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._set_rates(rates)

    def _improves(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        target = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < target if self.mode == "min" else value > target
