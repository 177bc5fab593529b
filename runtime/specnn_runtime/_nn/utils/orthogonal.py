"""A weight whose columns, or rows if it is wide, stay orthonormal."""

from typing import Any

from specnn_runtime._nn.module import Module
from specnn_runtime._nn.utils.parametrize import register_parametrization
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.creation import eye
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.functions.linalg.orthogonal import geqrf, householder_product, qr
from specnn_runtime._tensor.functions.linalg.polynomials import matrix_exp
from specnn_runtime._tensor.functions.linalg.solving import solve


def _skew(tall: Tensor) -> Tensor:
    """The square skew-symmetric matrix whose first columns have `tall`'s lower triangle."""
    rows, columns = tall.shape[-2:]
    square = cat([tall.tril(), tall.new_zeros((*tall.shape[:-1], rows - columns))], -1)
    return square - square.mH


def _cayley(tall: Tensor) -> Tensor:
    half, identity = _skew(tall) / 2, eye(tall.shape[-2], dtype=tall.dtype)
    return solve(identity - half, identity + half)


def _reflections(tall: Tensor) -> Tensor:
    """A reflection for each column below the diagonal. The diagonal holds signs, which are not learned."""
    vectors, signs = tall.tril(-1), tall.detach().diagonal(0, -2, -1).sign()
    return householder_product(vectors, 2 / (1 + vectors.square().sum(-2))) * signs.unsqueeze(-2)


_MAPS = {"matrix_exp": lambda tall: matrix_exp(_skew(tall)), "cayley": _cayley, "householder": _reflections}


class _Orthogonal(Module):
    """With `base`, the map gives only a rotation of that matrix, so it works near the identity."""

    base: Tensor | None

    def __init__(self, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.orthogonal_map, self.use_trivialization = orthogonal_map, use_trivialization
        self.register_buffer("base", None)

    def forward(self, original: Tensor) -> Tensor:
        if original.shape[-2] < original.shape[-1]:
            return self.forward(original.mT).mT
        result = _MAPS[self.orthogonal_map](original)[..., : original.shape[-1]]
        return result if self.base is None else self.base @ result

    def right_inverse(self, weight: Tensor) -> Tensor:
        """Return an original that gives `weight`, or else the orthogonal factor of `weight`."""
        rows, columns = weight.shape[-2:]
        if rows < columns:
            return self.right_inverse(weight.mT).mT.contiguous()
        if self.use_trivialization:
            basis, triangle = qr(
                cat([weight, weight.new_empty((*weight.shape[:-1], rows - columns)).normal_()], -1)
            )
            self.base = basis * _signs(triangle).unsqueeze(-2)
            # Every map takes this to the identity.
            return -eye(rows, columns, dtype=weight.dtype).expand(weight.shape).contiguous()
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"orthogonal: assigning with {self.orthogonal_map} needs use_trivialization"
            )
        vectors, scales = geqrf(weight)
        # A scale of 0 means no reflection, where `_reflections` makes one that turns the column round.
        signs = _signs(vectors).where(scales != 0, -_signs(vectors))
        return vectors.tril(-1) + eye(rows, columns, dtype=weight.dtype) * signs.unsqueeze(-2)


def _signs(triangle: Tensor) -> Tensor:
    diagonal = triangle.diagonal(0, -2, -1)
    return diagonal.sgn().masked_fill(diagonal == 0, 1)


def orthogonal(
    module: Any, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> Any:
    """Keep a matrix, or each of a batch, orthogonal or unitary. Returns `module`.

    `orthogonal_map` is "matrix_exp", "cayley" or "householder". By default it is the first for a square or
    complex matrix, and the last for any other.
    """
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor) or weight.ndim < 2:
        raise ValueError(f"orthogonal: {type(module).__name__} has no matrix called {name!r}")
    if orthogonal_map is None:
        is_square = weight.shape[-2] == weight.shape[-1]
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    if orthogonal_map not in _MAPS or (orthogonal_map == "householder" and weight.is_complex()):
        raise ValueError(f"orthogonal: {orthogonal_map!r} is not a map for {weight.dtype} matrices")
    return register_parametrization(
        module, name, _Orthogonal(orthogonal_map, use_trivialization), unsafe=True
    )
