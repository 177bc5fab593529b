"""`torch.library` and `torch.ops`: operators that packages write in Python, and call by name."""

import enum
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from specnn_runtime._standin.extensions import load_library
from specnn_runtime._standin.pytree import tree_leaves
from specnn_runtime._tensor.custom import Function
from specnn_runtime._tensor.modes import is_grad_enabled
from specnn_runtime._tensor.tensor import Tensor

_Function = Callable[..., Any]
_Devices = str | Iterable[str] | None
# The keys under which an implementation serves the CPU, the most particular first.
_CPU_KEYS = ("cpu", "default", "compositeexplicitautograd", "compositeimplicitautograd")


class DispatchKey(enum.Flag):
    """What an implementation can be registered for. A union of these is a DispatchKeySet."""

    CPU = enum.auto()
    CUDA = enum.auto()
    Meta = enum.auto()
    Autograd = enum.auto()
    AutocastCPU = enum.auto()
    AutocastCUDA = enum.auto()
    AutocastXPU = enum.auto()


def _registering(register: Callable[[_Function], None], function: _Function | None) -> Any:
    """Register `function`, or if there is none yet, return a decorator that does."""

    def decorator(function: _Function) -> _Function:
        register(function)
        return function

    return decorator if function is None else decorator(function)


class CustomOpDef:
    """An operator. An `opaque` one hides its steps from autograd, which needs `register_autograd` instead."""

    def __init__(self, name: str, *, opaque: bool = False) -> None:
        self._name, self._opaque = name, opaque
        self._kernels: dict[str, _Function] = {}
        self._backward: _Function | None = None
        self._setup_context: _Function | None = None
        self.default = self

    def __repr__(self) -> str:
        return f"<operator {self._name}>"

    def register_kernel(self, device_types: _Devices, fn: _Function | None = None, /) -> Any:
        keys = [device_types] if isinstance(device_types, str | None) else device_types
        names = [(key or "default").lower() for key in keys]
        return _registering(lambda kernel: self._kernels.update(dict.fromkeys(names, kernel)), fn)

    def register_fake(self, fn: _Function | None = None, /) -> Any:
        return self.register_kernel("meta", fn)

    def register_autograd(self, backward: _Function, /, *, setup_context: _Function | None = None) -> None:
        self._backward, self._setup_context, self._opaque = backward, setup_context, True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        keys = ("meta", *_CPU_KEYS[1:]) if any(tensor.is_meta for tensor in tensors) else _CPU_KEYS
        kernel = next((self._kernels[key] for key in keys if key in self._kernels), None)
        if kernel is None:
            raise NotImplementedError(f"{self._name} has no implementation in Python for {keys[0]} tensors")
        learned = [tensor for tensor in tensors if tensor.requires_grad]
        if not (self._opaque and learned and is_grad_enabled()):
            return kernel(*args, **kwargs)
        bound = inspect.signature(kernel).bind(*args, **kwargs)
        bound.apply_defaults()
        if not all(any(tensor is argument for argument in bound.args) for tensor in learned):
            raise NotImplementedError(f"{self._name}: a tensor in a list cannot be given a gradient")
        return self._recorded(kernel, bound.kwargs).apply(*bound.args)

    def _recorded(self, kernel: _Function, keywords: dict[str, Any]) -> type[Function]:
        def forward(ctx: Any, *inputs: Any) -> Any:
            output = kernel(*inputs, **keywords)
            if isinstance(output, list):
                raise NotImplementedError(f"{self._name}: a list of results cannot carry gradients")
            if self._setup_context:
                extra = {"keyword_only_inputs": keywords} if keywords else {}
                self._setup_context(ctx=ctx, inputs=inputs, output=output, **extra)
            return output

        def backward(ctx: Any, *gradients: Any) -> Any:
            if self._backward is None:
                raise RuntimeError(f"{self._name} has no gradient; give it one with register_autograd")
            return self._backward(ctx, *gradients)

        return type(self._name, (Function,), {"forward": forward, "backward": backward})


class _Operators:
    """The operators of one namespace, as attributes."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"torch.ops.{vars(self).get('_namespace')} has no operator {name!r}: specnn is standing in "
            "for torch, and has only those that are defined in Python through torch.library"
        )


class _Namespaces:
    load_library = staticmethod(load_library)

    def __getattr__(self, name: str) -> _Operators:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, _Operators(name))


ops = _Namespaces()


def _defined(name: str, *, opaque: bool = False) -> CustomOpDef:
    namespace, _, rest = name.partition("::")
    if not rest:
        raise ValueError(f"expected an operator's name in the form 'namespace::name', got {name!r}")
    stem, _, overload = rest.partition(".")
    operators, operator = getattr(ops, namespace), CustomOpDef(name, opaque=opaque)
    if overload in ("", "default"):
        setattr(operators, stem, operator)
    else:
        setattr(vars(operators).setdefault(stem, operator), overload, operator)
    return operator


def _found(op: str | CustomOpDef) -> CustomOpDef:
    """What is registered for a compiled operator, which does not exist here, is never called."""
    if isinstance(op, CustomOpDef):
        return op
    namespace, _, rest = op.partition("::")
    stem, _, overload = rest.partition(".")
    return getattr(getattr(getattr(ops, namespace), stem, None), overload or "default", CustomOpDef(op))


def custom_op(
    name: str, fn: _Function | None = None, /, *, device_types: _Devices = None, **declarations: Any
) -> Any:
    """Make a function into an operator. Its schema and what it mutates concern only compilers."""

    def decorator(function: _Function) -> CustomOpDef:
        operator = _defined(name, opaque=True)
        operator.register_kernel(device_types, function)
        return operator

    return decorator if fn is None else decorator(fn)


def define(qualname: str, schema: str, **declarations: Any) -> None:
    _defined(qualname)


def register_kernel(
    op: Any, device_types: _Devices, func: _Function | None = None, *, lib: Any = None
) -> Any:
    return _found(op).register_kernel(device_types, func)


def register_fake(op: Any, func: _Function | None = None, /, **declarations: Any) -> Any:
    return _found(op).register_fake(func)


def register_autograd(op: Any, backward: _Function, /, *, setup_context: Any = None, lib: Any = None) -> None:
    _found(op).register_autograd(backward, setup_context=setup_context)


class Library:
    """Defines and implements the operators of one namespace."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key

    def _qualified(self, name: str) -> str:
        return name if "::" in name else f"{self.ns}::{name}"

    def define(self, schema: str, alias_analysis: str = "", **declarations: Any) -> str:
        name = schema.partition("(")[0].strip()
        _defined(self._qualified(name))
        return name

    def impl(self, op_name: Any, fn: _Function, dispatch_key: str = "", **declarations: Any) -> None:
        op = self._qualified(op_name) if isinstance(op_name, str) else op_name
        _found(op).register_kernel(dispatch_key or self.dispatch_key, fn)
