import io
import os
import pickle
import subprocess
import sys
import tracemalloc
import zipfile
from collections import Counter, OrderedDict
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
from support.checkpoints import WRITERS, loaded, written

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int8, torch.int64, torch.bool]


def assert_same_tensors(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        widened = tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor
        np.testing.assert_array_equal(ours[name].detach().numpy(), widened.detach().numpy(), strict=True)


def network():
    torch.manual_seed(0)
    inner = torch.nn.Sequential(torch.nn.BatchNorm1d(3, affine=False), torch.nn.ReLU())
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), inner, torch.nn.Linear(3, 1, bias=False))
    model[0].not_state = torch.ones(1)
    model(torch.randn(4, 2))
    return model


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_torch_files(write):
    base = torch.linspace(-9, 9, 24).view(4, 6)
    tensors = {str(dtype): base.to(dtype) for dtype in DTYPES} | network().state_dict()
    tensors |= {
        "base": base,
        "view": base[1:, ::2].t(),
        "wide": base[0].expand(3, 6),
        "empty": torch.ones(0, 2),
    }
    plain = [
        1,
        -(2**40),
        0.5,
        "é",
        b"\xff",
        b"",
        None,
        (True, []),
        {2},
        Counter("aab"),
        OrderedDict({(1, 2): 3}),
    ]
    rest = [torch.nn.Parameter(torch.ones(1)), torch.Size([2]), torch.float64, torch.device("cpu")]
    ours, our_plain, (parameter, *our_rest) = loaded(
        written(write, [tensors, plain, rest]), map_location="cpu"
    )
    assert_same_tensors(ours, tensors)
    assert list(ours) == list(tensors) and repr(our_plain) == repr(plain)
    assert isinstance(parameter, specnn.nn.Parameter) and parameter.requires_grad
    assert our_rest == [specnn.Size([2]), specnn.float64, specnn.device("cpu")]
    ours["base"].zero_()
    assert not ours["view"].numpy().any()


def test_other_peoples_safetensors():
    tensors = {str(dtype): torch.linspace(-9, 9, 7).to(dtype) for dtype in DTYPES}
    assert_same_tensors(loaded(safetensors.torch.save(tensors, {"format": "pt"})), tensors)
    with pytest.raises(RuntimeError, match="F8_E8M0"):
        loaded(safetensors.torch.save({"x": torch.ones(1).to(torch.float8_e8m0fnu)}))


def test_unsigned_tensors_in_a_zip():
    tensors = {"x": torch.tensor([1, 60000], dtype=torch.uint16)}
    assert_same_tensors(loaded(written(torch.save, tensors)), tensors)


@pytest.mark.parametrize(
    "convert", [torch.jit.script, lambda model: torch.jit.trace(model, torch.ones(2, 2))]
)
def test_torchscript_archives_give_the_state_dict(convert):
    model = convert(network().eval())
    ours = loaded(written(torch.jit.save, model))
    assert_same_tensors(ours, model.state_dict())
    assert list(ours) == list(model.state_dict())


def test_an_archive_from_libtorch():
    # C++ torch::save wrote this, of {0: Linear(3, 2), 1: {norm: BatchNorm1d(2, affine=false)}, 2: Dropout}.
    state = specnn.load(Path(__file__).parents[1] / "fixtures/libtorch_module.pt")
    assert {name: tensor.tolist() for name, tensor in state.items()} == {
        "0.weight": [[0, 1, 2], [3, 4, 5]],
        "0.bias": [0.5, 0.5],
        "1.norm.running_mean": [0, 0],
        "1.norm.running_var": [1, 1],
        "1.norm.num_batches_tracked": 0,
    }


def test_loading_does_not_import_torch(tmp_path):
    torch.save(network().state_dict(), tmp_path / "model.pt")
    script = "import sys, specnn; print(len(specnn.load(sys.argv[1])), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.pt"]).split() == [
        b"6",
        b"False",
    ]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_code_in_a_file_is_refused_and_not_run(write, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(pickle.UnpicklingError, match=r"mkdir.*would run code"):
        loaded(written(write, {"x": MakesAFolder()}), weights_only=False)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(pickle.UnpicklingError, match=r"whole pickled module.*Sequential.*state_dict"):
        loaded(written(write, network()))


def test_map_location_may_only_ask_for_the_cpu():
    content = written(torch.save, 1)
    for cpu in (specnn.device("cpu"), {"cuda:0": "cpu"}, lambda storage, location: storage):
        assert loaded(content, map_location=cpu) == 1
    with pytest.raises(RuntimeError, match="CPU"):
        loaded(content, map_location="cuda")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "only 0 bytes"),
        (b"<!DOCTYPE html><html>", "not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (pickle.dumps({"a": 1}), "plain pickle"),
        (written(lambda value, file: np.savez(file, value), [1]), "no record 'data.pkl'"),
        ((2**40).to_bytes(8, "little") + b"{}", "the limit is 100000000"),
    ],
)
def test_other_files_are_named_for_what_they_are(content, cause, tmp_path):
    (tmp_path / "weights.bin").write_bytes(content)
    with pytest.raises(RuntimeError, match=rf"weights\.bin.*{cause}"):
        specnn.load(tmp_path / "weights.bin")


