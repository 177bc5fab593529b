"""Scaling a loss, so that small gradients survive float16."""

import warnings
from collections.abc import Iterable
from typing import Any

from specnn_runtime._tensor import Tensor, dtypes, no_grad
from specnn_runtime._tensor.autocast import autocast


class GradScaler:
    """Multiplies the loss by a scale that adapts, and skips the steps whose gradients overflow.

    For a device other than the CPU it is disabled, as in torch where that device is missing, and passes
    losses and steps through.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and device != "cpu":
            warnings.warn(f"GradScaler: there is no {device} device, so it is disabled", stacklevel=2)
        self._enabled = enabled and device == "cpu"
        self._state: dict[str, Any] = {
            "scale": init_scale,
            "growth_factor": growth_factor,
            "backoff_factor": backoff_factor,
            "growth_interval": growth_interval,
            "_growth_tracker": 0,
        }
        # Since the last update: whether each unscaled optimiser's gradients were finite, and which stepped.
        self._finite: dict[int, bool] = {}
        self._stepped: set[int] = set()

    # For a scaler that was pickled when it had no state.
    _enabled = False

    def is_enabled(self) -> bool:
        """Return whether losses are scaled."""
        return self._enabled

    def get_scale(self) -> float:
        """Return the present scale, which is 1 if disabled."""
        return self._state["scale"] if self._enabled else 1.0

    def scale(self, outputs: Any) -> Any:
        """Return a loss, or each of several, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * self.get_scale()
        scaled: Iterable[Any] = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    @no_grad()
    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimiser's gradients by the scale, as is needed before clipping them."""
        if not self._enabled:
            return
        if id(optimizer) in self._finite:
            raise RuntimeError("GradScaler.unscale_: these gradients were already unscaled since update()")
        found = [param.grad for group in optimizer.param_groups for param in group["params"]]
        gradients = [gradient for gradient in found if gradient is not None]
        if any(gradient.dtype is dtypes.float16 for gradient in gradients):
            raise ValueError("GradScaler.unscale_: float16 gradients would underflow; keep float32 weights")
        for gradient in gradients:
            gradient.div_(self.get_scale())
        self._finite[id(optimizer)] = all(gradient.isfinite().all() for gradient in gradients)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients, and let the optimiser step unless one is infinite or NaN."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if id(optimizer) in self._stepped or "closure" in kwargs:
            raise RuntimeError("GradScaler.step: takes no closure, and one step for each update()")
        if id(optimizer) not in self._finite:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return optimizer.step(*args, **kwargs) if self._finite[id(optimizer)] else None

    def update(self, new_scale: float | None = None) -> None:
        """Lower the scale after an overflow, and raise it after `growth_interval` steps without one."""
        if not self._enabled:
            return
        state = self._state
        if new_scale is not None:
            state["scale"] = float(new_scale)
        elif not all(self._finite.values()):
            state.update(scale=state["scale"] * state["backoff_factor"], _growth_tracker=0)
        elif state["_growth_tracker"] + 1 < state["growth_interval"]:
            state["_growth_tracker"] += 1
        else:
            state.update(scale=state["scale"] * state["growth_factor"], _growth_tracker=0)
        self._finite, self._stepped = {}, set()

    def state_dict(self) -> dict[str, Any]:
        """Return the scale and its settings, or nothing if disabled."""
        return dict(self._state) if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take back what `state_dict` returned."""
        if self._enabled:
            if not state_dict:
                raise RuntimeError("GradScaler.load_state_dict: the state is that of a disabled scaler")
            self._state = {name: state_dict[name] for name in self._state}


class CudaGradScaler(GradScaler):
    """The older spelling of `amp.GradScaler("cuda")`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)


def cuda_autocast(
    enabled: bool = True, dtype: dtypes.dtype | None = None, cache_enabled: bool = True
) -> autocast:
    """The older spelling of `autocast("cuda")`."""
    return autocast("cuda", dtype, enabled)


def cpu_autocast(
    enabled: bool = True, dtype: dtypes.dtype | None = None, cache_enabled: bool = True
) -> autocast:
    """The older spelling of `autocast("cpu")`."""
    return autocast("cpu", dtype, enabled)


def is_autocast_available(device_type: str) -> bool:
    """Return whether `autocast` takes that device, as it does any but "meta"."""
    return device_type != "meta"
