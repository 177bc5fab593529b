"""The formula compiler's back half: from a schedule to a vector kernel.

The loops are emitted as LLVM instructions inside one Numba kernel, which compiles far sooner than the same
loops written out as Python.
"""
