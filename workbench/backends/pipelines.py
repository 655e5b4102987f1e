"""numba's compiler, with the work cut out that a first fit would otherwise wait for.

Left to itself, numba optimises each helper and makes machine code for it, and then does both again
inside every caller. Here that is done once, in the kernel. If a later numba renames the methods
that are overridden, helpers are only compiled as usual.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from workbench.progress import announce


class KernelCompiler(Compiler):
    """It runs only for a kernel that is not in the cache, and under numba's global lock."""

    def compile_extra(self, function: Any) -> Any:
        announce("Compiling the solver, which takes a few seconds once per installation.")
        was_enabled = gc.isenabled()
        gc.disable()  # it would scan the compiler's many objects again and again
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


class HelperCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_cfunc_wrapper = True
        self.state.library = _OnlyLinked(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _OnlyLinked(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # the copy that callers take
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # for which LLVM makes no machine code
        super()._finalize_final_module()
