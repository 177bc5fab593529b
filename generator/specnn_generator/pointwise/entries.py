"""One entry under `pointwise`: its names and its signature."""

import ast
from functools import cached_property
from typing import Any

from specnn_generator.language.scope import parse
from specnn_generator.problems import invalid
from specnn_generator.reading.document import Mapping, Text, located

# Where the generated files are imported from.
PACKAGE = "specnn_runtime._tensor.functions"


class Entry:
    """Parameters without an annotation are operands, which are promoted together. The others are numbers."""

    def __init__(self, key: Text, spec: Mapping, defaults: Mapping, stem: str) -> None:
        self.key, self.module = key, f"{PACKAGE}.{stem}"
        self.spec: dict[str, Any] = {**defaults, **spec}
        self.namespace, _, self.name = key.rpartition(".")
        self.is_public = not self.name.startswith("_")
        self.op = f"{self.name}_op"
        self.has_method = self.is_public and not self.namespace and self.spec.get("method", True)
        self.has_inplace = self.spec.get("inplace", self.has_method or not self.is_public)
        if self.is_public and "doc" not in spec:
            raise invalid(key.at, f"{key} is public, so it needs a 'doc'")

    @cached_property
    def syntax(self) -> ast.FunctionDef:
        text = self.spec.get("signature", located(Text, "(input)", self.key.at))
        syntax = parse(text, "exec", "def function{}: ...").body[0]
        if "input" not in [argument.arg for argument in syntax.args.args]:
            raise invalid(text.at, "one of the positional parameters must be called input")
        return syntax

    @cached_property
    def parameters(self) -> dict[str, ast.arg]:
        """In the order of the method, which has `input` first."""
        declared = [*self.syntax.args.args, *self.syntax.args.kwonlyargs]
        return {argument.arg: argument for argument in sorted(declared, key=lambda a: a.arg != "input")}

    @cached_property
    def operands(self) -> list[str]:
        return [name for name, argument in self.parameters.items() if argument.annotation is None]

    @property
    def starts_with_input(self) -> bool:
        return self.syntax.args.args[0].arg == "input"

    @property
    def returns(self) -> str:
        return ast.unparse(self.syntax.returns) if self.syntax.returns else "Tensor"

    def declared(self, *, as_method: bool = False, more: tuple[str, ...] = ()) -> str:
        """The parameters as Python, with types. `more` are further keyword-only ones."""
        arguments = self.syntax.args
        defaults = dict(zip([a.arg for a in arguments.args][::-1], arguments.defaults[::-1], strict=False))
        defaults |= {a.arg: d for a, d in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if d}
        if as_method and not self.starts_with_input:
            defaults = {}

        def typed(name: str) -> str:
            default = ast.unparse(defaults[name]) if name in defaults else None
            if annotation := self.parameters[name].annotation:
                kind = ast.unparse(annotation)
            elif name == "input" and (as_method or len(self.operands) == 1):
                kind = "Tensor"
            else:
                kind = "Any" if default == "None" else "Operand"
            return f"{name}: {kind}" if default is None else f"{name}: {kind} = {default}"

        positional, keywords = self._split(as_method)
        named = [*map(typed, keywords), *more]
        return ", ".join([*map(typed, positional), *["*"] * bool(named), *named])

    def passed(self) -> str:
        """The arguments with which one form of the function calls another."""
        positional, keywords = self._split(as_method=False)
        return ", ".join([*positional, *(f"{name}={name}" for name in keywords)])

    def _split(self, as_method: bool) -> tuple[list[str], list[str]]:
        keywords = [argument.arg for argument in self.syntax.args.kwonlyargs]
        order = self.parameters if as_method else [argument.arg for argument in self.syntax.args.args]
        return [name for name in order if name not in keywords], keywords
