"""Limited-memory BFGS, with torch's arguments, stopping rules and state names."""

from collections.abc import Callable
from typing import Any

from specnn_runtime._optim.elementwise import as_real
from specnn_runtime._optim.line_search import Point, strong_wolfe
from specnn_runtime._optim.optimizer import Optimizer, Params
from specnn_runtime._optim.stepping import settings_among
from specnn_runtime._tensor import Tensor, enable_grad, no_grad
from specnn_runtime._tensor.functions.joining import cat

# A step along which the gradient changed less than this says nothing about the curvature.
_LEAST_CURVATURE = 1e-10


class LBFGS(Optimizer):
    """A quasi-Newton method over all the parameters as one vector.

    Each `step` runs up to `max_iter` iterations. It keeps two vectors for each of the last `history_size`.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if not lr >= 0:
            raise ValueError(f"LBFGS: lr must not be negative, got {lr}")
        if max_eval is None:
            max_eval = max_iter * 5 // 4
        super().__init__(params, settings_among(locals()))

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Set the one group."""
        if self.param_groups:
            raise ValueError("LBFGS: all the parameters must be in one group")
        super().add_param_group(param_group)

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """`closure` clears the gradients, computes the loss, calls `backward` and returns the loss.

        Returns the loss before the first iteration.
        """
        [group] = self.param_groups
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"LBFGS: line_search_fn must be 'strong_wolfe', got {group['line_search_fn']!r}"
            )
        state = self.state[group["params"][0]]
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        budget = state["func_evals"] + group["max_eval"]

        def evaluate() -> tuple[Any, Tensor]:
            state["func_evals"] += 1
            return enable_grad()(closure)(), self._gradient()

        first_loss, gradient = evaluate()
        loss, least_change = float(first_loss), group["tolerance_change"]
        for iteration in range(1, group["max_iter"] + 1):
            if _largest(gradient) <= group["tolerance_grad"]:
                break
            direction = _direction(state, gradient, group["history_size"])
            shortening = min(1.0, 1 / float(gradient.abs().sum())) if state["n_iter"] == 1 else 1.0
            state.update(
                d=direction, t=float(group["lr"]) * shortening, prev_flat_grad=gradient, prev_loss=loss
            )
            start = Point(0.0, loss, float(gradient.dot(direction)), gradient)
            if start.slope > -least_change:
                break
            if group["line_search_fn"]:
                trials = budget - state["func_evals"]
                state["t"], loss, _, gradient = self._search(evaluate, start, direction, state["t"], trials)
            self._move(direction, state["t"])
            if not group["line_search_fn"] and iteration < group["max_iter"]:
                result, gradient = evaluate()
                loss = float(result)
            stuck = (
                _largest(direction) * abs(state["t"]) <= least_change or abs(loss - start.loss) < least_change
            )
            if stuck or state["func_evals"] >= budget:
                break
        return first_loss

    def _search(
        self, evaluate: Callable[[], Any], start: Point, direction: Tensor, distance: float, trials: int
    ) -> Point:
        origin = [(param, param.clone()) for param in self.param_groups[0]["params"]]

        def visit(distance: float) -> Point:
            self._move(direction, distance)
            try:
                loss, gradient = evaluate()
                return Point(distance, float(loss), float(gradient.dot(direction)), gradient)
            finally:
                for param, values in origin:
                    param.copy_(values)

        return strong_wolfe(visit, start, distance, _largest(direction), trials)

    def _gradient(self) -> Tensor:
        params = self.param_groups[0]["params"]
        return cat([as_real(p.new_zeros(p.shape) if p.grad is None else p.grad).reshape(-1) for p in params])

    def _move(self, direction: Tensor, distance: float) -> None:
        params = self.param_groups[0]["params"]
        parts = direction.split([as_real(param).numel() for param in params])
        for param, part in zip(params, parts, strict=True):
            weights = as_real(param)
            weights.add_(part.view(weights.shape), alpha=distance)
            param._bump_version()


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


def _direction(state: dict[str, Any], gradient: Tensor, history_size: int) -> Tensor:
    """Learn from the last step, and return the estimated inverse Hessian times minus the gradient."""
    state["n_iter"] += 1
    if state["n_iter"] == 1:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        return -gradient
    change, step = gradient - state["prev_flat_grad"], state["d"] * float(state["t"])
    if (curvature := float(change.dot(step))) > _LEAST_CURVATURE:
        for name, entry in (("old_dirs", change), ("old_stps", step), ("ro", 1 / curvature)):
            state[name] = [*state[name], entry][-history_size:]
        state["H_diag"] = curvature / float(change.dot(change))
    history = list(zip(state["old_dirs"], state["old_stps"], map(float, state["ro"]), strict=True))
    direction, weights = -gradient, []
    for change, step, inverse in reversed(history):
        weights.append(float(step.dot(direction)) * inverse)
        direction.sub_(change, alpha=weights[-1])
    direction.mul_(float(state["H_diag"]))
    for change, step, inverse in history:
        direction.add_(step, alpha=weights.pop() - float(change.dot(direction)) * inverse)
    return direction
