"""Turns one case of a `formula` or `elementwise` pass into trees, and into the code that builds them."""

from collections.abc import Iterable
from typing import Any

from specnn_formula.formula import UNIT, Axes, Result, names_of, tensor
from specnn_formula.formula import Formula as Trees
from specnn_formula.tree import REDUCTIONS, Node, variables_in, walk
from specnn_generator.building.axes import ANY_AXES, check_axes, declared_axes, result_axes
from specnn_generator.building.channels import positions
from specnn_generator.building.context import Context, words
from specnn_generator.language.formulas import FormulaReader
from specnn_generator.language.scope import Scope
from specnn_generator.language.source import literal
from specnn_generator.model import Argument, Formula, Function
from specnn_generator.problems import invalid, unknown
from specnn_generator.reading.document import Mapping, position

# A formula's numbers are passed by keyword, where these names have meanings of their own.
_OPERATOR_KEYWORDS = frozenset({"generator", "into", "needs", "out", "recording", "seed", "shapes"})
_NUMERIC = frozenset({"int", "float", "bool", "sizes", "any"})
_NODE = "kit.Node"


class FormulaCase:
    """The `case` of the pass `node`. `tensors` are the names in `scope` that are known to be tensors."""

    def __init__(
        self, context: Context, node: Mapping, case: Mapping, scope: Scope, tensors: set[str]
    ) -> None:
        self.context, self.node, self.case, self.scope = context, node, case, scope
        self.derivatives = case.get("derivatives", {})
        self.visible = [name for name in scope.names if name not in ("self", "output")]
        given = case.get("axes", {})
        for key in (*self.derivatives, *given):
            if key == "output":
                raise invalid(key.at, "in a formula, 'output' is the result; give this tensor another name")
            if key not in self.visible:
                raise invalid(key.at, unknown("input or parameter", key, tensors))
        self.tensors = [n for n in self.visible if n in tensors or n in self.derivatives or n in given]
        # With `after`, the pass's `output` describes what that gives.
        self.output = case.get("output", None if "after" in node else node.get("output"))
        declared = declared_axes(context, given)
        mentioned = words([case.get(key) for key in ("let", "value")]) | self.derivatives.keys()
        used = [name for name in self.tensors if name in mentioned]
        self.named = self._lines_up_by_name(used, declared)
        if self.named:
            check_axes(context, used, declared, case.at)
            self.axes = {name: declared[name] for name in self.tensors if name in declared}
        else:
            self.axes = dict.fromkeys(self.tensors, ANY_AXES)
        variables = {name: tensor(name, self.axes.get(name, ())) for name in self.visible}
        names = dict.fromkeys(name for axes in self.axes.values() for name in names_of(axes) if name != "*")
        self.reader = FormulaReader(scope, variables, list(names))

    def _lines_up_by_name(self, used: list[str], declared: dict[str, Axes]) -> bool:
        """Otherwise no tensor names an axis, and they broadcast as in torch."""
        states = [self.context.state[name] for name in used if name in self.context.state]
        if "elementwise" in self.node:
            return any(state.axes is not None for state in states)
        if any(
            state.axes is not None or (state.shape and state.sizes not in ((), (UNIT,))) for state in states
        ):
            return True
        others = [name for name in used if name not in self.context.state]
        return isinstance(self.output, list) or any(declared.get(n, ANY_AXES) != ANY_AXES for n in others)

    def call(self, owner: str, suffix: str) -> list[str]:
        """Add the operator to the context, and return the arguments of its `dispatch`."""
        for key, expression in self.case.get("let", {}).items():
            self.reader.let(key, expression)
        trees = self._trees()
        along = {} if self.named else positions(self.context, trees.operands)
        name = f"_{owner}{suffix}"
        steps = [*self.case.get("let", {}).items(), ("output", self.case["value"])]
        formula = Formula(
            name,
            functions=self._functions(trees, name, self._decorator(trees, owner, along)),
            trees=trees,
            named=self.named,
            along=along,
            when=" ".join(str(self.case["when"]).split()) if suffix else None,
            steps=tuple(f"{key} = {' '.join(str(expression).split())}" for key, expression in steps),
            lets=self.reader.lets,
        )
        self.context.formulas.append(formula)
        values = self.scope.names
        return [
            name,
            *(values[key] for key in trees.operands),
            *(f"{key}={values[key]}" for key in trees.settings),
        ]

    def _trees(self) -> Trees:
        value = self.reader.tree(self.case["value"])
        result = Result(self._result_axes(value), value)
        slopes: dict[str, Node | None] = {}
        for key, expression in self.derivatives.items():
            with self.context.attempt():
                output = tensor("output", result.axes)
                slopes[str(key)] = None if expression is None else self.reader.tree(expression, output=output)
        roots = [value, *(slope for slope in slopes.values() if slope is not None)]
        used = variables_in(roots).keys() | self.derivatives.keys()
        needed = {*names_of(result.axes), *(node.payload for node in walk(roots) if node.op == "size")}
        operands = self._operands(used, needed)
        settings = tuple(name for name in self.visible if name in used and name not in operands)
        self._check_settings(settings)
        trees = Trees(operands, settings, {"output": result}, slopes)
        self._check_derivatives(trees)
        return trees

    def _result_axes(self, value: Node) -> Axes:
        if not self.named:
            return ANY_AXES
        axes = result_axes(self.output, value, self.axes, self.node.key("output"))
        if (
            self.output is None
            and "inputs" in self.node
            and self.node.keys().isdisjoint({"after", "elementwise"})
        ):
            listed = ", ".join(f'"{axis}"' if axis.startswith("*") else axis for axis in axes)
            raise invalid(self.node.key("formula"), f"add the result's axes, such as 'output: [{listed}]'")
        return axes

    def _operands(self, used: Iterable[str], needed: set[str]) -> dict[str, Axes]:
        """The tensors that are read, and any that alone have a needed axis. Parameters go last."""
        names = [name for name in self.tensors if name in used]
        if not names or (self._parameters(names) == names and "elementwise" in self.node):
            raise invalid(self.case.key("value"), "a formula needs an input; use one in its value")
        for name, axes in self.axes.items():
            missing = needed.difference(*(names_of(self.axes.get(known, ())) for known in names))
            names += [name] if missing.intersection(names_of(axes)) else []
        if self.named:
            check_axes(self.context, names, self.axes, self.case.at)
        last = self._parameters(names)
        return {name: self.axes[name] for name in sorted(names, key=last.__contains__)}

    def _parameters(self, names: Iterable[str]) -> list[str]:
        state = self.context.state
        return [name for name in names if name in state and state[name].kind == "parameter"]

    def _check_settings(self, settings: Iterable[str]) -> None:
        for name in settings:
            if name in _OPERATOR_KEYWORDS:
                message = f"a formula's number cannot be called {name!r}; rename it, such as to '{name}_'"
                raise invalid(self.case.at, message)
            declared = self.context.options.get(name) or self.context.inputs.get(name)
            replaced = name in words([self.node.get("before"), self.node.get("setup")])
            if declared and _NUMERIC.isdisjoint(declared.types) and not replaced:
                message = f"{name} is of type {' | '.join(declared.types)}, not a number; use it in a 'when'"
                raise invalid(self.case.key("value"), message)

    def _check_derivatives(self, trees: Trees) -> None:
        for name, slope in trees.derivatives.items():
            if slope is None:
                continue
            at = position(self.derivatives[name], self.derivatives.key(name))
            if not trees.may_state_derivative(name):
                message = f"a reduction mixes the values of {name}, so no one expression is its derivative"
                raise invalid(at, f"{message}; remove this, and it is derived")
            own = names_of([*trees.operands[name], *trees.results["output"].axes])
            for axis in sorted(slope.axes.difference(own)):
                message = f"the derivative in {name} has the axis {axis}, which {name} and the output lack"
                raise invalid(at, f"{message}; remove it with one of {', '.join(REDUCTIONS)}")

    def _decorator(self, trees: Trees, owner: str, along: dict[str, int]) -> str:
        keywords: dict[str, Any] = {}
        if self.named:
            keywords = {"axes": dict(trees.operands), "output": trees.results["output"].axes}
        optional = {
            "along": along,
            "parameters": tuple(self._parameters(trees.operands)),
            "no_gradient": tuple(name for name in trees.operands if name not in trees.differentiable),
        }
        keywords |= {key: value for key, value in optional.items() if value}
        return (
            f"kit.formula({', '.join([literal(owner), *(f'{k}={literal(v)}' for k, v in keywords.items())])})"
        )

    def _functions(self, trees: Trees, name: str, decorator: str) -> tuple[Function, ...]:
        def function(name: str, arguments: Iterable[Argument], root: Node, decorator: str) -> Function:
            returns = _NODE if variables_in([root]) else f"{_NODE} | float"
            return Function(name, tuple(arguments), returns, self.reader.body(root), decorator=decorator)

        arguments = [Argument(key, (_NODE,)) for key in trees.operands]
        arguments += [Argument(key, (_NODE,), keyword_only=True) for key in trees.settings]
        functions = [function(name, arguments, trees.values[0], decorator)]
        for key, slope in trees.derivatives.items():
            if slope is not None:
                read = variables_in([slope])
                arguments = [
                    Argument(n, (_NODE,)) for n in (*trees.operands, *trees.settings, "output") if n in read
                ]
                functions.append(
                    function(f"{name}_by_{key}", arguments, slope, f'{name}.derivative_in("{key}")')
                )
        return tuple(functions)
