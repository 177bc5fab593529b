"""The operator contract, on which autograd, users' kernels and tracing all rest."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
Complex: TypeAlias = Literal["holomorphic", "conjugates", "by_parts"] | None

# Keyword-only parameters that the caller of an operator does not pass: dispatch fills them in.
_SUPPLIED_TO_FORWARD = frozenset({"out", "recording", "seed"})
_SUPPLIED_TO_BACKWARD = frozenset({"needs", "shapes", "seed"})


class Rule(NamedTuple):
    """A backward function, and the saved values and the keywords that it asks for."""

    function: Callable[..., Any]
    saves: tuple[str, ...]
    keywords: tuple[str, ...]


class Operator:
    """A forward and a backward function over NumPy arrays. Build one with `@operator()`.

    The forward function's positional parameters are its inputs, each an array or None, and its
    keyword-only parameters are its settings. It returns its outputs, then its extras; a lone result
    is returned bare. It may also ask for:

    - `out`: None, or a contiguous array to write the first output into, which may be an input;
    - `recording`: whether backward may run, so that extras can be None when it will not;
    - `seed`: a fresh 63-bit integer. Asking for it declares that the operator draws random numbers.

    The backward function takes one gradient per output, then any inputs, outputs and extras by name.
    Exactly those are saved. It may ask, as keyword-only parameters, for any setting, the same `seed`,
    `needs` (per input, whether its gradient is wanted) and `shapes` (per input, its shape or None).
    It returns one gradient or None per input, bare if there is one input; missing ones at the end
    count as None. It must not write to its arguments.

    That gives first-order gradients. For higher orders, an operator has a derivative rule, offers a
    `backward_operator`, is `linear`, or has a definition; the first of these that applies is used.
    With none of them, differentiating its gradient raises.
    """

    @property
    def rounds_once(self) -> bool:
        """Whether forward gives the same on 16-bit floats as it does on float32, with the result rounded."""
        return False

    def __init__(
        self,
        forward: Callable[..., Any],
        *,
        outputs: tuple[str, ...],
        extras: tuple[str, ...],
        mutates: tuple[str, ...],
        view: bool,
        strided: bool,
        linear: bool | Mapping[str, Any] = False,
        higher_order_saves: tuple[str, ...] = (),
        takes_half: bool = False,
        complex: Complex = None,
    ) -> None:
        self.name = forward.__name__
        self.forward = forward
        self.inputs, keywords, self.variadic = parameters_of(forward)
        self.settings = tuple(name for name in keywords if name not in _SUPPLIED_TO_FORWARD)
        self.takes_out = "out" in keywords
        self.takes_recording = "recording" in keywords
        self.random = "seed" in keywords
        self.outputs = outputs
        self.extras = extras
        self.mutates = mutates
        self.view = view
        self.strided = self.strided_gradients = strided or view
        self.backward: Callable[..., Any] | None = None
        self.saves: tuple[str, ...] = ()
        self.backward_keywords: tuple[str, ...] = ()
        # None, or the settings to change so that forward is linear.
        self.linear = dict(linear) if isinstance(linear, Mapping) else {} if linear else None
        self.higher_order_saves = higher_order_saves
        self.takes_half = takes_half or view
        self.complex = complex
        self.derivative: Rule | None = None
        # From the inputs' edges, None where no gradient is needed, to an operator that saves less.
        self.narrowed: Callable[[list[Any]], Operator] | None = None
        self.definition: Callable[..., Any] | None = None
        self._require_known("mutates", mutates, self.inputs)
        self._require_known("linear sets", tuple(self.linear or ()), self.settings)

    def define_backward(self, backward: _Function) -> _Function:
        """Decorate the backward function. Without one, the outputs carry no gradient."""
        _, self.saves, self.backward_keywords = self._rule(
            "backward", backward, self.inputs + self.outputs + self.extras
        )
        self.backward = backward
        return backward

    def define_derivative(self, rule: _Function) -> _Function:
        """Decorate a backward function written in Tensor operations, which serves for every order.

        It takes and returns Tensors, and the gradient of an output that was not used is None. If there
        is a backward function already, that one still gives first-order gradients and decides what is saved.
        """
        if self.backward is None:
            self.define_backward(rule)
        self.derivative = self._rule("the derivative", rule, self.saves)
        return rule

    def define_by(self, *, unsaved: tuple[str, ...] = ()) -> Callable[[_Function], _Function]:
        """Decorate the definition: forward once more, in Tensor operations and without extras or writes.

        It is run again on the saved inputs, so backward must save them all. `unsaved` excuses those whose
        values affect no gradient, such as a bias: they arrive as zeros or as None.
        """
        for name in self.inputs:
            if name not in self.saves + unsaved:
                raise TypeError(
                    f"operator {self.name}: its definition needs {name!r}, which backward does not save"
                )

        def define(definition: _Function) -> _Function:
            self.definition = definition
            return definition

        return define

    def backward_operator(
        self, needs: tuple[bool, ...], shapes: tuple[tuple[int, ...] | None, ...], settings: dict[str, Any]
    ) -> Operator | None:
        """Return backward as an operator of its own, if a subclass can build one.

        That one is called with the outputs' gradients, then the saved inputs and outputs, and `settings`.
        It has one output for each input that `needs` a gradient.
        """
        return None

    def forward_in_half(self, arrays: Sequence[Any], dtype: Any, settings: dict[str, Any]) -> Any:
        """Return the one output in a 16-bit `dtype`, if a subclass has a kernel that converts as it goes."""
        return None

    def _rule(self, what: str, function: Callable[..., Any], available: tuple[str, ...]) -> Rule:
        positional, keywords, _ = parameters_of(function)
        saves = positional[len(self.outputs) :]
        self._require_known(f"{what} saves", saves, available)
        self._require_known(
            f"{what} asks for", keywords, self.settings + tuple(sorted(_SUPPLIED_TO_BACKWARD))
        )
        return Rule(function, saves, keywords)

    def _require_known(self, verb: str, names: tuple[str, ...], known: tuple[str, ...]) -> None:
        for name in names:
            if name not in known:
                raise TypeError(f"operator {self.name}: {verb} {name!r}; expected one of {', '.join(known)}")

    def __repr__(self) -> str:
        return f"<operator {self.name}>"


def operator(
    _stray: None = None,
    /,
    *,
    outputs: tuple[str, ...] = ("output",),
    extras: tuple[str, ...] = (),
    mutates: tuple[str, ...] = (),
    view: bool = False,
    strided: bool = False,
    linear: bool | Mapping[str, Any] = False,
    higher_order_saves: tuple[str, ...] = (),
    takes_half: bool = False,
    complex: Complex = None,
) -> Callable[[Callable[..., Any]], Operator]:
    """Turn a forward function into an `Operator`.

    Args:
        outputs: Names of the results that the caller gets. They are new contiguous arrays.
        extras: Names of further results, which only backward sees.
        mutates: Inputs that forward updates in place, such as running statistics.
        view: The one output shares memory with the first input.
        strided: Take inputs and gradients as they are laid out, instead of as contiguous arrays.
        linear: The outputs are linear in the inputs that backward does not save, taken together, and
            those that it saves have no gradient. A mapping holds settings that make it so.
        higher_order_saves: Inputs that backward saves but does not read, so that overwriting one
            stops only a backward pass with `create_graph`.
        takes_half: Take float16 and bfloat16 as they are. Otherwise they arrive as float32, and the
            outputs are rounded.
        complex: Needed if a backward over arrays saves complex values. "holomorphic" says that it is the
            formula for real numbers, which then gets conjugated; "conjugates", that it conjugates.
            "by_parts" has an operator that is linear in its input, and in any weight, run on real parts.
    """
    if _stray is not None:
        raise TypeError("operator: write @operator() with parentheses, and any arguments by keyword")
    return lambda forward: Operator(
        forward,
        outputs=outputs,
        extras=extras,
        mutates=mutates,
        view=view,
        strided=strided,
        linear=linear,
        higher_order_saves=higher_order_saves,
        takes_half=takes_half,
        complex=complex,
    )


def parameters_of(function: Callable[..., Any]) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """Return the positional names, the keyword-only names, and whether the last positional is `*rest`."""
    declared = inspect.getargs(function.__code__)
    count = function.__code__.co_argcount
    rest = () if declared.varargs is None else (declared.varargs,)
    return (*declared.args[:count], *rest), tuple(declared.args[count:]), bool(rest)
