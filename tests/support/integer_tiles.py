"""Running the int8 tiles of other processors on this one."""

from contextlib import contextmanager

import pytest
from numba.core import types

from specnn_runtime._kernels.matrix.compact import product, storage
from specnn_runtime._kernels.matrix.compact.integer_tiles import VnniTile


class EmulatedVnniTile(VnniTile):
    def add_quads(self, sums, weights, factors):
        """What vpdpbusd does: unsigned bytes times signed ones."""
        for shift in (0, 8, 16, 24):
            unsigned = ((weights.reinterpreted(types.uint32) >> shift) & 255).reinterpreted(types.int32)
            sums = sums + unsigned * ((factors << (24 - shift)) >> 24)
        return sums


@contextmanager
def using(kind):
    instruction = {"bytes": "", "offset bytes": "vpdpbusd"}.get(kind)
    with pytest.MonkeyPatch.context() as patch:
        if instruction is not None:
            for module in (product, storage):
                patch.setattr(module, "best_instruction", lambda: instruction)
            patch.setitem(product._TILES, "vpdpbusd", EmulatedVnniTile)
        yield
