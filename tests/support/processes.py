"""Programs in processes of their own, with a deadline that only a hang can reach."""

import os
import shutil
import subprocess
import sys
import sysconfig

DEADLINE = 900


def start(*command, cwd=None, **variables):
    """A variable that is None is removed from the environment."""
    env = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, command)), cwd=cwd, env=env, encoding="utf-8", **pipes)


def finish(process):
    try:
        out, errors = process.communicate(timeout=DEADLINE)
    finally:
        process.terminate()
    return subprocess.CompletedProcess(process.args, process.returncode, out, errors)


def output_of(process):
    result = finish(process)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def start_python(*arguments, **options):
    return start(sys.executable, *arguments, **options)


def start_ranks(count, *arguments):
    installed = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
    mpiexec = os.environ.get("SPECNN_TEST_MPIEXEC", installed)
    unset = {"SPECNN_NUM_THREADS": None, "OMP_NUM_THREADS": None}
    return start(mpiexec, "-n", count, sys.executable, *arguments, **unset)
