"""Walking a module and its descendants."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from specnn_runtime._nn.members import MemberHolder
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Parameter, Tensor


def walk(root: Any, prefix: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """Yield each module with its dotted name, parents first. With `seen`, each comes only once."""
    pending = [(prefix, root)]
    while pending:
        path, module = pending.pop()
        if seen is not None:
            if id(module) in seen:
                continue
            seen.add(id(module))
        yield path, module
        stem, attributes = f"{path}." if path else "", module.__dict__
        for name in reversed(module._module_names):
            if attributes[name] is not None:
                pending.append((stem + name, attributes[name]))


class ModuleTree(MemberHolder):
    """The part of `Module` that lists and finds members. A shared member is listed once."""

    def named_modules(
        self,
        memo: set[Any] | str | None = None,
        prefix: str | bool = "",
        remove_duplicate: bool = True,
        *,
        include_self: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        """Yield this module and every descendant with its dotted name, skipping those in `memo`.

        libtorch's `named_modules(prefix, include_self)` works too.
        """
        if isinstance(memo, str):
            include_self = include_self if prefix == "" else bool(prefix)
            prefix = memo
            memo = None
        self._require_prefix(prefix)
        seen = {id(module) for module in memo or ()} if remove_duplicate else None
        for path, module in walk(self, str(prefix), seen):
            if memo is not None and remove_duplicate:
                memo.add(module)
            if include_self or module is not self:
                yield path, module

    def modules(self, remove_duplicate: bool = True, *, include_self: bool = True) -> Iterator[Any]:
        """Yield this module and every descendant, parents first."""
        for _, module in walk(self, "", set() if remove_duplicate else None):
            if include_self or module is not self:
                yield module

    def named_children(self) -> Iterator[tuple[str, Any]]:
        """Yield each direct child with its name."""
        seen = set()
        for name in self._module_names:
            child = self.__dict__[name]
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Any]:
        """Yield each direct child."""
        return (child for _, child in self.named_children())

    def named_parameters(
        self, prefix: str | bool = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield each parameter with its dotted name. A bool in first place is libtorch's `recurse`."""
        return self._named_tensors("_parameter_names", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter, as an optimiser wants them."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str | bool = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield each buffer with its dotted name. A bool in first place is libtorch's `recurse`."""
        return self._named_tensors("_buffer_names", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Any:
        """Return the descendant at a dotted name; the empty name is this module."""
        module: Any = self
        for name in target.split(".") if target else ():
            child = getattr(module, name, None)
            if not isinstance(child, ModuleTree):
                raise AttributeError(f"{type(module).__name__} has no submodule {name!r}")
            module = child
        return module

    def set_submodule(self, target: str, module: Any, strict: bool = False) -> None:
        """Put `module` at a dotted name. With `strict`, a submodule must already be there."""
        if not target or not isinstance(module, ModuleTree):
            raise ValueError(
                f"set_submodule: expected a name and a Module, got {target!r} and {type(module).__name__}"
            )
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or (hasattr(parent, name) and name not in parent._yielding_names):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted name."""
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if owner._parameters.get(name) is None:
            raise AttributeError(f"{type(owner).__name__} has no parameter {name!r}")
        return owner._parameters[name]

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted name."""
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if name not in owner._buffer_names:
            raise AttributeError(f"{type(owner).__name__} has no buffer {name!r}")
        return owner._buffers[name]

    def _require_prefix(self, prefix: object) -> None:
        if not isinstance(prefix, str):
            raise TypeError(f"{type(self).__name__}: prefix must be a str, got {type_name(prefix)}")

    def _named_tensors(
        self, table: str, prefix: str | bool, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        def members(module: Any) -> Iterator[tuple[str, Any]]:
            attributes = module.__dict__
            return zip(attributes[table], map(attributes.__getitem__, attributes[table]), strict=False)

        if isinstance(prefix, bool):
            return self._named_members(members, "", prefix, remove_duplicate)
        return self._named_members(members, prefix, recurse, remove_duplicate)

    def _named_members(
        self,
        get_members_fn: Callable[[Any], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        self._require_prefix(prefix)
        owners = walk(self, prefix, set() if remove_duplicate else None) if recurse else [(prefix, self)]
        # Holding each member keeps its id from being reused while the caller replaces them.
        seen: dict[int, Any] = {}
        for path, owner in owners:
            for name, member in get_members_fn(owner):
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen[id(member)] = member
                    yield f"{path}.{name}" if path else name, member
