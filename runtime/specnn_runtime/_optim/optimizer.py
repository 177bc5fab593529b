"""The base class of optimisers: parameter groups, per-parameter state, and saving both."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from specnn_runtime._nn.module import clear_gradients
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.kinds import is_floating
from specnn_runtime._optim.hooks import OptimizerHooks
from specnn_runtime._tensor import Tensor

Params: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]


class Optimizer(OptimizerHooks):
    """The base class of optimisers. A subclass passes its `defaults` and defines `step`.

    Args:
        params: Tensors, (name, tensor) pairs, or dictionaries that hold `params` and their own settings.
        defaults: The settings of groups that give none.
    """

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(f"{type(self).__name__}: params must be an iterable of tensors, got one Tensor")
        self.defaults = defaults
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        given: list[Any] = list(params)
        if not given:
            raise ValueError(f"{type(self).__name__}: got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Start optimising `param_group["params"]`, with the group's own settings."""
        name = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{name}: a parameter group must be a dict, got {type_name(param_group)}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{name}: params must keep their order between runs, which a set does not")
        entries = [given] if isinstance(given, Tensor) else list(given)
        names = [entry[0] for entry in entries if isinstance(entry, tuple)]
        params = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
        named_before = "param_names" in self.param_groups[0] if self.param_groups else bool(names)
        if len(names) != (len(params) if named_before else 0):
            raise ValueError(f"{name}: either all parameters have names or none has")
        self._check_new(params)
        param_group.update({"params": params, "param_names": names} if names else {"params": params})
        for key, default in self.defaults.items():
            param_group.setdefault(key, default)
        self.param_groups.append(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. `closure` recomputes the loss, which is returned."""
        raise NotImplementedError(f"{type(self).__name__} does not define step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or fill it with zeros."""
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def state_dict(self) -> dict[str, Any]:
        """Return the state and the groups in torch's layout, with numbers standing for parameters."""
        self._through_hooks("state_dict_pre")
        numbers: dict[int, int] = {}
        groups = []
        for group in self.param_groups:
            settings = {key: value for key, value in group.items() if key != "params"}
            members = [numbers.setdefault(id(param), len(numbers)) for param in group["params"]]
            groups.append({**settings, "params": members})
        state = {numbers[id(key)] if isinstance(key, Tensor) else key: v for key, v in self.state.items()}
        return self._through_hooks("state_dict_post", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take a copy of what `state_dict` returned. If it does not fit, nothing changes."""
        state_dict = self._through_hooks("load_state_dict_pre", dict(state_dict))
        saved_groups = copy.deepcopy(state_dict["param_groups"])
        ours, theirs = ([len(g["params"]) for g in groups] for groups in (self.param_groups, saved_groups))
        if ours != theirs:
            raise ValueError(
                f"{type(self).__name__}.load_state_dict: expected groups of {ours} parameters, got {theirs}"
            )
        params: dict[Any, Tensor] = {}
        groups = []
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            params.update(zip(saved["params"], group["params"], strict=True))
            kept = {key: group[key] for key in ("params", "param_names") if key in group}
            groups.append({**self.defaults, **kept, **saved, "params": group["params"]})
        state = defaultdict(dict, {params.get(key, key): v for key, v in state_dict["state"].items()})
        for param, values in state.items():
            if isinstance(param, Tensor):
                state[param] = {name: _adopted(value, param, name) for name, value in values.items()}
                self._check_state(param, state[param])
        self.__setstate__({"state": state, "param_groups": groups})
        self._through_hooks("load_state_dict_post")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __repr__(self) -> str:
        text = f"{type(self).__name__} ("
        for number, group in enumerate(self.param_groups):
            text += f"\nParameter Group {number}\n"
            text += "".join(f"    {key}: {group[key]}\n" for key in sorted(group) if key != "params")
        return text + ")"

    def _check_state(self, param: Tensor, state: dict[str, Any]) -> None:
        """Raise if loaded state does not suit its parameter. The base class cannot tell."""

    def _check_new(self, params: list[Any]) -> None:
        name = type(self).__name__
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"{name}: can only optimise Tensors, got {type_name(param)}")
            if not param.is_leaf:
                raise ValueError(f"{name}: cannot optimise a tensor that is not a leaf")
        new = set(map(id, params))
        if len(new) < len(params):
            warnings.warn(f"{name}: a parameter group holds the same parameter twice", stacklevel=3)
        if any(id(param) in new for group in self.param_groups for param in group["params"]):
            raise ValueError(f"{name}: a parameter appears in more than one group")


def _adopted(value: Any, param: Tensor, name: str) -> Any:
    """Return a private copy of one piece of state, in its parameter's precision unless it counts steps."""
    if isinstance(value, Tensor):
        array = value._array
        convert = name != "step" and is_floating(array.dtype) and is_floating(param._array.dtype)
        return Tensor._wrap(array.astype(param._array.dtype if convert else array.dtype, order="C"))
    return copy.deepcopy(value)
