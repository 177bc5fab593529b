"""One library, used in every way."""

import shutil
import subprocess
import sys
import sysconfig
import threading
import venv
from pathlib import Path

import numpy as np
import pytest

import specnn
from specnn import nn
from support.frozen import ready
from support.libraries import assert_as_frozen, exported, imported, run_in_c
from support.processes import output_of, start
from support.side_by_side import normal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libraries are for Linux")

IMAGE, IDS = normal(1, 3, 24, 24), np.array([3])
BATCH = normal(2, 3, 9, 14), np.array([0, 6])


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.body = nn.Conv2d(3, 32, 3, padding=1), nn.Conv2d(32, 32, 3, padding=1)
        self.table, self.head = nn.Embedding(7, 32), nn.Linear(32, 5)

    def forward(self, image, ids):
        features = self.body(self.stem(image).relu()).relu()
        return self.head(features.mean((2, 3)) + self.table(ids)).softmax(1), features


@pytest.fixture(scope="module")
def model():
    return ready(Network())


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    """It has been moved since it was written."""
    root = tmp_path_factory.mktemp("export")
    specnn.export_library(model, root / "out/network", [(IMAGE[..., ::-1], IDS - 1), BATCH])
    return (root / "out").rename(root / "moved") / "network"


@pytest.fixture(scope="module")
def library(folder):
    return imported(folder)


def test_it_gives_what_freeze_gives(model, folder, library):
    files = {"__init__.py", "example.c", "libnetwork.so", "network.h", "network.weights"}
    assert {path.name for path in folder.iterdir()} - {"__pycache__"} == files
    for arrays in ((IMAGE, IDS), BATCH, (-IMAGE, IDS + 1)):
        assert_as_frozen(library, model, *arrays)


def test_arrays_may_lie_in_any_way_and_go_by_name(library):
    wanted = library.run(IMAGE, IDS)
    got = library.Model(threads=3).run(ids=IDS.astype(np.int32), image=np.asfortranarray(IMAGE.astype(">f4")))
    np.testing.assert_array_equal(got.output_1, wanted[1])
    np.testing.assert_array_equal(got["output.0"], wanted[0])


@pytest.mark.parametrize(
    ("arrays", "error", "words"),
    [
        ((IMAGE[..., 1:], IDS), ValueError, r"expected inputs \(float32\[1, 3, 24, 24\], int64\[1\]\) or"),
        ((IMAGE, BATCH[1]), ValueError, r"got \(float32\[1, 3, 24, 24\], int64\[2\]\)"),
        ((IMAGE, IDS / 2), TypeError, "float64"),
        ((IMAGE, IDS + 4), IndexError, "embedding: an index is out of bounds"),
        ((IMAGE, IDS - 4), IndexError, "embedding"),
        ((np.where(IMAGE > 2, np.nan, IMAGE), IDS), FloatingPointError, "convolution.*NaN"),
    ],
)
def test_bad_input_is_an_error_and_the_next_call_works(model, library, arrays, error, words):
    with pytest.raises(error, match=words):
        library.run(*arrays)
    assert_as_frozen(library, model, IMAGE, IDS)


def test_exact_convolutions_let_a_nan_through(model, tmp_path):
    spoilt = np.where(IMAGE > 2, np.nan, IMAGE)
    with specnn.backends.mkldnn.flags(enabled=False):
        library = exported(model, tmp_path / "exact", (IMAGE, IDS))
        assert_as_frozen(library, model, spoilt, IDS)
    assert 0 < np.isnan(library.run(spoilt, IDS)[1]).mean() < 1


def test_only_its_own_weights_are_opened(model, folder, library, tmp_path):
    content = (folder / "network.weights").read_bytes()
    for length in (0, 20, len(content) - 1):
        (tmp_path / "cut").write_bytes(content[:length])
        with pytest.raises(OSError, match=r"not the weights file|to have \d+ bytes"):
            library.Model(weights=tmp_path / "cut")
    retrained = ready(Network())
    retrained.head.weight.data[0, 0] += 1
    specnn.export_library(retrained, tmp_path / "network", [(IMAGE, IDS), BATCH])
    assert (tmp_path / "network/network.weights").stat().st_size == len(content)
    with pytest.raises(OSError, match="not the weights file"):
        library.Model(weights=tmp_path / "network/network.weights")


def test_a_call_releases_the_gil(library):
    """The main thread gives the GIL up nowhere else, so the other runs only during a call."""
    model, go, calls = library.Model(threads=1), threading.Event(), []
    seen = []
    other = threading.Thread(target=lambda: (go.wait(), seen.append(len(calls))))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        go.set()
        while not seen and len(calls) < 10_000:
            calls.append(model.run(IMAGE, IDS)[0])
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert seen[0] < 10_000


def test_it_needs_only_numpy(folder, library, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / path.name).symlink_to(path)
    shutil.copytree(folder, tmp_path / "network")
    np.save(tmp_path / "image.npy", IMAGE)
    program = (
        "import importlib.util, numpy, network\n"
        "assert not any(map(importlib.util.find_spec, ['specnn', 'specnn_runtime', 'numba', 'llvmlite']))\n"
        "print(network.run(numpy.load('image.npy'), numpy.array([3]))[0].tolist())"
    )
    printed = output_of(start(tmp_path / "env/bin/python", "-c", program, cwd=tmp_path, PYTHONPATH=None))
    assert printed.strip() == str(library.run(IMAGE, IDS)[0].tolist())
    needed = subprocess.check_output(["ldd", folder / "libnetwork.so"], text=True)
    names = {Path(line.split()[0]).name.partition(".")[0] for line in needed.splitlines()}
    assert {name for name in names if name.startswith("lib")} <= {"libc", "libm", "libdl", "libpthread"}


def test_the_binding_is_typed(folder, tmp_path):
    program = "import network, numpy\nx = numpy.ones(1)\nreveal_type(network.run(x, ids=x).output_1)"
    arguments = "-m", "mypy", "--strict", "--cache-dir", tmp_path, "-c", program
    assert "ndarray" in output_of(start(sys.executable, *arguments, cwd=folder.parent))


def test_the_example_is_clean_under_address_sanitizer(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "cc -fsanitize=address,undefined -fno-sanitize-recover=all")
    specnn.export_library(model, tmp_path / "network", [(IMAGE, IDS), BATCH])
    flags = "-std=c99", "-fsanitize=address,undefined"
    result = run_in_c(tmp_path / "network", tmp_path / "network/example.c", tmp_path / "example", *flags)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("starting with") == 4


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_the_example_is_also_cpp(folder, tmp_path):
    assert run_in_c(folder, folder / "example.c", tmp_path / "example", "-xc++").returncode == 0


def test_threads_forks_and_errors_in_c(folder, tmp_path):
    result = run_in_c(folder, Path(__file__).with_name("client.c"), tmp_path / "client", "-pthread")
    assert (result.returncode, result.stderr) == (0, "")
