"""How a module keeps its parameters, buffers and children.

They live in the instance's `__dict__`, so reading one is a plain attribute look-up. Three small
tables record which names are of which kind, and in what order.
"""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, ClassVar

from specnn_runtime._tensor import Parameter, Tensor

_TABLES = {"parameter": "_parameter_names", "buffer": "_buffer_names", "submodule": "_module_names"}


class Buffer(Tensor):
    """A tensor that a module registers as a buffer when it is assigned. It shares `data`'s memory."""

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        source = Parameter(data, requires_grad=False)
        self._array, self._shared_clock = source._array, source._clock()
        self.requires_grad = isinstance(data, Tensor) and data.requires_grad
        self.persistent = persistent


class MemberView(MutableMapping[str, Any]):
    """One kind of member as a live dictionary, for code written against torch's `_modules`."""

    def __init__(self, attributes: dict[str, Any], names: dict[str, bool]) -> None:
        self._attributes = attributes
        self._names = names

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return self._attributes[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._names.setdefault(name, True)
        self._attributes[name] = value

    def __delitem__(self, name: str) -> None:
        del self._names[name]
        del self._attributes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))


class _ViewOf:
    """The attribute that gives a `MemberView`. Views are made on demand, so no cycle is stored."""

    def __init__(self, table: str) -> None:
        self._table = table

    def __get__(self, module: "MemberHolder | None", owner: type | None = None) -> MemberView:
        if module is None:
            raise AttributeError("members belong to a module, not to its class")
        return MemberView(module.__dict__, getattr(module, self._table))

    def __set__(self, module: "MemberHolder", members: Mapping[str, Any]) -> None:
        replacements = dict(members)
        view = self.__get__(module)
        view.clear()
        view.update(replacements)


class MemberHolder:
    """The part of `Module` that registers members and keeps each name to one kind."""

    # Methods that torch's Module lacks, so a member may take their name.
    _yielding_names: ClassVar[frozenset[str]] = frozenset()

    # Each maps a name to whether the member belongs in the state dict.
    _parameter_names: dict[str, bool]
    _buffer_names: dict[str, bool]
    _module_names: dict[str, bool]

    _parameters = _ViewOf("_parameter_names")
    _buffers = _ViewOf("_buffer_names")
    _modules = _ViewOf("_module_names")

    def __init__(self) -> None:
        self.__dict__.update(_parameter_names={}, _buffer_names={}, _module_names={})

    def register_parameter(
        self, name: str, param: Parameter | None, *, requires_grad: bool | None = None
    ) -> None:
        """Add a parameter, or None for one that is switched off. `requires_grad` sets its flag."""
        self._check_name("parameter", name)
        self._check_value("parameter", name, param, Parameter)
        if param is not None and requires_grad is not None:
            param.requires_grad = requires_grad
        self._store("parameter", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that is not trained. One that is not `persistent` stays out of the state dict."""
        self._check_name("buffer", name)
        self._check_value("buffer", name, tensor, Tensor)
        self._store("buffer", name, tensor, persistent)

    def add_module(self, name: str, module: "MemberHolder | None") -> None:
        """Add a child, or replace the one of that name."""
        self._check_name("submodule", name)
        self._check_value("submodule", name, module, MemberHolder)
        self._store("submodule", name, module)

    def register_module(self, name: str, module: "MemberHolder | None") -> None:
        """The same as `add_module`."""
        self.add_module(name, module)

    def unregister_module(self, name: str) -> None:
        """Remove the child called `name`."""
        self._require_child(name)
        del self._modules[name]

    def replace_module(self, name: str, module: "MemberHolder") -> Any:
        """Put `module` in the place of the existing child called `name`, and return it."""
        self._require_child(name)
        self.add_module(name, module)
        return module

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        if isinstance(value, Parameter):
            self._release(name, keeping="parameter")
            self.register_parameter(name, value)
        elif name in attributes.get("_parameter_names", ()):
            self.register_parameter(name, value)
        elif isinstance(value, MemberHolder):
            self._release(name, keeping="submodule")
            self._store("submodule", name, value)
        elif name in attributes.get("_module_names", ()):
            self.add_module(name, value)
        elif isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffer_names", ()):
            self.register_buffer(name, value, self._buffer_names[name])
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for table in _TABLES.values():
            self.__dict__.get(table, {}).pop(name, None)
        object.__delattr__(self, name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # A shallow copy has its own attributes, so it needs its own tables.
        self.__dict__.update({table: dict(state[table]) for table in _TABLES.values()})

    def _table(self, kind: str) -> dict[str, bool]:
        try:
            return self.__dict__[_TABLES[kind]]
        except KeyError:
            raise AttributeError(
                f"{type(self).__name__}: call super().__init__() before adding a {kind}"
            ) from None

    def _store(self, kind: str, name: str, value: Any, saved: bool = True) -> None:
        self._table(kind)[name] = saved
        self.__dict__[name] = value

    def _release(self, name: str, *, keeping: str) -> None:
        """Free `name` for a member of one kind, leaving such a member its place in the order."""
        if name not in self._table(keeping) and name in self.__dict__:
            for kind in _TABLES:
                self._table(kind).pop(name, None)
            del self.__dict__[name]

    def _check_name(self, kind: str, name: str) -> None:
        registered, owner = self._table(kind), type(self)
        if not isinstance(name, str):
            raise TypeError(f"{owner.__name__}: a {kind}'s name must be a str, got {type(name).__name__}")
        if name in registered:
            return
        if not name or "." in name:
            raise KeyError(f"{owner.__name__}: a {kind}'s name cannot be empty or hold a dot, got {name!r}")
        if name in self.__dict__ or (name not in self._yielding_names and hasattr(self, name)):
            raise KeyError(f"{owner.__name__}: cannot add {kind} {name!r}: the attribute already exists")

    def _check_value(self, kind: str, name: str, value: object, expected: type) -> None:
        if value is not None and not isinstance(value, expected):
            wanted = "Module" if expected is MemberHolder else expected.__name__
            raise TypeError(
                f"{type(self).__name__}: {kind} {name!r} must be a {wanted} or None, "
                f"got {type(value).__name__}"
            )

    def _require_child(self, name: str) -> None:
        if name not in self._module_names:
            raise AttributeError(f"{type(self).__name__} has no submodule {name!r}")
