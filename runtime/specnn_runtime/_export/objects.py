"""Compiled kernels as object files that need neither Python nor Numba.

Numba keeps each one's optimised IR. That is emitted again for the target, without its Python wrapper.
"""

import hashlib
from functools import lru_cache
from typing import Any, NamedTuple

from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock

from specnn_runtime._export.targets import Target

# Names that start like these are Python's or Numba's. All others are the C library's.
_FOREIGN = ("Py", "_Py", "numba", "_numba", "NRT_", "nrt_")
# These would make Python objects of an exception's arguments. Nothing calls them, so they are emptied.
_UNWRAP = "__excinfo_unwrap_args"
# What c/numba.c has.
_PROVIDED = {
    "NRT_Allocate",
    "NRT_Free",
    "NRT_MemInfo_alloc",
    "NRT_MemInfo_alloc_aligned",
    "NRT_MemInfo_alloc_dtor",
    "NRT_MemInfo_call_dtor",
    "numba_attempt_nocopy_reshape",
}


class ObjectFile(NamedTuple):
    symbol: str  # the only one that it defines
    code: bytes
    # The function's name and a digest of its source. Unlike the symbol, it is the same in every process.
    origin: str


class Objects:
    """An object file for each function that is asked for. Functions are known by their place in `files`."""

    def __init__(self, target: Target) -> None:
        self._target, self._files = target, dict[str, ObjectFile]()

    @property
    def files(self) -> list[ObjectFile]:
        return [*self._files.values()]

    def task(self, kernel: Any) -> int:
        """Return the number of the function that runs a compiled kernel on a frame."""
        return self._number(kernel, "task")

    def routine(self, routine: Any) -> int:
        return self._number(routine, routine.fndesc.llvm_func_name)

    def _number(self, compiled: Any, function: str) -> int:
        """Raises TypeError if the function needs Python."""
        # It holds a digest of the source, and the types of the arguments.
        name = compiled.fndesc.llvm_func_name
        if name not in self._files:
            symbol = f"code_{hashlib.sha256(name.encode()).hexdigest()[:24]}"
            code = _emit(compiled.library, function, symbol, self._target)
            self._files[name] = ObjectFile(symbol, code, compiled.fndesc.qualname)
        return [*self._files].index(name)


@lru_cache(maxsize=256)
@global_compiler_lock
def _emit(library: Any, function: str, symbol: str, target: Target) -> bytes:
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        target.processor, target.flags, opt=3, reloc="pic", codemodel="small"
    )
    module = library._get_module_for_linking().clone()
    for name in [member.name for member in module.functions if member.name.startswith(_UNWRAP)]:
        module.get_function(name).linkage = "available_externally"
        module.link_in(binding.parse_assembly(f'define void @"{name}"() {{ ret void }}'))
    for member in (*module.functions, *module.global_variables):
        if not member.is_declaration:
            member.linkage = "internal"
    root = module.get_function(function)
    root.name, root.linkage, root.visibility = symbol, "external", "hidden"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    for member in (*module.functions, *module.global_variables):
        is_missing = member.is_declaration and member.name not in _PROVIDED
        if (is_missing and member.name.startswith(_FOREIGN)) or member.name.startswith("numba.dynamic"):
            raise TypeError(f"its kernel uses {member.name}, which only a Python process has")
    return bytes(machine.emit_object(module))
