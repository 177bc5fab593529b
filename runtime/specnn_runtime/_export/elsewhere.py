"""Building for another instruction set, in a child process: kernels take their shape as they are imported."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from numba import cloudpickle

from specnn_runtime._export.building import Order, build
from specnn_runtime._kernels.convolution import switch
from specnn_runtime._native import Kernel, get_num_threads, helper, set_num_threads
from specnn_runtime._native.cpu import PLAN_FOR_VARIABLE
from specnn_runtime._native.jit import _Helper
from specnn_runtime._tensor.dtypes import get_default_dtype, set_default_dtype


class _Pickler(cloudpickle.Pickler):
    """Also takes classes and functions that cannot be imported. Kernels go without their machine code."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Kernel:
            return Kernel, (value._body,)
        if type(value) is _Helper:
            return helper, (value.py_func,)
        return super().reducer_override(value)


def build_elsewhere(order: Order, folder: Path) -> None:
    target = order.target
    # The child runs its kernels as it traces and packs, so it can only lay them out for a wider processor.
    variables = (
        {"NUMBA_CPU_NAME": target.processor, "NUMBA_CPU_FEATURES": target.flags}
        if target.runs_here
        else {PLAN_FOR_VARIABLE: target.processor}
    )
    variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    settings = get_num_threads(), get_default_dtype(), switch.allows_winograd()
    with tempfile.TemporaryDirectory() as scratch:
        letter = Path(scratch, "order.pickle")
        try:
            with letter.open("wb") as file:
                _Pickler(file).dump((order, folder, settings))
        except (pickle.PicklingError, TypeError) as error:
            raise RuntimeError(
                f"export_library: cpu={order.cpu!r} is built in another process, and the model cannot be "
                f"pickled for that: {error}"
            ) from error
        child = subprocess.run([sys.executable, "-P", "-m", __name__, letter], env=os.environ | variables)
        if child.returncode:
            raise RuntimeError(
                f"export_library: the build for {order.cpu} ended with status {child.returncode}"
            )
        if failure := pickle.loads(letter.read_bytes()):
            raise failure


def _serve(letter: Path) -> None:
    """Replace the order with None, or with the exception."""
    order, folder, (threads, dtype, winograd) = pickle.loads(letter.read_bytes())
    set_num_threads(threads)
    set_default_dtype(dtype)
    failure = None
    try:
        with switch.flags(enabled=winograd):
            build(order, folder)
    except Exception as error:
        failure = error
    letter.write_bytes(cloudpickle.dumps(failure))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