def rezipped(content, edit, compression=zipfile.ZIP_STORED):
    """Return an archive with `edit(name, data)` applied to each record, and its checksums made right."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w", compression) as target:
        for name in source.namelist():
            target.writestr(name, edit(name.partition("/")[2], source.read(name)))
    return file.getvalue()


def test_an_archive_without_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        content = written(torch.save, network().state_dict())
    finally:
        torch.serialization.set_crc32_options(True)
    assert_same_tensors(loaded(content), network().state_dict())


def test_a_big_endian_archive():
    swaps = {"byteorder": b"big", "data/0": np.array([1, 2], ">f4").tobytes()}
    assert loaded(rezipped(written(torch.save, torch.zeros(2)), swaps.get)).tolist() == [1, 2]


def test_a_tensor_must_lie_inside_its_storage():
    with pytest.raises(RuntimeError, match="reaches element 5 of 2"):
        loaded(rezipped(written(torch.save, torch.zeros(6)), {"data/0": bytes(8)}.get))


def test_limits_are_checked_before_allocating():
    inflating = rezipped(
        written(torch.save, torch.zeros(1)), {"data/0": bytes(2**27)}.get, zipfile.ZIP_DEFLATED
    )
    deep, doubling = [], []
    for _ in range(100):
        deep = [deep]
    for _ in range(60):
        doubling = [doubling, doubling]
    deep, doubling = (written(torch.save, value) for value in (deep, doubling))
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match="would unpack to"):
            loaded(inflating)
        with pytest.raises(RuntimeError, match="nested more than 64 deep"):
            loaded(deep)
        assert len(loaded(doubling)) == 2
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@cache
def sample(kind):
    state = network().state_dict()
    if kind == "ours":
        return written(specnn.save, {"model": loaded(sample("zip")), "epoch": 3})
    if kind == "safetensors":
        return safetensors.torch.save(state)
    return (
        written(torch.jit.save, torch.jit.script(network()))
        if kind == "script"
        else written(WRITERS[kind], state)
    )


KINDS = ["ours", "safetensors", "zip", "legacy", "script"]
EDITS = st.lists(st.tuples(st.integers(0, 10**5), st.integers(1, 255)), min_size=1, max_size=3)


def damaged(content, edits):
    changed = bytearray(content)
    for place, bits in edits:
        changed[place % len(content)] ^= bits
    return bytes(changed)


def loaded_or_refused(content):
    try:
        return loaded(content)
    except RuntimeError as error:
        assert str(error).startswith("cannot load the stream: ")
        return None


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_cut_anywhere_is_called_truncated(kind):
    content = sample(kind)
    for length in range(0, len(content), 7):
        with pytest.raises(RuntimeError, match="truncated"):
            loaded(content[:length])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "legacy"])
def test_a_file_that_lost_a_stretch_is_refused_by_name(kind, tmp_path):
    content, path = sample(kind), tmp_path / "model.bin"
    for start in range(0, len(content) - 16, 53):
        path.write_bytes(content[:start] + content[start + 16 :])
        with pytest.raises(RuntimeError, match=r"^cannot load '.*model\.bin': "):
            specnn.load(path)


def test_a_legacy_file_that_lost_any_stretch_is_refused_or_has_all_its_tensors():
    # The format has no checksum, so losing a whole entry of its metadata leaves a valid file.
    content, state = sample("legacy"), network().state_dict()
    for start in range(len(content) - 16):
        if (result := loaded_or_refused(content[:start] + content[start + 16 :])) is not None:
            assert_same_tensors(result, state)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=200)
@given(edits=EDITS)
def test_damage_gives_a_clear_error_or_a_value_and_checksums_allow_no_wrong_one(kind, edits):
    result = loaded_or_refused(damaged(sample(kind), edits))
    if result is not None and kind == "zip":
        assert_same_tensors(result, network().state_dict())
    if result is not None and kind == "ours" and "epoch" in result:
        assert result["epoch"] == 3
        assert_same_tensors(result["model"], network().state_dict())


@pytest.mark.parametrize("kind", ["zip", "script"])
@settings(max_examples=200)
@given(edits=EDITS)
def test_a_damaged_pickle_in_a_sound_archive(kind, edits):
    loaded_or_refused(
        rezipped(sample(kind), lambda name, data: damaged(data, edits) if name == "data.pkl" else data)
    )
