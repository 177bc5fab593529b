"""Rules for YAML values. Each rule validates, merges, and describes itself as JSON Schema."""

import re
from typing import Any

from specnn_generator.problems import Position, Problem, flag_advice, unknown
from specnn_generator.reading.document import List, Mapping, Text, located, position

_JSON_TYPES = {
    Text: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
    List: "array",
    Mapping: "object",
}
_UNQUOTED = re.compile(r"true|false|[-+]?[0-9.]+(e[-+]?[0-9]+)?", re.IGNORECASE)


class Rule:
    """A value of one of the given types."""

    def __init__(self, expected: str, *types: type) -> None:
        self.expected = expected
        self.types = types

    def check(self, value: Any, at: Position, problems: list[Problem]) -> None:
        if type(value) in self.types:
            self.check_content(value, at, problems)
            return
        message = f"expected {self.expected}, got {describe(value)}"
        if Text in self.types and value is not None:
            message += "; quote it if it is text"
        elif bool in self.types and (advice := flag_advice(value)):
            message += f"; {advice}"
        elif isinstance(value, str) and {int, bool}.intersection(self.types) and _UNQUOTED.fullmatch(value):
            message += "; write numbers, true and false without quotes"
        elif List in self.types and isinstance(value, str | int | float):
            message += "; put it in square brackets"
        elif value is None:
            message += "; give it a value, or remove the key"
        problems.append(Problem(position(value, at), message))

    def check_content(self, value: Any, at: Position, problems: list[Problem]) -> None:
        pass

    def merge(self, under: Any, over: Any) -> Any:
        """Lay one value over another. Neither has been checked yet."""
        return over

    def json(self) -> dict[str, Any]:
        return {"type": [_JSON_TYPES[kind] for kind in self.types]}


class Choice(Rule):
    def __init__(self, what: str, *values: str) -> None:
        super().__init__("one of " + ", ".join(values), Text)
        self.what = what
        self.values = values

    def check_content(self, value: Any, at: Position, problems: list[Problem]) -> None:
        if value not in self.values:
            problems.append(Problem(value.at, unknown(self.what, value, self.values)))

    def json(self) -> dict[str, Any]:
        return {"enum": list(self.values)}


class ListOf(Rule):
    def __init__(self, item: Rule, *, adds_up: bool = False) -> None:
        super().__init__("a list", List)
        self.item = item
        self.adds_up = adds_up

    def check_content(self, value: Any, at: Position, problems: list[Problem]) -> None:
        for item in value:
            self.item.check(item, value.at, problems)

    def merge(self, under: Any, over: Any) -> Any:
        if self.adds_up and type(under) is type(over) is List:
            return located(List, under + over, over.at)
        return over

    def json(self) -> dict[str, Any]:
        return {"type": "array", "items": self.item.json()}


class Record(Rule):
    """A mapping with known keys. `others` is the rule for any further keys, which the author names."""

    def __init__(
        self,
        fields: dict[str, tuple[Rule, str]],
        *,
        required: tuple[str, ...] = (),
        one_of: tuple[str, ...] = (),
        others: Rule | None = None,
    ) -> None:
        super().__init__("a mapping", Mapping)
        self.fields = fields
        self.required = required
        self.one_of = one_of
        self.others = others

    def rule(self, key: str) -> Rule | None:
        return self.fields[key][0] if key in self.fields else self.others

    def check_content(self, value: Any, at: Position, problems: list[Problem]) -> None:
        misspelt = False
        for key, item in value.items():
            if rule := self.rule(key):
                rule.check(item, key.at, problems)
            else:
                misspelt = True
                message = unknown("key", key, self.fields)
                if item is None and not key.isidentifier():
                    message = f"stray text {key!r}; inside {{...}}, quote any text that holds a comma"
                problems.append(Problem(key.at, message))
        if misspelt:  # The missing key is most likely the misspelt one.
            return
        for key in self.required:
            if key not in value:
                problems.append(Problem(at, f"the key {key!r} is missing; add it: {self.fields[key][1]}"))
        if self.one_of and sum(key in value for key in self.one_of) != 1:
            problems.append(Problem(at, f"give exactly one of the keys {', '.join(self.one_of)}"))

    def merge(self, under: Any, over: Any) -> Any:
        if not type(under) is type(over) is Mapping:
            return over
        merged = located(Mapping, under, over.at)
        if any(key in over for key in self.one_of):
            for key in set(self.one_of) - set(over):
                merged.pop(key, None)
        for key, item in over.items():
            rule = self.rule(key)
            if rule is None or key not in merged:
                merged[key] = item
            elif item is None and type(None) not in rule.types:
                del merged[key]
            else:
                merged[key] = rule.merge(merged[key], item)
        return merged

    def json(self) -> dict[str, Any]:
        # An editor sees a file before merging, when any key may be absent, or null to remove it.
        def removable(rule: Rule) -> dict[str, Any]:
            return {"anyOf": [rule.json(), {"type": "null"}]}

        return {
            "type": "object",
            "properties": {
                key: {"description": doc, **removable(rule)} for key, (rule, doc) in self.fields.items()
            },
            "additionalProperties": removable(self.others) if self.others else False,
        }


def map_of(rule: Rule) -> Record:
    return Record({}, others=rule)


class Either(Rule):
    """The first of several rules that takes the value's type."""

    def __init__(self, *rules: Rule) -> None:
        self.by_type = {kind: rule for rule in reversed(rules) for kind in rule.types}
        self.rules = rules
        super().__init__(" or ".join(rule.expected for rule in rules), *self.by_type)

    def check_content(self, value: Any, at: Position, problems: list[Problem]) -> None:
        self.by_type[type(value)].check_content(value, at, problems)

    def merge(self, under: Any, over: Any) -> Any:
        return self.by_type[type(over)].merge(under, over) if type(over) in self.by_type else over

    def json(self) -> dict[str, Any]:
        return {"anyOf": [rule.json() for rule in self.rules]}


def one_or_more(rule: Rule) -> Either:
    return Either(rule, ListOf(rule))


def as_list(value: Any) -> list[Any]:
    """The items of a value that `one_or_more` accepted."""
    return value if isinstance(value, list) else [value]


def describe(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else repr(value)[:60]
