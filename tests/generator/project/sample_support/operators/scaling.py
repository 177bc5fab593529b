import numpy as np

from specnn_runtime.kit import operator


@operator()
def scale(input, weight, *, gain):
    return input * weight * np.asarray(gain, input.dtype)


@scale.define_backward
def _(grad, input, weight, *, gain):
    return grad * weight * gain, grad * input * gain


@operator(outputs=("values", "indices"))
def largest(input):
    return np.asarray(input.max(-1)), np.asarray(input.argmax(-1))
