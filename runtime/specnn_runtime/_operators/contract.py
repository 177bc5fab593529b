"""The operator contract, on which autograd, users' kernels and tracing all rest."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Keyword-only parameters that the caller of an operator does not pass: dispatch fills them in.
_SUPPLIED_TO_FORWARD = frozenset({"out", "recording", "seed"})
_SUPPLIED_TO_BACKWARD = frozenset({"needs", "shapes", "seed"})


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
    """

    def __init__(
        self,
        forward: Callable[..., Any],
        *,
        outputs: tuple[str, ...],
        extras: tuple[str, ...],
        mutates: tuple[str, ...],
        view: bool,
        strided: bool,
    ) -> None:
        self.name = forward.__name__
        self.forward = forward
        self.inputs, keywords, self.variadic = _parameters(forward)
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
        self._require_known("mutates", mutates, self.inputs)

    def define_backward(self, backward: _Function) -> _Function:
        """Decorate the backward function. Without one, the outputs carry no gradient."""
        positional, keywords, _ = _parameters(backward)
        saves = positional[len(self.outputs) :]
        self._require_known("backward saves", saves, self.inputs + self.outputs + self.extras)
        self._require_known(
            "backward asks for", keywords, self.settings + tuple(sorted(_SUPPLIED_TO_BACKWARD))
        )
        self.backward, self.saves, self.backward_keywords = backward, saves, keywords
        return backward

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
) -> Callable[[Callable[..., Any]], Operator]:
    """Turn a forward function into an `Operator`.

    Args:
        outputs: Names of the results that the caller gets. They are new contiguous arrays.
        extras: Names of further results, which only backward sees.
        mutates: Inputs that forward updates in place, such as running statistics.
        view: The one output shares memory with the first input.
        strided: Take inputs and gradients as they are laid out, instead of as contiguous arrays.
    """
    if _stray is not None:
        raise TypeError("operator: write @operator() with parentheses, and any arguments by keyword")
    return lambda forward: Operator(
        forward, outputs=outputs, extras=extras, mutates=mutates, view=view, strided=strided
    )


def _parameters(function: Callable[..., Any]) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """Return the positional names, the keyword-only names, and whether the last positional is `*rest`."""
    declared = inspect.getargs(function.__code__)
    count = function.__code__.co_argcount
    rest = () if declared.varargs is None else (declared.varargs,)
    return (*declared.args[:count], *rest), tuple(declared.args[count:]), bool(rest)
