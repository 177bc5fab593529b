"""The base of the Options builders."""

import functools
import inspect
import numbers
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, Protocol, TypeVar, cast, overload

import numpy as np

from specnn_runtime._nn.module import Module
from specnn_runtime._spec.values import expand
from specnn_runtime._tensor import Tensor, device, dtype

_Value = TypeVar("_Value")
_Owner = TypeVar("_Owner", bound="Options")
_Owner_co = TypeVar("_Owner_co", covariant=True)
_Init = Callable[..., None]  # Generated overloads tell type checkers its two forms.


def _is_int(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _is_float(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_tensor(value: object) -> bool:
    return isinstance(value, Tensor | np.ndarray)


def _all(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, tuple | list) and all(map(test, value))


_TYPES: dict[str, Callable[[Any], bool]] = {
    "int": _is_int,
    "float": _is_float,
    "bool": lambda value: isinstance(value, bool | np.bool_),
    "str": lambda value: isinstance(value, str),
    "None": lambda value: value is None,
    "ints": _all(_is_int),
    "floats": _all(_is_float),
    "sizes": lambda value: _is_int(value) or _all(_is_int)(value),
    "partial_sizes": lambda value: _is_int(value) or _all(lambda size: size is None or _is_int(size))(value),
    "tensor": _is_tensor,
    "tensors": _all(_is_tensor),
    "module": lambda value: isinstance(value, Module),
    "callable": callable,
    "dtype": lambda value: isinstance(value, dtype),
    "device": lambda value: isinstance(value, str | device),
    "any": lambda value: True,
}


class Accessor(Protocol[_Value, _Owner_co]):
    """`options.eps()` reads an option; `options.eps(value)` sets it and returns `options`."""

    @overload
    def __call__(self) -> _Value: ...
    @overload
    def __call__(self, value: _Value, /) -> _Owner_co: ...


class Field(Generic[_Value]):
    """One option of an Options class. `attribute` is where a module keeps it, if not under its name."""

    def __init__(self, types: str, *, expand: int | None = None, attribute: str = "") -> None:
        self.types = types
        self.expand = expand
        self.attribute = attribute

    def __set_name__(self, owner: "type[Options]", name: str) -> None:
        self.name = name
        self.attribute = self.attribute or name
        owner._fields = {**owner._fields, name: self}

    def __get__(self, options: _Owner, owner: type | None = None) -> Accessor[_Value, _Owner]:
        return cast(Any, self if options is None else functools.partial(self._access, options))

    def __set__(self, options: "Options", value: object) -> None:
        raise AttributeError(f"{type(options).__name__}: set {self.name} by calling it: .{self.name}(value)")

    def _access(self, options: "Options", *values: Any) -> Any:
        if not values:
            return options._read(self)
        if len(values) > 1:
            raise TypeError(f"{type(options).__name__}.{self.name} takes one value, got {len(values)}")
        options._write(self, self.checked(options, values[0]))
        return options

    def checked(self, options: "Options", value: Any) -> Any:
        """Return `value`, with a list as a tuple so that no two owners share it."""
        self.require_type(type(options).__name__, value)
        return tuple(value) if isinstance(value, list) else value

    def require_type(self, owner: str, value: Any) -> None:
        if not any(_TYPES[name](value) for name in self.types.split(" | ")):
            expected = self.types.replace("sizes", "int or ints").replace(" | ", " or ")
            raise TypeError(f"{owner}: {self.name} must be {expected}, got {value!r}")

    def stored(self, value: Any) -> Any:
        """The form in which a module keeps the value."""
        return value if self.expand is None else expand(value, self.expand)


class Options:
    """A module's options, as in libtorch. One taken from a module reads and writes that module."""

    _fields: ClassVar[dict[str, Field[Any]]] = {}
    _module: Module | None = None

    def __init__(self, /, **values: Any) -> None:
        self._values = {name: self._fields[name].checked(self, value) for name, value in values.items()}

    def __call__(self, given: "Options | None" = None, /) -> Any:
        """`module.options()` gives the live options. With `given`, it sets them and gives the module."""
        if self._module is None:
            raise TypeError(f"{type(self).__name__}: only a module's options can be called")
        if given is None:
            return self
        require_options(type(self._module).__name__, type(self), given)
        for name, value in given._as_dict().items():
            self._write(self._fields[name], value)
        return self._module

    def _read(self, field: Field[Any]) -> Any:
        return self._values[field.name] if self._module is None else getattr(self._module, field.attribute)

    def _write(self, field: Field[Any], value: Any) -> None:
        if self._module is None:
            self._values[field.name] = value
        else:
            store_option(self._module, field.attribute, field.stored(value))

    def _as_dict(self) -> dict[str, Any]:
        return {name: self._read(field) for name, field in self._fields.items()}

    def __getstate__(self) -> dict[str, Any]:
        # A copy is a snapshot, which no longer follows the module.
        return {"_values": self._as_dict()}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Options) or type(other) is not type(self):
            return NotImplemented
        pairs = zip(self._as_dict().values(), other._as_dict().values(), strict=True)
        return all(a is b or (not _is_tensor(a) and not _is_tensor(b) and a == b) for a, b in pairs)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._as_dict().items())
        return f"{type(self).__name__}({fields})"


