"""Compiling helpers without reference counts when they only borrow their arrays.

Numba cannot always prune the counting around a loop, and each call that is left spills the vector registers.
"""

from typing import Any

from numba.core import ir
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from specnn_runtime._native.entry import KernelCompiler

_ALIASING = frozenset({"build_tuple", "cast", "exhaust_iter", "getattr", "phi", "static_getitem"})


class _LowerBorrowing(Lower):
    context: Any

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        made = [
            self.typeof(statement.target.name)
            for block in self.func_ir.blocks.values()
            for statement in block.find_insts(ir.Assign)
            if isinstance(statement.value, ir.Expr) and statement.value.op not in _ALIASING
        ]
        models = self.context.data_model_manager
        if not any(models[type_].contains_nrt_meminfo() for type_ in (*made, self.fndesc.restype)):
            self.context = self.context.subtarget(enable_nrt=False)


@register_pass(mutates_CFG=True, analysis_only=False)
class _BorrowingLowering(NativeLowering):
    _name = "specnn_borrowing_lowering"
    lowering_class = _LowerBorrowing


class HelperCompiler(KernelCompiler):
    """The kernels' pipeline, with this lowering in place of theirs."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_BorrowingLowering if issubclass(step, NativeLowering) else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
