import tracemalloc

import numpy as np
import pytest

from specnn_runtime._native import dense, empty
from specnn_runtime._native.pool import empty_cache

MEBIBYTE = 2**20


@pytest.mark.parametrize("size", [5000, 70_000, 20 * MEBIBYTE])
def test_large_arrays_start_on_a_cache_line(size):
    array = empty((size, 1), np.float32)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == ((size, 1), np.float32, 0)
    assert array.flags.writeable


def test_memory_is_reused_only_after_its_last_view_is_gone():
    empty_cache()
    array = empty((512, 512), np.float32)
    address, view = array.ctypes.data, array.T[3:].reshape(509, 2, 256)[1]
    del array
    other = empty((512, 512), np.float32)
    assert other.ctypes.data != address
    del view
    assert empty((500, 512), np.float32).ctypes.data == address


def test_an_idle_block_serves_half_its_size_but_kept_arrays_waste_little():
    empty_cache()
    address = empty((8 * MEBIBYTE,), np.uint8).ctypes.data
    assert empty((4 * MEBIBYTE,), np.uint8).ctypes.data == address
    tracemalloc.start()
    try:
        kept = []
        for _ in range(100):
            empty((8 * MEBIBYTE,), np.uint8)
            kept.append(empty((4 * MEBIBYTE,), np.uint8))
        assert tracemalloc.get_traced_memory()[0] < (400 + 64 + 9) * MEBIBYTE
    finally:
        tracemalloc.stop()


def test_idle_memory_is_bounded_and_can_be_freed():
    empty_cache()
    tracemalloc.start()
    try:
        arrays = [empty((size * MEBIBYTE,), np.uint8) for size in [*range(1, 40), 100]]
        del arrays
        assert 200 * MEBIBYTE < tracemalloc.get_traced_memory()[0] < 257 * MEBIBYTE
        empty_cache()
        assert tracemalloc.get_traced_memory()[0] < MEBIBYTE
    finally:
        tracemalloc.stop()


def test_dense_copies_only_what_kernels_cannot_read():
    plain = np.arange(12, dtype=np.float32).reshape(3, 4)
    read_only = np.broadcast_to(plain, plain.shape)
    assert dense(plain) is plain
    assert np.shares_memory(dense(read_only), plain)
    for odd in (plain.T, plain.astype(">f4"), np.frombuffer(b"x" + plain.tobytes(), np.float32, offset=1)):
        copy = dense(odd)
        assert copy.flags.carray
        assert copy.dtype.isnative
        np.testing.assert_array_equal(copy, odd)
