"""How a module keeps its parameters, buffers and children.

They live in the instance's `__dict__`, so reading one is a plain attribute look-up. Three small
tables record which names are of which kind, and in what order.
"""

import weakref
from typing import TYPE_CHECKING, Any, ClassVar

from specnn_runtime._nn.global_hooks import REGISTRATION_HOOKS
from specnn_runtime._nn.member_views import MemberView, ViewOf
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Parameter, Tensor
from specnn_runtime._tensor.overriding import never_overrides

_TABLES = {"parameter": "_parameter_names", "buffer": "_buffer_names", "submodule": "_module_names"}
_VIEWS = {"_parameters": "_parameter_names", "_buffers": "_buffer_names", "_modules": "_module_names"}


class Buffer(Tensor):
    """A tensor that a module registers as a buffer when it is assigned. It shares `data`'s memory."""

    __torch_function__: Any = staticmethod(never_overrides)

    def _construct(self, data: Tensor | None = None, *, persistent: bool = True) -> None:  # type: ignore[override]
        source = Parameter(data, requires_grad=False)
        self._array, self._shared_clock = source._array, source._clock()
        self.requires_grad = isinstance(data, Tensor) and data.requires_grad
        self.persistent = persistent


class MemberHolder:
    """The part of `Module` that registers members and keeps each name to one kind."""

    # Methods that torch's Module lacks, so a member may take their name.
    _yielding_names: ClassVar[frozenset[str]] = frozenset()

    # Each is an ordered set of names.
    _parameter_names: dict[str, bool]
    _buffer_names: dict[str, bool]
    _module_names: dict[str, bool]
    _non_persistent_buffers_set: set[str]

    _parameters = ViewOf("_parameter_names")
    _buffers = ViewOf("_buffer_names")
    _modules = ViewOf("_module_names")

    def __init__(self) -> None:
        self.__dict__.update(
            _parameter_names={}, _buffer_names={}, _module_names={}, _non_persistent_buffers_set=set()
        )
        self._show_views()

    def register_parameter(self, name: str, param: Tensor | None, requires_grad: bool | None = None) -> Any:
        """Add a parameter, or None for one that is switched off.

        With `requires_grad` this is libtorch's method, which takes any tensor and returns the parameter.
        """
        self._check_name("parameter", name)
        if requires_grad is not None and isinstance(param, Tensor):
            if not isinstance(param, Parameter):
                param = Parameter(param, requires_grad)
            param.requires_grad = requires_grad
        self._check_value("parameter", name, param, Parameter)
        self._store("parameter", name, param)
        return None if requires_grad is None else param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that is not trained. One that is not `persistent` stays out of the state dict."""
        self._check_name("buffer", name)
        self._check_value("buffer", name, tensor, Tensor)
        self._store("buffer", name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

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
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        else:
            object.__setattr__(self, name, value)

    if not TYPE_CHECKING:  # Hidden, so that type checkers still catch a misspelt attribute.

        def __getattr__(self, name: str) -> Any:
            """Find a member, for subclasses that defer to this as they do in torch."""
            attributes = self.__dict__
            # Asking again gives the true cause, which may lie inside a property.
            return attributes[name] if name in attributes else object.__getattribute__(self, name)

    def __delattr__(self, name: str) -> None:
        self._unregister(name)
        object.__delattr__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name not in _VIEWS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # Version 0.1.0 marked a buffer that is not persistent with False.
        unsaved = {name for name, saved in state["_buffer_names"].items() if not saved}
        # A shallow copy has its own attributes, so it needs its own tables.
        self.__dict__.update({table: dict.fromkeys(state[table], True) for table in _TABLES.values()})
        self.__dict__["_non_persistent_buffers_set"] = unsaved.union(
            state.get("_non_persistent_buffers_set", ())
        )
        self._show_views()

    def _show_views(self) -> None:
        """Packages that override `__getattr__` look for `_modules` and the others in `__dict__` itself."""
        module = weakref.proxy(self)
        for name, table in _VIEWS.items():
            self.__dict__[name] = MemberView(module, table)

    def _table(self, kind: str) -> dict[str, bool]:
        try:
            return self.__dict__[_TABLES[kind]]
        except KeyError:
            raise AttributeError(
                f"{type(self).__name__}: call super().__init__() before adding a {kind}"
            ) from None

    def _store(self, kind: str, name: str, value: Any) -> None:
        for hook in REGISTRATION_HOOKS[kind].values():
            replacement = hook(self, name, value)
            value = value if replacement is None else replacement
        self._table(kind)[name] = True
        self.__dict__[name] = value

    def _unregister(self, name: str) -> None:
        attributes = self.__dict__
        for table in _TABLES.values():
            attributes.get(table, {}).pop(name, None)
        attributes.get("_non_persistent_buffers_set", set()).discard(name)

    def _release(self, name: str, *, keeping: str) -> None:
        """Free `name` for a member of one kind, leaving such a member its place in the order."""
        if name not in self._table(keeping) and name in self.__dict__:
            self._unregister(name)
            del self.__dict__[name]

    def _check_name(self, kind: str, name: str) -> None:
        registered, owner = self._table(kind), type(self)
        if not isinstance(name, str):
            raise TypeError(f"{owner.__name__}: a {kind}'s name must be a str, got {type_name(name)}")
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
                f"{type(self).__name__}: {kind} {name!r} must be a {wanted} or None, got {type_name(value)}"
            )

    def _require_child(self, name: str) -> None:
        if name not in self._module_names:
            raise AttributeError(f"{type(self).__name__} has no submodule {name!r}")
