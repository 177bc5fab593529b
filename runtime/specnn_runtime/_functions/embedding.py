"""Steps that come before a look-up in an embedding table."""

from specnn_runtime._operators import embedding as operators
from specnn_runtime._operators.arguments import integer, number
from specnn_runtime._tensor import Tensor, as_operand, dispatch


def padding_row(
    name: str, padding_idx: int | None, rows: int, error: type[Exception] = AssertionError
) -> int | None:
    """Return `padding_idx` counted from the front."""
    if padding_idx is None:
        return None
    row = integer(name, "padding_idx", padding_idx)
    if row and not -rows <= row < rows:
        raise error(f"{name}: padding_idx must lie in [{-rows}, {rows}), got {row}")
    return row + rows if row < 0 else row


def prepare_table(
    name: str,
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
) -> int | None:
    """Limit the norms of the rows that will be read, in place, and return the padding row."""
    weight = as_operand(weight, f"{name}: weight")
    error = AssertionError if name == "embedding" else RuntimeError
    row = padding_row(name, padding_idx, sum(weight._array.shape[:1]), error)
    if max_norm is not None:
        limit, power = number(name, "max_norm", max_norm), number(name, "norm_type", norm_type)
        dispatch(operators.limit_rows, input, weight.detach(), max_norm=limit, norm_type=power)
    return row


def table_shape(name: str, embeddings: Tensor) -> tuple[int, ...]:
    if embeddings.ndim != 2:
        raise AssertionError(f"{name}: embeddings must have 2 axes, got shape {list(embeddings.shape)}")
    return embeddings.shape
