"""Ways to choose the entries of a tensor to prune. Each is also the hook that applies its mask."""

import abc
import numbers
from collections.abc import Iterator
from typing import Any

from specnn_runtime._nn.module import Module
from specnn_runtime._tensor import Tensor, no_grad


class BasePruningMethod(abc.ABC):
    """A subclass defines `compute_mask`, and `PRUNING_TYPE`: "unstructured", "structured" or "global"."""

    PRUNING_TYPE: str
    _tensor_name: str

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """Return `default_mask` with further zeros, chosen by the scores `t`."""

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def apply_mask(self, module: Module) -> Tensor:
        """Return the pruned tensor."""
        original, mask = (getattr(module, self._tensor_name + suffix) for suffix in ("_orig", "_mask"))
        return mask.to(original.dtype) * original

    @classmethod
    def apply(
        cls, module: Module, name: str, *args: Any, importance_scores: Tensor | None = None, **kwargs: Any
    ) -> "BasePruningMethod":
        """Prune `module.<name>`, or prune it further. The constructor gets the other arguments."""
        method, tensor = cls(*args, **kwargs), getattr(module, name)
        method._tensor_name = name
        key, earlier = pruning_of(module, name)
        if earlier is not None:
            method = PruningContainer(
                *(earlier if isinstance(earlier, PruningContainer) else [earlier]), method
            )
        elif name not in module._parameters:
            raise TypeError(f"prune: {name!r} is not a parameter of {type(module).__name__}")
        so_far = None if earlier is None else getattr(module, name + "_mask")
        mask = method._mask_for(tensor, so_far, importance_scores)
        if earlier is None:
            module.register_parameter(name + "_orig", tensor)
            delattr(module, name)
            module.register_forward_pre_hook(method)
        else:
            module._forward_pre_hooks[key] = method
        module.register_buffer(name + "_mask", mask)
        method(module, ())
        return method

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """Return a pruned copy of `t`."""
        return t * self._mask_for(t, default_mask, importance_scores)

    def remove(self, module: Module) -> None:
        """Make the pruned values the parameter's own. The caller takes the hook off."""
        name = self._tensor_name
        parameter = getattr(module, name + "_orig")
        parameter.data = self.apply_mask(module).detach()
        for suffix in ("_orig", "_mask"):
            delattr(module, name + suffix)
        setattr(module, name, parameter)

    @no_grad()
    def _mask_for(self, tensor: Tensor, so_far: Tensor | None, scores: Tensor | None) -> Tensor:
        if scores is not None and scores.shape != tensor.shape:
            raise AssertionError(
                f"prune: importance_scores must have shape {list(tensor.shape)}, got {list(scores.shape)}"
            )
        mask = tensor.new_ones(tensor.shape) if so_far is None else so_far.clone()
        return self.compute_mask(tensor if scores is None else scores, default_mask=mask)


def pruning_of(module: Module, name: str) -> tuple[Any, BasePruningMethod | None]:
    """The hook that prunes `module.<name>`, after its key in the table."""
    for key, hook in module._own_hooks("_forward_pre_hooks"):
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key, hook
    return None, None


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor. The last chooses among what the others left."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"PruningContainer: expected a pruning method, got {type(method).__name__}")
        if vars(self).setdefault("_tensor_name", method._tensor_name) != method._tensor_name:
            raise ValueError(
                f"PruningContainer: it prunes {self._tensor_name!r}, not {method._tensor_name!r}"
            )
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, index: int) -> BasePruningMethod:
        return self._pruning_methods[index]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        method: Any = self[-1]
        mask = default_mask.to(t.dtype, copy=True)
        left: Any = ...
        if method.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif method.PRUNING_TYPE == "structured":
            left = (*[slice(None)] * (method.dim % t.ndim), _channels(mask, method.dim).sum(1) != 0)
        elif method.PRUNING_TYPE != "global":
            raise ValueError(f"prune: unknown PRUNING_TYPE {method.PRUNING_TYPE!r}")
        mask[left] = method.compute_mask(t[left], default_mask=mask[left]).to(mask.dtype)
        return mask


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != t.shape:
            raise AssertionError(f"prune: mask must have shape {list(t.shape)}, got {list(self.mask.shape)}")
        return default_mask * self.mask.to(default_mask.dtype)


class _ByAmount(BasePruningMethod):
    """`amount` is a count if it is an int, and otherwise a share."""

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        if not isinstance(amount, numbers.Real):
            raise TypeError(f"prune: amount must be an int or a float, got {amount!r}")
        if amount < 0 or not (isinstance(amount, numbers.Integral) or float(amount) <= 1):
            raise ValueError(f"prune: amount must be a count, or a share in [0, 1], got {amount}")
        self.amount: Any = amount

    def _without_least(self, scores: Tensor) -> Tensor:
        """A flat mask that is zero at the lowest scores."""
        size = scores.numel()
        count = int(self.amount) if isinstance(self.amount, numbers.Integral) else round(self.amount * size)
        if count > size:
            raise ValueError(f"prune: cannot prune {count} of {size}")
        mask = scores.new_ones(size)
        mask[scores.reshape(-1).topk(count, largest=False).indices] = 0
        return mask


class L1Unstructured(_ByAmount):
    """Prunes the entries of least magnitude."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * self._without_least(t.abs()).view(t.shape)


class RandomUnstructured(_ByAmount):
    """Prunes entries at random."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * self._without_least(-t.new_empty(t.shape).uniform_()).view(t.shape)


class RandomStructured(_ByAmount):
    """Prunes whole slices along `dim`, at random."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        kept = self._without_least(t.new_empty(len(_channels(t, self.dim))).float().uniform_())
        return _masked_along(default_mask, kept, self.dim)


class LnStructured(_ByAmount):
    """Prunes the slices along `dim` whose `n`-norm is least."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        super().__init__(amount)
        self.n, self.dim = n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        norms = (
            t.movedim(self.dim, 0).norm(self.n, (1, 2))
            if self.n == "nuc"
            else _channels(t, self.dim).norm(self.n, 1)
        )
        return _masked_along(default_mask, self._without_least(norms), self.dim)


def _channels(tensor: Tensor, dim: int) -> Tensor:
    if tensor.ndim < 2:
        raise ValueError(f"prune: structured pruning needs at least 2 axes, got shape {list(tensor.shape)}")
    return tensor.movedim(dim, 0).flatten(1)


def _masked_along(mask: Tensor, kept: Tensor, dim: int) -> Tensor:
    return mask * kept.to(mask.dtype).view(-1, *[1] * (mask.ndim - 1 - dim % mask.ndim))
