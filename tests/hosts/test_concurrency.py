import os
import pickle
import runpy
from pathlib import Path

import pytest
import torch

from support.processes import output_of, start_python

SERVING = Path(__file__).with_name("serving.py")


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    torch.manual_seed(0)
    model, inputs = runpy.run_path(SERVING)["build"](torch.nn), torch.randn(8, 4, 4, 48, 48)
    outputs = [model(input) for input in inputs]
    gradients = [torch.autograd.grad(output.sum(), model[-1].weight)[0].numpy() for output in outputs]
    state = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    path = tmp_path_factory.mktemp("serving") / "answers"
    path.write_bytes(pickle.dumps((state, inputs.numpy(), [y.detach().numpy() for y in outputs], gradients)))
    return path


@pytest.mark.parametrize(
    "steps",
    [
        "forbid_openmp load eight_threads openmp_is_absent exit_while_busy",
        "start_torch load eight_threads fork_during_use torch_is_undisturbed",
        "fork_before_and_after_use fork_during_use start_torch torch_is_undisturbed",
        "load pools exit_while_busy",
    ],
)
def test_a_server_gets_torchs_results(answers, steps):
    assert output_of(start_python(SERVING, answers, *steps.split())) == "served\n"


FORK_WHILE_COMPILING = """
import os, sys, threading
import numpy as np
from specnn import nn

layer, input = nn.MaxPool1d(2), np.float32([[-1, 2]])  # Even so small a call needs a kernel.
reached, forking = threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)

def callers(frame):
    return [frame.f_code.co_name, *callers(frame.f_back)] if frame else []

def pause(frame, event, argument):
    if frame.f_code.co_name == sys.argv[1] and not reached.is_set():
        if sys.argv[1] == "<module>" and "import_late" not in callers(frame):
            return
        reached.set()
        forking.wait()

threading.settrace(pause)
threading.Thread(target=lambda: os.write(1, b"%d " % layer(input).numpy().sum())).start()
assert reached.wait(120), "nothing was compiled"
if child := os.fork():
    sys.exit(os.waitpid(child, 0)[1] != 0)
os.write(1, b"%d " % layer(input).numpy().sum())
"""


@pytest.mark.parametrize("stage", ["fingerprint", "define_pipelines", "<module>"])
def test_a_fork_while_another_thread_compiles_or_imports(tmp_path, stage):
    cache = {"SPECNN_CACHE_DIR": tmp_path} if stage == "define_pipelines" else {}
    assert output_of(start_python("-c", FORK_WHILE_COMPILING, stage, **cache)) == "2 2 "


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
@pytest.mark.parametrize(("ours", "openmp", "expected"), [(None, None, 1), (None, 3, 3), (2, 3, 2)])
def test_the_default_thread_count_follows_the_affinity_and_the_environment(ours, openmp, expected):
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import specnn
print(specnn.get_num_threads(), int((specnn.ones(2**20) + 1).numpy().sum()))
"""
    process = start_python("-c", script, SPECNN_NUM_THREADS=ours, OMP_NUM_THREADS=openmp)
    assert output_of(process) == f"{expected} {2**21}\n"
