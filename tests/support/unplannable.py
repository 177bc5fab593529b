"""Forward passes that no plan can follow, for both forms of `freeze`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import specnn


def takes_a_gradient(m, x):
    with specnn.enable_grad():
        x = x.detach().requires_grad_()
        return specnn.autograd.grad(x.sin().sum(), x)[0]


def works_in_a_thread(m, x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(lambda: x.exp()).result() + x


def reads_a_numpy_alias(m, x):
    scratch = np.zeros(3, np.float32)
    specnn.from_numpy(scratch).copy_(x)
    return x * float(scratch.sum())


def seeds(m, x):
    specnn.manual_seed(5)
    return x + specnn.randn(3)
