"""What the builders of one member share: its declarations, its scopes and its problems."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from specnn_generator.language.linker import Linker
from specnn_generator.language.scope import Scope
from specnn_generator.model import Argument, Formula, Input, Option, State
from specnn_generator.problems import InvalidInput, Problem
from specnn_generator.reading.families import Member

_WORD = re.compile(r"\w+")


class Context:
    def __init__(self, member: Member, linker: Linker, problems: list[Problem]) -> None:
        self.spec = member.spec
        self.constants = member.constants
        self.linker = linker
        self.problems = problems
        self.name = str(member.spec.get("module", ""))
        self.options: dict[str, Option] = {}
        self.state: dict[str, State] = {}
        self.inputs: dict[str, Input] = {}
        self.formulas: list[Formula] = []
        self.doubts: list[Problem] = []

    @property
    def owner(self) -> str:
        """What the messages of methods call the module, as the content of an f-string."""
        is_shared = self.spec.keys() & {"base", "common", "abstract"}
        return "{self._get_name()}" if is_shared else self.name

    @property
    def shares_ranks(self) -> bool:
        """Whether methods read the rank as `self._dims`, so that one text serves every rank."""
        return "common" in self.spec and "dims" in self.constants

    def length(self, option: Option) -> str:
        """How many values a `sizes` holds, as a method finds it."""
        if not self.shares_ranks:
            return str(option.length)
        scope = self.scope()
        scope.names["dims"] = "self._dims"
        given = self.spec["options"][option.name]
        return scope.expression(given["length"]).text if "length" in given else scope.names["dims"]

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Note a failure and carry on, so that one run reports every independent problem."""
        try:
            yield
        except InvalidInput as error:
            self.problems += error.problems

    def applies(self, node: Any) -> bool:
        """Decide a `when` that depends only on constants."""
        return "when" not in node or bool(self.scope().known(node["when"]))

    def scope(self, names: Iterable[str] = ()) -> Scope:
        """A scope of local variables."""
        return Scope(self.linker, self.constants, {name: name for name in names})

    def module_scope(self, names: Iterable[str] = (), *, building: bool = False) -> Scope:
        """A scope inside a method. While `building`, an option wins over state of the same name."""
        options = {name: f"self.{o.attribute}" for name, o in self.options.items() if o.attribute}
        state = {name: f"self.{name}" for name in self.state}
        scope = self.scope(["self", *names])
        members = state | options if building else options | state
        rank = {"dims": "self._dims"} if self.shares_ranks else {}
        scope.names = {"training": "self.training"} | rank | members | scope.names
        scope.options = options
        return scope


def words(value: Any) -> set[str]:
    """Every word in the code of a part of a spec."""
    if isinstance(value, dict):
        return words([item for key, item in value.items() if key != "doc"])
    if isinstance(value, list):
        return set().union(*map(words, value))
    return set(_WORD.findall(value)) if isinstance(value, str) else set()


def tensor_conversions(arguments: Iterable[Argument], scope: Scope, owner: str) -> list[str]:
    """Turn into Tensors the arguments that may be ndarrays and that the code treats as Tensors."""
    lines = []
    for argument in arguments:
        name, types = argument.name, set(argument.types)
        if "tensor" not in types or name not in scope.inspected:
            continue
        conversion = f'{name} = kit.as_operand({name}, {"f" * ("{" in owner)}"{owner}: {name}")'
        if types == {"tensor"} and "{" in owner:  # Only a conversion pays for working out the name.
            lines += [f"if not isinstance({name}, Tensor):", f"    {conversion}"]
        elif types == {"tensor"}:
            lines.append(conversion)
        elif types == {"tensor", "None"}:
            lines += [f"if {name} is not None:", f"    {conversion}"]
        else:
            lines.append(f"{name} = kit.wrap_array({name})")
    return lines
