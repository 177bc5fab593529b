"""Making a module's tensor a function of other tensors, computed whenever it is read."""

import contextlib
import copy
import threading
from collections.abc import Iterator
from typing import Any

from specnn_runtime._nn.containers import ModuleDict, ModuleList
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor import Parameter, Tensor, no_grad


class _Cache(threading.local):
    values: "dict[ParametrizationList, Tensor] | None" = None


_cache = _Cache()


class ParametrizationList(ModuleList):
    """The functions behind one tensor, and their input: `original`, or `original0`, `original1`..."""

    def __init__(self, first: Module, tensor: Tensor) -> None:
        super().__init__([first])
        source = tensor
        with contextlib.suppress(NotImplementedError):
            source = self._inverted(tensor)
        if isinstance(source, Tensor):
            self._names, originals = ["original"], [tensor]
            tensor.data = source  # The same object, so that ties and optimisers keep it.
        else:
            self._names = [f"original{number}" for number in range(len(source))]
            is_parameter = isinstance(tensor, Parameter)
            originals = [Parameter(t, tensor.requires_grad) if is_parameter else t for t in source]
        for name, original in zip(self._names, originals, strict=True):
            register_tensor(self, name, original)

    def forward(self) -> Tensor:
        first, *others = self
        value: Tensor = first(*(getattr(self, name) for name in self._names))
        for parametrization in others:
            value = parametrization(value)
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals to what gives `value`."""
        if not all(hasattr(parametrization, "right_inverse") for parametrization in self):
            raise RuntimeError("parametrize: assigning needs a right_inverse method on every parametrization")
        source = self._inverted(value)
        for name, new in zip(self._names, [source] if isinstance(source, Tensor) else source, strict=True):
            getattr(self, name).data = new

    def _inverted(self, value: Any) -> Any:
        with no_grad():
            for parametrization in list(self)[::-1]:
                value = getattr(parametrization, "right_inverse", lambda same: same)(value)
        return value


def register_tensor(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _computed(name: str) -> property:
    def read(module: Any) -> Tensor:
        chain = module.parametrizations[name]
        if _cache.values is None:
            return chain()
        if chain not in _cache.values:
            _cache.values[chain] = chain()
        return _cache.values[chain]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _reclass(module: Module, names: list[str]) -> None:
    """Give `module` a new class with a property for each name. Its copies may still use the old class."""
    base = type_before_parametrizations(module)
    members: dict[str, Any] = {name: _computed(name) for name in names} | {"_unparametrized": base}
    module.__class__ = type(f"Parametrized{base.__name__}", (base,), members) if names else base


def type_before_parametrizations(module: Module) -> type[Module]:
    """Return the class that `module` had before its first parametrization."""
    return getattr(type(module), "_unparametrized", type(module))


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Return whether the named tensor of `module`, or any of its tensors, is parametrized."""
    chains = getattr(module, "parametrizations", None)
    return isinstance(chains, ModuleDict) and (
        len(chains) > 0 if tensor_name is None else tensor_name in chains
    )


def register_parametrization(
    module: Any, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Any:
    """Make reading `module.<tensor_name>` return `parametrization(original)`, and return `module`.

    A `right_inverse` method, if there is one, gives the first original and lets the tensor be assigned.
    Unless `unsafe`, the parametrization must keep the tensor's shape and dtype.
    """
    again = is_parametrized(module, tensor_name)
    tensor = getattr(module, tensor_name, None)
    if tensor is None or not (again or tensor_name in module._parameters or tensor_name in module._buffers):
        raise ValueError(f"parametrize: {type(module).__name__} has no parameter or buffer {tensor_name!r}")
    parametrization.train(module.training)
    values = tensor.data
    chain = parametrization if again else ParametrizationList(parametrization, tensor)
    try:
        result = tensor if unsafe else chain(tensor) if again else chain()
        if not unsafe and (result.shape, result.dtype) != (values.shape, values.dtype):
            raise ValueError(
                f"parametrize: expected {tensor_name} to stay {values.dtype} {list(values.shape)}, "
                f"got {result.dtype} {list(result.shape)}; pass unsafe=True to allow it"
            )
    except BaseException:
        tensor.data = values
        raise
    if again:
        module.parametrizations[tensor_name].append(parametrization)
        return module
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    delattr(module, tensor_name)
    module.parametrizations[tensor_name] = chain
    _reclass(module, list(module.parametrizations))
    return module


def remove_parametrizations(module: Any, tensor_name: str, leave_parametrized: bool = True) -> Any:
    """Make the tensor an ordinary one, with its current value or else its original, and return `module`."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"parametrize: {type(module).__name__} has no parametrization on {tensor_name!r}")
    chain = module.parametrizations[tensor_name]
    tensor = getattr(chain, "original", None)
    if tensor is None and not leave_parametrized:
        raise ValueError(
            f"parametrize: {tensor_name} has several originals, so leave_parametrized must be True"
        )
    if leave_parametrized:
        with no_grad():
            value = chain()
        if tensor is not None:
            tensor.data = value
        else:
            first = chain.original0
            tensor = Parameter(value, first.requires_grad) if isinstance(first, Parameter) else value
    del module.parametrizations[tensor_name]
    _reclass(module, list(module.parametrizations))
    if not is_parametrized(module):
        del module.parametrizations
    assert tensor is not None
    register_tensor(module, tensor_name, tensor)
    return module


def transfer_parametrizations_and_params(
    from_module: Any, to_module: Any, tensor_name: str | None = None
) -> Any:
    """Make `to_module` share a parametrized tensor of `from_module`, or all of them, and return it."""
    for name, chain in from_module.parametrizations.items() if is_parametrized(from_module) else ():
        if tensor_name in (None, name):
            if not is_parametrized(to_module):
                to_module.parametrizations = ModuleDict()
            if name in vars(to_module):
                delattr(to_module, name)
            to_module.parametrizations[name] = copy.copy(chain)
            _reclass(to_module, list(to_module.parametrizations))
    return to_module


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor only once inside this block."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer
