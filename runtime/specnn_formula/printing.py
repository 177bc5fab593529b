"""From a tree back to text: as a spec writes it, or as Python over `kit.maths`."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping

from specnn_formula.tree import REDUCTIONS, Node, walk

_COMPARISON, _OR, _AND, _SUM, _PRODUCT, _PREFIX, _POWER, _ATOM = range(8)
_INFIX = {
    "lt": ("<", _COMPARISON),
    "le": ("<=", _COMPARISON),
    "gt": (">", _COMPARISON),
    "ge": (">=", _COMPARISON),
    "eq": ("==", _COMPARISON),
    "ne": ("!=", _COMPARISON),
    "or": ("|", _OR),
    "and": ("&", _AND),
    "add": ("+", _SUM),
    "sub": ("-", _SUM),
    "mul": ("*", _PRODUCT),
    "div": ("/", _PRODUCT),
    "pow": ("**", _POWER),
}
_PREFIXES = {"neg": "-", "not": "~"}

# Some text, and how tightly it binds.
_Phrase = tuple[str, int]


def text(root: Node, names: Mapping[Node, str] | None = None, python: bool = False) -> str:
    """Write one expression, in which the nodes in `names` appear by name. `root` is always spelt out."""
    named = {node: name for node, name in (names or {}).items() if node is not root}
    phrases: dict[Node, _Phrase] = {}
    for node in walk([root], named):
        if node in named:
            phrases[node] = named[node], _ATOM
        else:
            phrases[node] = _phrase(node, [phrases[arg] for arg in node.args], python)
    return phrases[root][0]


def shared_names(roots: Iterable[Node], names: Mapping[Node, str] | None = None) -> dict[Node, str]:
    """Name the nodes that would be spelt out twice, and keep those of `names` that occur. Arguments first."""
    roots, names = [*roots], names or {}
    nodes = walk(roots)
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    taken = {*names.values(), *(node.payload for node in nodes if node.op == "variable")}
    fresh = (name for number in itertools.count(1) if (name := f"t{number}") not in taken)
    return {
        node: names.get(node) or next(fresh)
        for node in nodes
        if node.args and (node in names or uses[node] > 1)
    }


def _phrase(node: Node, args: list[_Phrase], python: bool) -> _Phrase:
    if node.op == "constant":
        number = repr(node.payload)
        if python and not math.isfinite(node.payload):
            return f'float("{number}")', _ATOM
        return number, _PREFIX if number.startswith("-") else _ATOM
    if node.op == "variable":
        return node.payload, _ATOM
    if node.op == "size":
        return f'maths.size("{node.payload}")' if python else node.payload, _ATOM
    if node.op in _PREFIXES:
        return _PREFIXES[node.op] + _binding(args[0], _PREFIX), _PREFIX
    if node.op in _INFIX:
        symbol, strength = _INFIX[node.op]
        left = _binding(args[0], strength + (strength in (_POWER, _COMPARISON)))
        right = _binding(args[1], _PREFIX if strength == _POWER else strength + 1)
        return f"{left} {symbol} {right}", strength
    words = [phrase for phrase, _ in args]
    if node.op not in REDUCTIONS and node.payload is not None:
        words.append(repr(node.payload))
    elif node.op in REDUCTIONS:
        words += [f'"{axis}"' if python else axis for axis in node.payload]
    return f"{'maths.' if python and '.' not in node.op else ''}{node.op}({', '.join(words)})", _ATOM


def _binding(phrase: _Phrase, strength: int) -> str:
    return phrase[0] if phrase[1] >= strength else f"({phrase[0]})"