def store_option(module: Module, attribute: str, value: Any) -> None:
    """Set an option without registering a module or parameter that is only a model for others."""
    if attribute in module._buffers or attribute in module._modules:
        setattr(module, attribute, value)
    else:
        vars(module)[attribute] = value


def accepts(options_class: type[Options]) -> Callable[[_Init], _Init]:
    """Let a constructor take an Options object in place of its arguments, and keep its signature."""

    def decorate(init: _Init) -> _Init:
        @functools.wraps(init)
        def construct(self: Module, *args: Any, **kwargs: Any) -> None:
            # Where a family shares this constructor, each member has a subclass of `options_class`.
            own = getattr(self, "_options_class", options_class)
            expected = own if issubclass(own, options_class) else options_class
            if args and isinstance(args[0], Options):
                _require_alone(type(self).__name__, expected, args, kwargs)
                init(self, **args[0]._as_dict(), **kwargs)
            else:
                if any(map(_holds_module, (*args, *kwargs.values()))):
                    _blame_option(type(self).__name__, expected, init, args, kwargs, _holds_module)
                try:
                    init(self, *args, **kwargs)
                except (AttributeError, TypeError):
                    # Constructors take whatever works, as torch's do, so types are checked only on failure.
                    _blame_option(type(self).__name__, expected, init, args, kwargs)
                    raise

        return construct

    return decorate


def _holds_module(value: object) -> bool:
    """No layer takes a module for a number or a flag, even where it would get by until its first call."""
    return any(map(_holds_module, value)) if isinstance(value, tuple | list) else isinstance(value, Module)


def _blame_option(
    owner: str,
    options_class: type[Options],
    init: Any,
    args: Any,
    kwargs: Any,
    suspect: Callable[[Any], bool] = lambda value: True,
) -> None:
    parameters = dict([*inspect.signature(init).parameters.items()][1:])
    for name, value in (dict(zip(parameters, args, strict=False)) | kwargs).items():
        given = name in parameters and value is not parameters[name].default
        if given and name in options_class._fields and suspect(value):
            options_class._fields[name].require_type(owner, value)
        elif given and isinstance(value, Module) and parameters[name].default is None:
            raise TypeError(f"{owner}: {name} must be a plain value, got {value!r}")


def require_options(owner: str, expected: type[Options], given: object) -> None:
    if not isinstance(given, expected):
        raise TypeError(f"{owner}: expected {expected.__name__}, got {type(given).__name__}")


def _require_alone(owner: str, expected: type[Options], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    require_options(owner, expected, args[0])
    if len(args) > 1 or kwargs.keys() - {"device", "dtype"}:
        raise TypeError(f"{owner}: only device= and dtype= can accompany {expected.__name__}")
