"""A kernel's entry from Python, which hands its range to the thread team without compiling it twice.

Python calls `entry(queue, count, *args)`. With `queue` 0 the body runs over the whole range, there and
then. Otherwise the arguments are packed on the stack, and posted in the work queue at that address.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.callwrapper import PyCallWrapper
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering, NativeParforLowering

# Slots of the work queue, an int64 array. LEAD is the address of the function that runs a posted launch.
LEAD, TASK, FRAME, COUNT, STATUS, EXCEPTION = range(6)

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
# status = task(frame, start, stop, address to leave an exception at)
TASK_TYPE = ir.FunctionType(_INT32, [_INT64] * 4)


class _LowerWithEntry(Lower):
    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        module = self.context.create_module("entry")
        function_type = self.call_conv.get_function_type(self.fndesc.restype, self.fndesc.argtypes)
        body = ir.Function(module, function_type, self.fndesc.llvm_func_name)
        entry = self._define_entry(body, self._define_task(body))
        PyCallWrapper(
            self.context, module, entry, self.fndesc, self.env, self.call_helper, release_gil
        ).build()
        self.library.add_ir_module(module)

    def _frame_type(self) -> Any:
        return ir.LiteralStructType(
            [self.context.get_value_type(type_) for type_ in self.fndesc.argtypes[2:]]
        )

    def _define_task(self, body: Any) -> Any:
        task, builder = _internal_function(body.module, TASK_TYPE, "task")
        frame, start, stop, exception = task.args
        packed = builder.load(builder.inttoptr(frame, self._frame_type().as_pointer()))
        args = [start, stop, *cgutils.unpack_tuple(builder, packed)]
        status, _ = self.call_conv.call_function(
            builder, body, self.fndesc.restype, self.fndesc.argtypes, args, attrs=("noinline",)
        )
        with builder.if_then(status.is_error, likely=False):
            builder.store(builder.ptrtoint(status.excinfoptr, _INT64), _slot(builder, exception, 0))
            builder.ret(status.code)
        builder.ret(_INT32(0))
        return task

    def _define_entry(self, body: Any, task: Any) -> Any:
        entry, builder = _internal_function(body.module, body.function_type, "entry")
        result, exception = entry.args[:2]
        queue, count, *args = self.call_conv.decode_arguments(builder, self.fndesc.argtypes, entry)
        frame = builder.ptrtoint(self._pack(builder, args), _INT64)
        with builder.if_then(builder.icmp_unsigned("==", queue, _INT64(0))):
            builder.ret(builder.call(task, [frame, _INT64(0), count, builder.ptrtoint(exception, _INT64)]))
        for slot, value in ((TASK, builder.ptrtoint(task, _INT64)), (FRAME, frame), (COUNT, count)):
            builder.store(value, _slot(builder, queue, slot))
        lead_type = ir.FunctionType(_INT32, [result.type, exception.type, _INT64, _INT64])
        lead = builder.inttoptr(builder.load(_slot(builder, queue, LEAD)), lead_type.as_pointer())
        builder.call(lead, [result, exception, queue, _INT64(0)])
        builder.store(
            builder.inttoptr(builder.load(_slot(builder, queue, EXCEPTION)), exception.type.pointee),
            exception,
        )
        builder.ret(builder.trunc(builder.load(_slot(builder, queue, STATUS)), _INT32))
        return entry

    def _pack(self, builder: Any, args: Sequence[Any]) -> Any:
        frame = cgutils.alloca_once(builder, self._frame_type())
        for index, (type_, value) in enumerate(zip(self.fndesc.argtypes[2:], args, strict=True)):
            builder.store(
                self._borrowed(builder, type_, value), cgutils.gep_inbounds(builder, frame, 0, index)
            )
        return frame

    def _borrowed(self, builder: Any, type_: Any, value: Any) -> Any:
        """Drop an array's reference count, which threads would otherwise fight over at every slice."""
        if isinstance(type_, types.Array):
            array = self.context.make_array(type_)(self.context, builder, value)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()
        if isinstance(type_, types.BaseTuple):
            for index, member in enumerate(type_):
                borrowed = self._borrowed(builder, member, builder.extract_value(value, index))
                value = builder.insert_value(value, borrowed, index)
        return value


def _internal_function(module: Any, function_type: Any, name: str) -> tuple[Any, Any]:
    function = ir.Function(module, function_type, name)
    function.linkage = "internal"
    return function, ir.IRBuilder(function.append_basic_block())


def _slot(builder: Any, address: Any, slot: int) -> Any:
    return builder.gep(builder.inttoptr(address, _INT64.as_pointer()), [_INT64(slot)])


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringWithEntry(NativeLowering):
    _name = "specnn_lowering_with_entry"
    lowering_class = _LowerWithEntry


class KernelCompiler(CompilerBase):
    """Numba's usual pipeline, ending in the entry above."""

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_LoweringWithEntry if step in (NativeLowering, NativeParforLowering) else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
