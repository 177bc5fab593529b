import io
import json
import os
import signal
import stat
import subprocess
import sys
import time
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import specnn
from specnn import nn

FIXTURES = Path(__file__).parents[1] / "fixtures"


def described(value):
    """Everything that a round trip must keep, in a form that == can compare."""
    if isinstance(value, specnn.Tensor):
        return type(value), value.requires_grad, described(value.detach().numpy())
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return type(value), [(repr(key), described(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [described(item) for item in value]
    return type(value), sorted(value) if isinstance(value, set) else repr(value)


def round_trip(value):
    file = io.BytesIO()
    specnn.save(value, file)
    return specnn.load(io.BytesIO(file.getvalue()))


ARRAYS = arrays.arrays(
    st.sampled_from(["?", "u1", "i2", "i8", "f4", "f8"]),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)
KEYS = st.sampled_from(["", "a", "a.a", "0", 0, "a#1", "__metadata__", ("a", 1), None]) | st.text(max_size=3)
LEAVES = st.none() | st.integers() | st.floats() | st.text() | st.binary() | ARRAYS
VALUES = st.recursive(
    LEAVES | ARRAYS.map(lambda array: specnn.from_numpy(array.T)),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


@given(VALUES)
def test_nested_values_come_back_the_same(value):
    assert described(round_trip(value)) == described(value)


def every_kind():
    return {
        "model": OrderedDict(
            weight=nn.Parameter(specnn.arange(6.0).view(2, 3)),
            mask=specnn.tensor([True, False]),
            steps=specnn.tensor(7),
        ),
        "optimizer": {"state": {0: {"mean": specnn.tensor([0.5]).double()}}, "betas": (0.9, 0.999)},
        "plain": [None, True, 2**70, float("inf"), "naïve {{ text }}", b"\0\xff", {1, 2}, Counter({3: 2})],
        "numpy": [np.arange(3, dtype=np.float16), np.float64(0.25)],
        "types": [specnn.Size([2, 3]), specnn.float64, specnn.device("cpu")],
        "model.weight": specnn.ones(1, requires_grad=True),
    }


def test_the_stored_version_1_file_still_loads():
    assert described(specnn.load(FIXTURES / "checkpoint_v1.safetensors")) == described(every_kind())


def test_saving_is_repeatable_and_keeps_every_kind():
    files = [io.BytesIO(), io.BytesIO()]
    for file in files:
        specnn.save(every_kind(), file)
    assert files[0].getvalue() == files[1].getvalue()
    assert described(round_trip(every_kind())) == described(every_kind())


def test_a_state_dict_loads_in_torch_as_it_is(tmp_path):
    model = nn.ParameterList([specnn.arange(6.0).view(2, 3).t(), specnn.tensor(2.0)])
    model.append(model[0]).save(tmp_path / "model")
    twin = torch.nn.ParameterList([torch.zeros(3, 2), torch.zeros(()), torch.zeros(3, 2)])
    twin.load_state_dict(safetensors.torch.load_file(tmp_path / "model"))
    with safetensors.safe_open(tmp_path / "model", "pt") as file:
        assert file.metadata()["format"] == "pt"  # accelerate refuses the file otherwise
    assert [p.tolist() for p in twin] == [p.tolist() for p in model]


def test_module_load_is_all_or_nothing(tmp_path):
    nn.ParameterList([specnn.ones(2), specnn.ones(3)]).save(tmp_path / "model")
    fits, differs = (nn.ParameterList([specnn.zeros(2), specnn.zeros(n)]) for n in (3, 4))
    fits.load(tmp_path / "model")
    with pytest.raises(RuntimeError, match="1: size mismatch"):
        differs.load(tmp_path / "model")
    assert fits[0].tolist() == [1, 1] and differs[0].tolist() == [0, 0]


def test_a_later_version_is_refused_by_name():
    content = safetensors.numpy.save({}, {"specnn": json.dumps({"version": 99})})
    with pytest.raises(RuntimeError, match="format version 99"):
        specnn.load(io.BytesIO(content))


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(tmp_path):
    path, loop = tmp_path / "file", []
    loop.append(loop)
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match=r"obj\['net'\]\[0\] is a Module; save its state_dict"):
        specnn.save({"net": [nn.Module()]}, path)
    with pytest.raises(ValueError, match="nested more than 64 deep"):
        specnn.save(loop, path)
    with pytest.raises(FileNotFoundError, match="absent/file"):
        specnn.save(1, tmp_path / "absent/file")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_modes_and_links_are_those_of_an_ordinary_write(tmp_path):
    ordinary, path, link = (tmp_path / name for name in ("ordinary", "x" * 250, "link"))
    ordinary.write_bytes(b"")
    specnn.save(1, path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    specnn.save(2, link)
    assert link.is_symlink() and specnn.load(path) == 2 and stat.S_IMODE(path.stat().st_mode) == 0o640


OUT_OF_ROOM = """
import resource, sys, specnn
save, values = specnn.save, specnn.ones(100_000)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
save(values, sys.argv[1])
"""


def test_running_out_of_room_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "file"
    specnn.save("old", path)
    result = subprocess.run([sys.executable, "-c", OUT_OF_ROOM, path], capture_output=True, text=True)
    assert f"File too large: '{path}'" in result.stderr
    assert list(tmp_path.iterdir()) == [path] and specnn.load(path) == "old"


SAVE_FOREVER = """
import itertools, sys, specnn
for number in itertools.count():
    specnn.save([number, specnn.full((4_000_000,), number)], sys.argv[1])
"""


def test_a_save_killed_part_way_leaves_a_whole_file(tmp_path):
    path, deadline = tmp_path / "file", time.monotonic() + 120
    with subprocess.Popen([sys.executable, "-c", SAVE_FOREVER, path]) as saver:
        try:
            while True:  # Stop the saver at a moment when it has a draft beside a finished file.
                assert saver.poll() is None and time.monotonic() < deadline
                time.sleep(0.003)
                saver.send_signal(signal.SIGSTOP)
                os.waitpid(saver.pid, os.WUNTRACED)
                if len(os.listdir(tmp_path)) == 2:
                    break
                saver.send_signal(signal.SIGCONT)
        finally:
            saver.kill()
    number, values = specnn.load(path)
    assert values.shape == (4_000_000,) and (values.numpy() == number).all()
