import shutil
import signal

import pytest

from support.processes import finish, output_of, start_python
from support.projects import SAMPLE_PROJECT, command, snapshot

# Big enough to be shared among threads. It prints whether the result is right, and whether it compiled.
MODEL = """
import numpy as np
from numba.core import event
from specnn import nn

input = np.arange(-2**17, 2**17, dtype=np.float32)
with event.install_recorder("numba:run_pass") as passes:
    is_right = np.array_equal(nn.ReLU()(input).numpy(), input.clip(0))
print("right" if is_right else "wrong", "compiled" if passes.buffer else "loaded")
"""
# Permissions would not stop root.
READ_ONLY = """
import errno, os, sys

def refuse_writes(event, arguments):
    if event in ("os.mkdir", "os.rename") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse_writes)
"""
HOMELESS = """
import os, pwd
del os.environ["HOME"]
pwd.getpwuid = {}.__getitem__
"""
AS_A_PROGRAM = """
import multiprocessing, sys
assert __name__ == "__main__" and sys.argv[1:] == ["--port", "1"]
multiprocessing.set_start_method("spawn")
sys.exit()
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
COMMAND = "import sys; from specnn_generator.cli import main; sys.exit(main())"


def start_model(cache, setup="", threads=2, **options):
    variables = {"SPECNN_CACHE_DIR": cache, "SPECNN_NUM_THREADS": threads, "XDG_CACHE_HOME": None}
    return start_python("-B", "-c", setup + MODEL, **variables, **options)


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    """A cache that `specnn warmup` filled on one core."""
    root = tmp_path_factory.mktemp("warmed")
    (root / "model.py").write_text(MODEL + AS_A_PROGRAM)
    variables = {"SPECNN_CACHE_DIR": root / "cache", "SPECNN_NUM_THREADS": 1}
    result = finish(start_python("-c", COMMAND, "warmup", root / "model.py", "--port", 1, **variables))
    assert result.returncode == 0 and "1 kernels" in result.stderr, result.stderr
    assert f"Compiled 2 kernels into {root / 'cache'}" in result.stdout
    return root / "cache"


def test_a_read_only_container_starts_from_a_warmed_cache(warmed, tmp_path):
    moved = shutil.copytree(warmed, tmp_path / "elsewhere")
    assert output_of(start_model(moved, READ_ONLY + HOMELESS, HOME="/")) == "right loaded\n"


@pytest.mark.parametrize("setup", [READ_ONLY, HOMELESS], ids=["read-only", "homeless"])
def test_without_a_writable_home(tmp_path, setup):
    assert output_of(start_model(None, setup, threads=1, cwd=tmp_path, HOME=tmp_path)) == "right compiled\n"
    assert not list(tmp_path.iterdir())


def test_a_full_disk_stops_warmup_but_not_the_model(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    arguments = "-B", "-c", FULL_DISK + COMMAND, "warmup", "model.py"
    result = finish(start_python(*arguments, cwd=tmp_path, SPECNN_CACHE_DIR="cache"))
    assert (result.returncode, result.stdout) == (2, "right compiled\n")
    assert "cannot keep kernels: [Errno 27] File too large" in result.stderr
    assert not list((tmp_path / "cache").iterdir())


def test_four_processes_repair_truncated_files_at_once(warmed, tmp_path):
    cache = shutil.copytree(warmed, tmp_path / "cache")
    for path, kept in zip(sorted(cache.iterdir()), (1000, 0), strict=True):
        path.write_bytes(path.read_bytes()[:kept])
    outputs = [output_of(process) for process in [start_model(cache) for _ in range(4)]]
    assert "right compiled\n" in outputs and set(outputs) <= {"right compiled\n", "right loaded\n"}
    assert output_of(start_model(cache)) == "right loaded\n"
    assert snapshot(cache).keys() == snapshot(warmed).keys()


KILLS = {
    "while writing": FULL_DISK + "signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), 9))\n",
    "while renaming": """
renames = itertools.count()
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == 2 and os.kill(os.getpid(), 9))
""",
}


@pytest.mark.parametrize("moment", KILLS)
def test_generate_killed_part_way_leaves_whole_files(tmp_path, moment):
    root = shutil.copytree(SAMPLE_PROJECT, tmp_path / "project")
    assert command(root, "generate").code == 0
    new = snapshot(root)
    for path in (root / "generated").rglob("*.py"):
        path.write_bytes(path.read_bytes() + b"# from an older version\n")
    old = snapshot(root)

    script = f"import itertools, os, signal, sys\n{KILLS[moment]}{COMMAND}"
    assert finish(start_python("-B", "-c", script, "generate", cwd=root)).returncode == -signal.SIGKILL
    left = snapshot(root)
    assert all(left[path] in (old[path], new[path]) for path in new) and len(left) > len(new)
    assert sum(left[path] != old[path] for path in new) == (2 if moment == "while renaming" else 0)
    assert command(root, "generate").code == 0 and snapshot(root) == new
