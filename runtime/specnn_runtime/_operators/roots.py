"""The last step of power-average pooling: `(scale * input) ** exponent`, whose gradient at 0 is 0."""

from specnn_runtime._native import helper
from specnn_runtime._native.vector import Vector, where
from specnn_runtime._operators.elementwise import elementwise


@helper
def _value(input: Vector, scale: Vector, exponent: Vector) -> Vector:
    return (scale * input) ** exponent


@helper
def _slope(input: Vector, output: Vector, exponent: Vector) -> Vector:
    return where(input == 0, 0, exponent * output / input)


root = elementwise("root", _value, {"input": _slope}, settings=("scale", "exponent"))
