"""numba's compiler, with the work cut out that a first fit would otherwise wait for.

Left to itself, numba types each operation again wherever it meets it, writes long code for it, and
optimises each helper three times before it does so again in every caller. Here a call is typed
once, `shortcuts` keep the code short, and only the finished kernel is optimised.

This file alone overrides numba's private methods, and only for our own functions. If one is renamed
its saving is lost, and if compiling raises, the kernel is compiled in the ordinary way.
"""

import gc
from copy import copy
from functools import cache, partial
from typing import Any, ClassVar

from llvmlite import binding as llvm
from numba import types
from numba.core.codegen import CPUCodeLibrary, JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.cpu import CPUContext
from numba.extending import models, register_model

from workbench.backends.shortcuts import shortcut
from workbench.progress import announce

# They serve closures, comprehensions, arithmetic on whole arrays, and other things kernels lack.
UNUSED_PASSES = {
    "WithLifting",
    "InlineClosureLikes",
    "RewriteDynamicRaises",
    "MakeFunctionToJitFunction",
    "InlineInlinables",
    "FindLiterallyCalls",
    "LiteralUnroll",
    "LiteralPropagationSubPipelinePass",
    "InlineOverloads",
    "NopythonRewrites",
}


class _Remembered(types.Function):
    """A function that is typed once for each list of arguments, and so compiled once."""

    _signatures: ClassVar[dict[Any, Any]] = {}

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        key = self, tuple(args), tuple(dict(kws).items())
        signature = self._signatures.get(key) or super().get_call_type(context, args, kws)
        # Kernels count references and helpers do not, so they share nothing that returns an array.
        if not _holds_array(signature.return_type):
            self._signatures[key] = signature
        return signature


register_model(_Remembered)(models.OpaqueModel)
_remembered = cache(lambda function: _Remembered(function.templates))


def _holds_array(kind: Any) -> bool:
    parts = kind if isinstance(kind, types.BaseTuple) else ()
    return isinstance(kind, types.Array) or any(map(_holds_array, parts))


def _type_of(typing: Any, value: Any) -> Any:
    kind = typing.resolve_value_type(value)
    return _remembered(kind) if type(kind) is types.Function else kind


class _Unfinished(CPUCodeLibrary):
    """A helper's code, which is only linked into its callers."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _OptimisedOnce(JITCodeLibrary):
    """A kernel's code, with that of its helpers."""

    _optimize_functions = _Unfinished._optimize_functions

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        # Unrolling adds a tenth or more to the wait, and gains nothing on the benchmark.
        tuning.loop_vectorization, tuning.loop_unrolling = True, False
        tuning.slp_vectorization = False
        new_builder = partial(llvm.create_pass_builder, self._codegen._tm, tuning)
        first = llvm.create_new_module_pass_manager()  # counting references would block the rest
        first.add_sroa_pass()
        first.add_simplify_cfg_pass()
        first.add_instruction_combine_pass()
        first.add_refprune_pass()
        first.run(self._final_module, new_builder())
        rest = (builder := new_builder()).getModulePassManager()
        rest.add_refprune_pass()
        rest.run(self._final_module, builder)


class _Target(CPUContext):
    def get_function(self, function: Any, signature: Any, *more: Any, **options: Any) -> Any:
        emit = shortcut(getattr(function, "typing_key", function), signature.args)
        if emit is None or self.enable_boundscheck:
            return super().get_function(function, signature, *more, **options)
        return lambda builder, values, loc=None: emit(self, builder, signature, values)

    def get_executable(self, library: Any, *more: Any) -> Any:
        if isinstance(library, _Unfinished):
            return library.__dir__  # numba wants some built-in function, to file the helper under
        return super().get_executable(library, *more)


class _QuickCompiler(Compiler):
    def compile_into(self, library: type, function: Any) -> Any:
        state, typing = self.state, copy(self.state.typingctx)
        typing.resolve_value_type = partial(_type_of, state.typingctx)
        state.typingctx, state.targetctx = typing, state.targetctx.subtarget(typing_context=typing)
        state.targetctx.__class__ = _Target
        state.library = library(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return self.compile_extra(function)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [p for p in pipeline.passes if p[0].__name__ not in UNUSED_PASSES]
        return [pipeline]


class HelperCompiler(Compiler):
    is_quick: ClassVar[bool] = False  # numba's global lock guards it

    def __init__(self, *setting: Any) -> None:
        super().__init__(*setting)
        self._setting = setting

    def compile_extra(self, function: Any) -> Any:
        if HelperCompiler.is_quick:
            return _QuickCompiler(*self._setting).compile_into(_Unfinished, function)
        return super().compile_extra(function)


class KernelCompiler(HelperCompiler):
    """It runs only for a kernel that is not in the cache."""

    def compile_extra(self, function: Any) -> Any:
        announce("Compiling the solver, which takes a few seconds once per installation.")
        was_enabled, HelperCompiler.is_quick = gc.isenabled(), True
        gc.disable()  # it would scan the compiler's many objects again and again
        try:
            return _QuickCompiler(*self._setting).compile_into(_OptimisedOnce, function)
        except Exception:  # a mistake in the kernel itself is raised again
            HelperCompiler.is_quick = False
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()
