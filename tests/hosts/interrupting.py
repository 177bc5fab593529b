"""A session in which Ctrl-C is pressed again and again. The argument names the function to call."""

import dis
import itertools
import signal
import sys
import threading
import time

import numpy as np

import specnn
from specnn import nn
from specnn_runtime._native import launcher, pool
from specnn_runtime._tensor.modes import state

# A process that was started in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
discarded = []
sys.unraisablehook = discarded.append


def interrupt(work, is_the_moment):
    """Press Ctrl-C at one of the places where Python looks for signals. Return whether it came to that."""
    pressed = False

    def watch(frame, event, _):
        nonlocal pressed
        if event in ("call", "c_return") and not pressed and is_the_moment(frame, event):
            pressed = True
            signal.raise_signal(signal.SIGINT)

    try:
        sys.setprofile(watch)
        work()
        sys.setprofile(None)
        for _ in range(5000 * pressed):  # A finaliser passes it on from another thread.
            time.sleep(0.001)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert not pressed and not discarded, f"Ctrl-C was swallowed: {discarded}"
    return False


def while_compiling():
    values = np.float32([-1, 2] * 40_000)

    def in_the_middle_of_numbas_imports(frame, event):
        return frame.f_code.co_name == "<module>" and "numba" in frame.f_code.co_filename and next(seen) == 5

    seen = itertools.count()
    assert interrupt(lambda: nn.ReLU()(values), in_the_middle_of_numbas_imports)
    assert interrupt(
        lambda: nn.Hardtanh()(values), lambda frame, _: "object_compiled_hook" in frame.f_code.co_name
    )
    thread = threading.Thread(target=lambda: print(nn.ReLU6()(values * 4)[:2].tolist()))
    thread.start()
    thread.join()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def at_every_point_of_training():
    specnn.set_num_threads(2)
    model, inputs = nn.Sequential(nn.Linear(8, 256), nn.ReLU()), specnn.ones(256, 8)
    optimizer = specnn.optim.SGD(model.parameters(), lr=0.0)

    def step():
        optimizer.zero_grad()
        model(inputs).sum().backward()
        optimizer.step()

    step()
    expected = model[0].weight.grad.tolist()

    def is_the_moment(frame, event):
        # Python does not look for signals as it closes a generator.
        is_at_yield = dis.opname[frame.f_code.co_code[frame.f_lasti]] == "YIELD_VALUE"
        is_closing = event == "call" and (is_at_yield or frame.f_code.co_name == "_loan")
        return not is_closing and next(seen) == point

    for point in itertools.count():
        seen = itertools.count()
        if not interrupt(step, is_the_moment):
            break
        shelf = pool._pool.shelf
        assert specnn.is_grad_enabled() and not state.outer, point
        assert not launcher._team.busy.locked() and not shelf._lock.locked(), point
        assert shelf._bytes == sum(len(block) for blocks in shelf._blocks.values() for block in blocks), point
        step()
        assert model[0].weight.grad.tolist() == expected, point
    print(point)


globals()[sys.argv[1]]()
