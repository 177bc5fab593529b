"""A server's ways of using a model. The arguments are a file of torch's results and the functions to call."""

import multiprocessing
import os
import pickle
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np


def build(nn):
    features = nn.Conv2d(4, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(16 * 23 * 23, 10)).eval()


def load():
    global specnn, MODEL, INPUTS, OUTPUTS, GRADIENTS
    import specnn

    state, INPUTS, OUTPUTS, GRADIENTS = pickle.loads(Path(sys.argv[1]).read_bytes())
    specnn.set_num_threads(2)
    MODEL = build(specnn.nn)
    MODEL.load_state_dict(state)


def check(model, number):
    with specnn.no_grad():
        np.testing.assert_allclose(model(INPUTS[number]).numpy(), OUTPUTS[number], atol=1e-4)
    return number


def workers():
    return [thread.name for thread in threading.enumerate() if thread.name.startswith("specnn")]


def in_a_child(function):
    if (child := os.fork()) == 0:
        try:
            function()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def use_everything():
    check(MODEL, 0)
    check(specnn.freeze(MODEL, INPUTS[0]), 1)
    assert 0.45 < specnn.rand(5000).mean() < 0.55
    specnn.empty_cache()
    assert workers() == ["specnn-1"]


def eight_threads():
    frozen, together = specnn.freeze(MODEL, INPUTS[0][:1]), threading.Barrier(8)

    def serve(number):
        together.wait()
        for _ in range(5):
            check(MODEL, number)
            check(frozen, number)
            (gradient,) = specnn.autograd.grad(MODEL(INPUTS[number]).sum(), MODEL[-1].weight)
            np.testing.assert_allclose(gradient.numpy(), GRADIENTS[number], atol=1e-4)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(serve, range(8)))


def fork_before_and_after_use():
    import specnn  # noqa: F401

    in_a_child(lambda: (load(), use_everything()))
    load()
    use_everything()
    in_a_child(lambda: (use_everything(), in_a_child(use_everything)))
    use_everything()


def fork_during_use():
    stop = threading.Event()

    def repeat(function):
        while not stop.is_set():
            function()

    with ThreadPoolExecutor() as pool:
        loops = [pool.submit(repeat, f) for f in (use_everything, lambda: specnn.randn(2_000_000))]
        try:
            for _ in range(8):
                in_a_child(use_everything)
        finally:
            stop.set()
    for loop in loops:
        loop.result()


def pools():
    frozen = specnn.freeze(MODEL, INPUTS[0])
    assert multiprocessing.get_start_method(allow_none=True) is None
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2, load) as pool:
            assert pool.starmap(check, [(MODEL, 0), (frozen, 1), (MODEL, 2)]) == [0, 1, 2]


def forbid_openmp():
    sys.modules["numba.np.ufunc.omppool"] = None


def openmp_is_absent():
    assert sys.platform != "linux" or "libgomp" not in Path("/proc/self/maps").read_text()


def start_torch():
    """Its OpenMP threads start too."""
    global torch
    import torch

    torch.set_num_threads(3)
    assert torch.ones(1_000_000).sum() == 1_000_000


def torch_is_undisturbed():
    check(MODEL, 0)
    assert (torch.get_num_threads(), specnn.get_num_threads()) == (3, 2)
    assert torch.ones(1_000_000).sum() == 1_000_000


def exit_while_busy():
    """The workers are polling, and a daemon thread is inside a kernel."""
    specnn.set_num_threads(4)
    check(MODEL, 0)
    threading.Thread(target=lambda: [MODEL(INPUTS[0]) for _ in range(10**9)], daemon=True).start()
    check(MODEL, 1)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        globals()[name]()
    print("served")
