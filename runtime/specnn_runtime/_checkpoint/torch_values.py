"""Building tensors and plain values from what a torch pickle describes, and refusing all else."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from specnn_runtime._checkpoint.allowed import allowed_by_name
from specnn_runtime._checkpoint.library_values import CLASSES, REBUILDERS
from specnn_runtime._checkpoint.pickles import Call, Name
from specnn_runtime._checkpoint.torch_storages import StorageReader
from specnn_runtime._checkpoint.values import CheckpointError, named_dtype, naturals, require, require_shallow
from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import Parameter, Size, Tensor, device, dtype

_MAPPINGS = {"builtins.dict": dict, "collections.OrderedDict": OrderedDict, "collections.Counter": Counter}
_SETS = {"builtins.set": set, "builtins.frozenset": frozenset}
_TENSOR_CLASSES = {"torch.Tensor": Tensor, "torch.nn.parameter.Parameter": Parameter}

_Build = Callable[[Any], Any]


class Builder:
    """Builds one file's values. `read_storage(key, dtype)` returns a storage's elements."""

    def __init__(self, read_storage: Callable[[str, dtype], Array]) -> None:
        self._storages = StorageReader(read_storage)
        self._allowed = allowed_by_name()
        # A pickle may mention one value any number of times. Holding the node keeps its id unique.
        self._built: dict[int, tuple[Any, Any]] = {}

    def build(self, node: Any, depth: int = 0) -> Any:
        if isinstance(node, Name):
            return self._named(node.dotted)
        if not isinstance(node, tuple | Call):
            return node
        if id(node) not in self._built:
            require_shallow(depth)
            if isinstance(node, tuple):
                self._built[id(node)] = node, tuple(self.build(item, depth + 1) for item in node)
            else:
                self._built[id(node)] = node, self._call(node, lambda inner: self.build(inner, depth + 1))
        return self._built[id(node)][1]

    def _named(self, dotted: str) -> Any:
        for known in (CLASSES, _TENSOR_CLASSES, self._allowed):
            if dotted in known:
                return known[dotted]
        if not dotted.startswith("torch.") or dotted.count(".") > 1:
            raise _refusal(dotted)
        return named_dtype(dotted.removeprefix("torch."))

    def _call(self, call: Call, build: _Build) -> Any:
        match call.function, call.arguments:
            case "builtins.list", ():
                return [build(item) for item in call.items]
            case function, arguments if function in _MAPPINGS:
                given = build(arguments[0]) if arguments else {}
                pairs = [*(given.items() if isinstance(given, dict) else given), *_built_pairs(call, build)]
                return _MAPPINGS[function](_keyed(pairs))
            case "collections.defaultdict", arguments:
                factory = build(arguments[0]) if arguments else None
                return defaultdict(factory, _keyed(_built_pairs(call, build)))
            case "collections.deque", () | ((), _) as arguments:
                return deque(map(build, call.items), *arguments[1:])
            case function, arguments if function in _SETS:
                members = _listed(build(arguments[0])) if arguments else map(build, call.items)
                return _SETS[function](map(_hashable, members))
            case function, arguments if function in REBUILDERS:
                state = {} if call.state is None else {"state": build(call.state)}
                return REBUILDERS[function](*_listed(build(arguments)), **state)
            case "torch.Size", (lengths,):
                return Size(naturals(lengths))
            case "torch.device", _:
                return device("cpu")
            case "torch.torch_version.TorchVersion", (str(version),):
                return version
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2", (*arguments,):
                return self._storages.tensor(None, *arguments)
            case "torch._utils._rebuild_tensor_v3", (*arguments,):
                return self._storages.tensor(build(arguments.pop(6)), *arguments)
            case "torch._utils._rebuild_parameter", (data, bool(requires_grad), _):
                return Parameter(build(data), requires_grad)
            case "torch._utils._rebuild_parameter_with_state", (data, bool(requires_grad), _, state):
                return with_attributes(Parameter(build(data), requires_grad), Parameter, build(state))
            case "torch._tensor._rebuild_from_type_v2", (Name(function), cls, arguments, state):
                return with_attributes(build(Call(function, arguments)), build(cls), build(state))
        if _is_module(call):
            raise CheckpointError(
                f"it holds a whole pickled module, {call.function}, and loading that would run code. "
                "Write it again with torch.save(model.state_dict(), path)"
            )
        if call.function not in self._allowed:
            raise _refusal(call.function)
        return _allowed_object(self._allowed[call.function], call, build)


def _listed(values: Any) -> Any:
    """A range of a few bytes could yield any number of values."""
    require(isinstance(values, list | tuple), "it is damaged: a list of values is missing")
    return values


def _hashable(key: Any) -> Any:
    """Hashing tuples that are nested in each other can take for ever."""
    nested = isinstance(key, tuple) and any(isinstance(part, tuple) for part in key)
    require(not nested, "a key is a tuple of tuples")
    return key


def _built_pairs(call: Call, build: _Build) -> list[tuple[Any, Any]]:
    return [(build(key), build(value)) for key, value in call.pairs()]


def _keyed(pairs: Iterable[Any]) -> dict[Any, Any]:
    return {_hashable(key): value for key, value in pairs}


def _attributes(state: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what a pickled state holds for an object's dictionary, and for its slots."""
    ordinary, slots = state if isinstance(state, tuple) else (state, None)
    return ordinary or {}, slots or {}


def with_attributes(tensor: Any, cls: Any, state: Any) -> Tensor:
    require(isinstance(tensor, Tensor) and issubclass(cls, Tensor), "it is damaged: a tensor is missing")
    tensor.__class__ = cls
    for attributes in _attributes(state):
        for name, value in attributes.items():
            require(
                not hasattr(Tensor, name) and name != "_array", f"a tensor's attribute hides its {name!r}"
            )
            setattr(tensor, name, value)
    return tensor


def _allowed_object(target: Any, call: Call, build: _Build) -> Any:
    """Do what unpickling would, with a class or function that the program has vouched for."""
    arguments, items, state = _listed(build(call.arguments)), list(map(build, call.items)), build(call.state)
    try:
        value = target.__new__(target, *arguments) if call.skips_init else target(*arguments)
        if call.is_mapping:
            for key, item in zip(items[::2], items[1::2], strict=True):
                value[_hashable(key)] = item
        elif items:
            value.extend(items)
        if state is not None and hasattr(type(value), "__setstate__"):
            value.__setstate__(state)
        elif state is not None:
            ordinary, slots = _attributes(state)
            if ordinary:
                vars(value).update(ordinary)
            for name, item in slots.items():
                setattr(value, name, item)
    except Exception as error:
        raise CheckpointError(f"rebuilding its {call.function} raised {error!r}") from error
    return value


def _is_module(call: Call) -> bool:
    return isinstance(call.state, Call) and "_modules" in call.state.items[::2]


def _refusal(name: str) -> CheckpointError:
    advice = (
        "" if name.startswith("torch.") else ". If you trust it, allow it with serialization.safe_globals"
    )
    return CheckpointError(
        f"it holds {name}, which is not a dense tensor or a plain value, "
        f"and loading that would run code{advice}"
    )
