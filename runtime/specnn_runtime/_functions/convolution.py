"""What convolution modules work out before they call their functional."""

from collections.abc import Sequence

from specnn_runtime._operators.arguments import integers


def explicit_padding(
    padding: str | Sequence[int], kernel_size: Sequence[int], dilation: Sequence[int]
) -> list[int]:
    """Return `padding` as `pad` takes it: before and after each axis, from the last axis to the first."""
    if isinstance(padding, str):
        # Sizes that do not go together are the operator's to refuse.
        totals = [
            step * (size - 1) * (padding == "same") for size, step in zip(kernel_size, dilation, strict=False)
        ]
    else:
        totals = [2 * side for side in padding]
    return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]


def output_padding_for(
    output_size: Sequence[int],
    input_shape: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> tuple[int, ...]:
    """Return the output padding with which a transposed convolution gives `output_size`."""
    dims = len(kernel_size)
    name = f"ConvTranspose{dims}d"
    output_size = integers(name, "output_size", output_size)
    if len(input_shape) - dims not in (1, 2):
        raise RuntimeError(f"{name}: expected {dims + 1}D or {dims + 2}D input, got {list(input_shape)}")
    if len(output_size) not in (dims, len(input_shape)):
        raise ValueError(
            f"{name}: expected {dims} or {len(input_shape)} values in output_size, got {len(output_size)}"
        )
    axes = zip(input_shape[-dims:], kernel_size, stride, padding, dilation, strict=True)
    least = [
        (size - 1) * step - 2 * side + spread * (window - 1) + 1 for size, window, step, side, spread in axes
    ]
    extras = [wanted - size for wanted, size in zip(output_size[-dims:], least, strict=True)]
    if not all(0 <= extra < step for extra, step in zip(extras, stride, strict=True)):
        most = [size + step - 1 for size, step in zip(least, stride, strict=True)]
        raise ValueError(f"{name}: expected an output_size from {least} to {most}, got {list(output_size)}")
    return tuple(extras)
