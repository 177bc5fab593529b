"""Reading a pickle as data. Nothing that it names is imported, called or even hashed."""

import pickletools
from dataclasses import dataclass, field
from typing import IO, Any

from specnn_runtime._checkpoint.values import MAX_HEADER_BYTES, CheckpointError, require

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "BINFLOAT", "SHORT_BINBYTES", "BINBYTES"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING", "LONG4", "BYTEARRAY8"),
}


@dataclass(frozen=True)
class Name:
    """A class or function that the pickle refers to."""

    dotted: str


@dataclass(eq=False, repr=False)
class Call:
    """An object that the pickle would build: `function(*arguments)`, then filled and given its state."""

    function: str
    arguments: Any = ()
    items: list[Any] = field(default_factory=list)  # For a mapping, keys and values take turns.
    state: Any = None
    is_mapping: bool = False
    skips_init: bool = False

    def pairs(self) -> list[tuple[Any, Any]]:
        return list(zip(self.items[::2], self.items[1::2], strict=True))


# What a reference to data outside the pickle is called. No real function can have this name.
PERSISTENT = "persistent id"


def parse(stream: IO[bytes]) -> Any:
    """Read one pickle into plain values, tuples, `Name`s and `Call`s."""
    stack: list[Any] = []
    below_marks: list[list[Any]] = []
    memo: dict[int, Any] = {}
    start = stream.tell()
    for opcode, argument, position in pickletools.genops(stream):
        if (position or 0) - start > MAX_HEADER_BYTES:
            raise CheckpointError(f"its pickle is longer than the limit of {MAX_HEADER_BYTES} bytes")
        value: Any = argument
        match opcode.name:
            case name if name in _LITERALS or name in _CONSTANTS:
                stack.append(_CONSTANTS.get(name, value))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if value is None else value] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[value])
            case "MARK":
                below_marks.append(stack)
                stack = []
            case "TUPLE":
                marked, stack = stack, below_marks.pop()
                stack.append(tuple(marked))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(_pop(stack, int(opcode.name[-1]))))
            case "EMPTY_LIST" | "EMPTY_DICT" | "EMPTY_SET":
                stack.append(Call(f"builtins.{opcode.name.removeprefix('EMPTY_').lower()}"))
            case "APPENDS" | "SETITEMS" | "ADDITEMS":
                marked, stack = stack, below_marks.pop()
                _fill(stack[-1], marked, opcode.name)
            case "FROZENSET":
                marked, stack = stack, below_marks.pop()
                stack.append(Call("builtins.frozenset", items=marked))
            case "APPEND" | "SETITEM":
                added = _pop(stack, 1 if opcode.name == "APPEND" else 2)
                _fill(stack[-1], added, opcode.name)
            case "GLOBAL" | "STACK_GLOBAL":
                module, name = _pop(stack, 2) if value is None else value.split(" ")
                stack.append(Name(".".join(["builtins" if module == "__builtin__" else module, name])))
            case "REDUCE" | "NEWOBJ":
                function, arguments = _pop(stack, 2)
                # The legacy format refers to a module's class through a persistent id.
                named = function.arguments[1] if isinstance(function, Call) else function
                stack.append(Call(named.dotted, arguments, skips_init=opcode.name == "NEWOBJ"))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case "BINPERSID":
                stack.append(Call(PERSISTENT, stack.pop()))
            case name:
                require(name in ("PROTO", "FRAME", "STOP"), f"its pickle uses the unsupported opcode {name}")
    [result] = stack
    return result


def _fill(container: Call, items: list[Any], opcode: str) -> None:
    container.items.extend(items)
    container.is_mapping = opcode.startswith("SETITEM")


def _pop(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]
