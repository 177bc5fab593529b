"""Nested tuples, lists and dicts, whose other members are leaves."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

from specnn_runtime._tensor.placement import Size


def _children(tree: Any) -> list[Any] | None:
    if isinstance(tree, dict):
        return [*tree.values()]
    return [*tree] if isinstance(tree, tuple | list) and not isinstance(tree, Size) else None


def leaves(tree: Any) -> list[Any]:
    children = _children(tree)
    return [tree] if children is None else [leaf for child in children for leaf in leaves(child)]


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    children = _children(tree)
    if children is None:
        return function(tree)
    children = [mapped(function, child) for child in children]
    if not isinstance(tree, dict):
        return getattr(tree, "_make", type(tree))(children)
    result = copy.copy(tree)
    for key, child in zip(tree, children, strict=True):
        result[key] = child
    return result


def rebuilt(tree: Any, values: Iterable[Any]) -> Any:
    """Return a tree like this one, with `values` for leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), tree)


def aligned(given: Any, tree: Any, mismatch: Exception, *, broadcast: bool = False) -> list[Any]:
    """Return the leaves of `given` in the order of `tree`'s. With `broadcast`, one may stand for a branch."""
    mine, theirs = _children(given), _children(tree)
    if mine is None and (broadcast or theirs is None):
        return [given] * len(leaves(tree))
    if mine is None or theirs is None or len(mine) != len(theirs):
        raise mismatch
    if isinstance(given, dict) or isinstance(tree, dict):
        if not (isinstance(given, dict) and isinstance(tree, dict) and given.keys() == tree.keys()):
            raise mismatch
        mine = [given[key] for key in tree]
    pairs = zip(mine, theirs, strict=True)
    return [leaf for pair in pairs for leaf in aligned(*pair, mismatch, broadcast=broadcast)]
