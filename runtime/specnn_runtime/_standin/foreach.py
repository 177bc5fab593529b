"""`torch._foreach_*`, with which optimisers call one method on each tensor of a list."""

from collections.abc import Callable, Sequence
from typing import Any

from specnn_runtime._tensor.tensor import Tensor

# Their last argument is the method's keyword `value`. Given as a tensor, it holds one for each.
_SCALED = ("addcmul", "addcdiv")


def _for_each(method: str) -> Callable[..., Any]:
    in_place, stem = method.endswith("_"), method.removesuffix("_")

    def call(first: Any, *others: Any, **keywords: Any) -> Any:
        if stem in _SCALED and len(others) == 3:
            *others, keywords["value"] = others  # type: ignore[assignment]
        if stem in ("maximum", "minimum"):  # Unlike the methods, these take numbers too.
            return getattr(first, method.replace(stem, "clamp_min" if stem == "maximum" else "clamp_max"))(
                *others
            )
        if stem == "norm":
            return first.flatten().norm(*others or [keywords.pop("ord", 2)], **keywords)
        return (
            getattr(first, method)(*others, **keywords) if isinstance(first, Tensor) else first ** others[0]
        )

    def function(*arguments: Any, **keywords: Any) -> Any:
        if stem in _SCALED and len(arguments) == 4 and isinstance(arguments[3], Tensor):
            arguments = (*arguments[:3], arguments[3].tolist())
        lengths = {len(argument) for argument in arguments if isinstance(argument, Sequence)}
        if len(lengths) != 1:
            raise RuntimeError(f"_foreach_{method}: expected lists of one length, got {sorted(lengths)}")
        [count] = lengths
        columns = [given if isinstance(given, Sequence) else [given] * count for given in arguments]
        results = tuple(call(*row, **keywords) for row in zip(*columns, strict=True))
        return arguments[0] if in_place else results

    return function


def __getattr__(name: str) -> Callable[..., Any]:
    """Return the function for a method. The manifest says which of them torch has."""
    if not name.startswith("_foreach_"):
        raise AttributeError(name)
    return _for_each(name.removeprefix("_foreach_"))
