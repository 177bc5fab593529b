"""Moving pixels between channels and space."""

from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import deinterleave, interleave, lanes, load, store


@kernel
def move_pixels(start: int, stop: int, deep: Array, wide: Array, to_space: bool) -> None:
    """Copy between `deep` (planes, r, r, height, width) and `wide` (planes, height, r, width, r).

    Items are the lines of all planes. A factor of 2 takes one shuffle per vector.
    """
    _, factor, _, height, width = deep.shape
    step, area = lanes(deep), height * width
    plane, y = divmod(start, height)
    for line in range(start, stop):
        for i in range(factor):
            if factor != 2:
                for j in range(factor):
                    for column in range(width):
                        if to_space:
                            wide[plane, y, i, column, j] = deep[plane, i, j, y, column]
                        else:
                            deep[plane, i, j, y, column] = wide[plane, y, i, column, j]
                continue
            for column in range(0, width, step):
                at, left = (plane * 2 + i) * 2 * area + y * width + column, width - column
                to = ((line * 2 + i) * width + column) * 2
                if to_space:
                    low, high = interleave(load(deep, at, left), load(deep, at + area, left))
                    store(wide, to, low, 2 * left)
                    store(wide, to + step, high, 2 * left - step)
                else:
                    even, odd = deinterleave(load(wide, to, 2 * left), load(wide, to + step, 2 * left - step))
                    store(deep, at, even, left)
                    store(deep, at + area, odd, left)
        plane, y = (plane, y + 1) if y + 1 < height else (plane + 1, 0)
