import copy
import pickle

import numpy as np
import pytest
import torch

import specnn


def test_numpy_and_dlpack_share_memory():
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    tensor = specnn.from_numpy(array)
    aliases = [specnn.from_dlpack(array), torch.from_dlpack(tensor), specnn.as_tensor(array), tensor.data]
    assert {alias.data_ptr() for alias in aliases} == {array.ctypes.data}
    tensor.numpy()[0, 0] = np.asarray(tensor)[0, 1] = 9
    assert array[0].tolist() == [9, 9] and tensor.nbytes == 24
    assert specnn.tensor(array).data_ptr() != tensor.data_ptr()


@pytest.mark.parametrize(
    "array",
    [
        np.array([3.0, 2, 1])[::-1],
        np.array([1, 2, 3], ">f8"),
        np.frombuffer(b"\0" + np.arange(1.0, 4).tobytes(), offset=1),
    ],
    ids=["reversed", "big-endian", "read-only and unaligned"],
)
def test_unusual_arrays_compute_like_plain_ones(array):
    x = specnn.from_numpy(array).requires_grad_()
    (x @ x + (array * x).sum()).backward()
    assert x.grad.tolist() == [3, 6, 9]


def test_writes_reach_a_reversed_array_but_not_a_read_only_one():
    array = np.zeros(3)
    specnn.from_numpy(array[::-1])[0] = 1
    array.flags.writeable = False
    tensor = specnn.from_numpy(array)
    for write in (
        tensor.zero_,
        tensor[1:].exp_,
        tensor.expand(1, 3).zero_,
        lambda: tensor.__setitem__([0], 5),
    ):
        with pytest.raises(RuntimeError, match="read-only"):
            write()
    assert array.tolist() == [0, 0, 1]


def test_arrays_of_other_things_are_refused():
    with pytest.raises(TypeError, match="<U1"):
        specnn.from_numpy(np.array(["a"]))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_keep_class_flag_attributes_and_ties(duplicate):
    parameter = specnn.nn.Parameter(specnn.arange(3.0))
    parameter.note = "kept"
    first, second, dtype, size = duplicate((parameter, parameter, parameter.dtype, parameter.shape))
    assert first is second and type(first) is specnn.nn.Parameter and first.requires_grad
    assert (first.note, first.tolist(), dtype, size.numel()) == ("kept", [0, 1, 2], specnn.float32, 3)
    first.data.zero_()
    assert parameter.tolist() == [0, 1, 2]


def test_pickles_name_only_public_classes():
    values = specnn.ones(1), specnn.nn.Parameter(), specnn.int8, specnn.device("cpu"), specnn.Generator()
    assert b"specnn_runtime" not in pickle.dumps((*values, specnn.Size([1]), specnn.channels_last))


def test_only_leaves_are_deep_copied_and_with_their_gradient():
    x = specnn.ones(1, requires_grad=True)
    (x * 2).backward()
    assert copy.deepcopy(x).grad.item() == 2
    with pytest.raises(RuntimeError, match="leaf"):
        copy.deepcopy(x * 2)


def test_the_only_device_is_the_cpu():
    x = specnn.ones(1, device=specnn.device("cuda" if specnn.cuda.is_available() else "cpu"))
    assert x.to("cpu") is x.to(x.device, x.dtype) is x.cpu() is x
    for request in (
        x.cuda,
        lambda: x.to("cuda:0"),
        lambda: specnn.ones(1, device=0),
        lambda: x.to(specnn.device("mps")),
    ):
        with pytest.raises(RuntimeError, match="only on the CPU"):
            request()


def test_the_default_dtype():
    specnn.set_default_dtype(specnn.float64)
    try:
        made = specnn.tensor(0.1), specnn.rand(1), specnn.arange(3) / 2, specnn.Tensor([1])
    finally:
        specnn.set_default_dtype(specnn.float32)
    assert {tensor.dtype for tensor in made} == {specnn.float64}
