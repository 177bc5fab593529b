"""`torch.utils._pytree`: nested containers of any registered class, taken apart and put together again."""

from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from specnn_runtime._tensor.placement import Size

_IsLeaf = Callable[[Any], bool] | None


class NodeDef(NamedTuple):
    type: Any
    # Returns the children, and a context: whatever else `unflatten_fn(children, context)` needs.
    flatten_fn: Callable[[Any], tuple[list[Any], Any]]
    unflatten_fn: Callable[[Any, Any], Any]
    flatten_with_keys_fn: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class SequenceKey:
    idx: int


@dataclass(frozen=True)
class MappingKey:
    key: Any


@dataclass(frozen=True)
class GetAttrKey:
    name: str


def _sequence_flatten(items: Iterable[Any]) -> tuple[list[Any], None]:
    return [*items], None


def _dict_flatten(mapping: Any) -> tuple[list[Any], list[Any]]:
    return [*mapping.values()], [*mapping]


def _dict_flatten_with_keys(mapping: Any) -> tuple[list[tuple[MappingKey, Any]], list[Any]]:
    return [(MappingKey(key), value) for key, value in mapping.items()], [*mapping]


def _dict_unflatten(values: Iterable[Any], context: list[Any]) -> dict[Any, Any]:
    return dict(zip(context, values, strict=True))


SUPPORTED_NODES: dict[Any, NodeDef] = {
    node.type: node
    for node in (
        NodeDef(tuple, _sequence_flatten, lambda values, _: tuple(values)),
        NodeDef(list, _sequence_flatten, lambda values, _: list(values)),
        NodeDef(Size, _sequence_flatten, lambda values, _: tuple(values)),
        NodeDef(dict, _dict_flatten, _dict_unflatten),
        NodeDef(OrderedDict, _dict_flatten, lambda values, keys: OrderedDict(_dict_unflatten(values, keys))),
        NodeDef(namedtuple, lambda items: ([*items], type(items)), lambda values, kind: kind(*values)),
        NodeDef(deque, lambda items: ([*items], items.maxlen), deque),
        NodeDef(
            defaultdict,
            lambda mapping: ([*mapping.values()], [mapping.default_factory, [*mapping]]),
            lambda values, context: defaultdict(context[0], _dict_unflatten(values, context[1])),
        ),
    )
}


def register_pytree_node(
    cls: type, flatten_fn: Any, unflatten_fn: Any, *, flatten_with_keys_fn: Any = None, **serializers: Any
) -> None:
    """Make instances of exactly this class containers. Specs are never serialised, so the rest is unused."""
    if cls in SUPPORTED_NODES:
        raise ValueError(f"register_pytree_node: {cls} is already registered")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)


@dataclass(frozen=True)
class TreeSpec:
    """The shape of a tree. A leaf has no type."""

    type: Any = None
    context: Any = None
    children_specs: tuple["TreeSpec", ...] = ()

    @property
    def num_leaves(self) -> int:
        return 1 if self.is_leaf() else sum(child.num_leaves for child in self.children_specs)

    def is_leaf(self) -> bool:
        return self.type is None

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return tree_unflatten(leaves, self)

    def flatten_up_to(self, tree: Any) -> list[Any]:
        """Return the parts of `tree` that lie where this spec has leaves."""
        if self.is_leaf():
            return [tree]
        if isinstance(tree, dict) and self.type in (dict, OrderedDict) and set(tree) == set(self.context):
            tree = self.type({key: tree[key] for key in self.context})
        node = _node_of(tree)
        children, context = node.flatten_fn(tree) if node and node.type is self.type else (None, None)
        if children is None or context != self.context or len(children) != len(self.children_specs):
            raise ValueError(f"expected a {self.type.__name__} of the same structure, got {tree!r}")
        pairs = zip(self.children_specs, children, strict=True)
        return [part for spec, child in pairs for part in spec.flatten_up_to(child)]


def _node_of(tree: Any) -> NodeDef | None:
    is_named = isinstance(tree, tuple) and hasattr(tree, "_fields")
    return SUPPORTED_NODES.get(type(tree)) or (SUPPORTED_NODES[namedtuple] if is_named else None)


def tree_flatten(tree: Any, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    leaves = []

    def spec_of(branch: Any) -> TreeSpec:
        node = None if is_leaf and is_leaf(branch) else _node_of(branch)
        if node is None:
            leaves.append(branch)
            return TreeSpec()
        children, context = node.flatten_fn(branch)
        return TreeSpec(node.type, context, tuple(map(spec_of, children)))

    return leaves, spec_of(tree)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    leaves = [*leaves]
    if len(leaves) != treespec.num_leaves:
        raise ValueError(f"tree_unflatten: expected {treespec.num_leaves} leaves, got {len(leaves)}")
    return _rebuilt(treespec, iter(leaves))


def _rebuilt(spec: TreeSpec, leaves: Iterator[Any]) -> Any:
    if spec.is_leaf():
        return next(leaves)
    children = [_rebuilt(child, leaves) for child in spec.children_specs]
    return SUPPORTED_NODES[spec.type].unflatten_fn(children, spec.context)


def tree_leaves(tree: Any, is_leaf: _IsLeaf = None) -> list[Any]:
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: Any, is_leaf: _IsLeaf = None) -> TreeSpec:
    return tree_flatten(tree, is_leaf)[1]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: _IsLeaf = None) -> Any:
    leaves, spec = tree_flatten(tree, is_leaf)
    return tree_unflatten(map(func, leaves, *map(spec.flatten_up_to, rests)), spec)


def tree_map_only(chosen: Any, func: Callable[[Any], Any], tree: Any, is_leaf: _IsLeaf = None) -> Any:
    """Map the leaves that are of the chosen types, or that satisfy the chosen predicate."""
    is_predicate = callable(chosen) and not isinstance(chosen, type)
    wanted = chosen if is_predicate else lambda leaf: isinstance(leaf, chosen)
    return tree_map(lambda leaf: func(leaf) if wanted(leaf) else leaf, tree, is_leaf=is_leaf)
