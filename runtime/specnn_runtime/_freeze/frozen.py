"""`freeze`, and the drop-in that it returns when it is given no examples."""

import operator
from collections.abc import Callable
from typing import Any

from specnn_runtime._freeze.formats import chosen_format
from specnn_runtime._freeze.planned_forward import PlannedForward
from specnn_runtime._freeze.planner import Profile, signature_of
from specnn_runtime._freeze.snapshot import private_copy
from specnn_runtime._freeze.structure import Flattened
from specnn_runtime._freeze.with_examples import FrozenModel
from specnn_runtime._native.pool import empty_cache
from specnn_runtime._nn.module import Module
from specnn_runtime._spec.namespaces import publish

__all__ = ["FrozenModel", "freeze"]


class DropIn(FrozenModel):
    """Passes for a model whose `forward` runs on plans. So any method that calls the model does too."""

    __slots__ = ("_forward", "_model", "_planner")

    def __init__(self, _model: Module) -> None:
        forward = vars(_model)["forward"] = PlannedForward(_model)
        for name, value in {"_model": _model, "_planner": forward.planner, "_forward": forward}.items():
            object.__setattr__(self, name, value)

    def _exposed(self) -> Any:
        """Return the model, for code that may change it now or later."""
        self._forward.is_exposed = True
        return self._model

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return vars(self._exposed())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` looks at, besides the true class."""
        return type(self._model)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self._model(*args, **keywords)

    def profile(self, /, *args: Any, **keywords: Any) -> Profile:
        profile: Profile = self._forward.profile(args, keywords)
        return profile

    def __getattr__(self, name: str) -> Any:
        if name in ("__deepcopy__", "__setstate__"):
            raise AttributeError(name)
        return getattr(self._model if name == "forward" else self._exposed(), name)

    def __bool__(self) -> bool:
        return bool(self._model)

    def __reduce__(self) -> tuple[Any, ...]:
        return freeze, (self._model,)


def _forwarded(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: operation(self._exposed(), *args)


# Python looks these up on the class, so `__getattr__` does not hear of them.
for _operation in (setattr, delattr, dir, len, iter, operator.getitem, operator.setitem, operator.contains):
    setattr(DropIn, f"__{_operation.__name__}__", _forwarded(_operation))


def freeze(model: Module, /, *example_inputs: Any, **example_keywords: Any) -> Any:
    """Return a faster stand-in for a model in eval mode, with a private copy of its weights.

    Without examples, it is a drop-in for the model. It has the model's attributes and methods, plans as it is
    used, and runs eagerly, with a warning, whatever a plan cannot follow.

    With examples, it is planned for their shapes now, and for other shapes when it is first called with them.
    It works on copies of its arguments, and warns if the model writes to one.

    The keyword `weights` may be "int8", "bfloat16" or "float16". The weights of linear layers, embeddings and
    wide 1x1 convolutions are then stored in that format alone, and are read-only. If the model's `forward`
    has an argument of that name, the keyword is an example instead.

    Raises:
        ValueError: `weights` names no format.
        RuntimeError: The model is in train mode. Or, with examples, it does something that a plan cannot
            follow, such as branching on a tensor's values. The message names the place.
    """
    if not isinstance(model, Module):
        raise TypeError(f"freeze: expected a Module, got {type(model).__name__}")
    for name, module in model.named_modules():
        if module.training:
            where = f"{name} ({type(module).__name__})" if name else type(module).__name__
            raise RuntimeError(f"freeze: {where} is in train mode; call model.eval() first")
    format = chosen_format(model, example_keywords)
    empty_cache()
    twin = private_copy(model._model if isinstance(model, DropIn) else model, format)
    del model, module  # If the caller keeps no reference either, its weights are freed before planning.
    empty_cache()
    if not example_inputs and not example_keywords:
        return DropIn(twin)
    frozen = FrozenModel(twin)
    arguments = Flattened.of_call(example_inputs, example_keywords, is_live=False)
    frozen._plan(signature_of(arguments.description), arguments)
    empty_cache()
    return frozen


publish("specnn", freeze)
