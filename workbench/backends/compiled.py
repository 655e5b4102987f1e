"""Kernels that numba compiles, once per installation, and that tiny problems do not wait for."""

import importlib
import sys
import threading
import time
import zlib
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from types import FunctionType
from typing import Any, ClassVar, TypeVar

import numpy as np

# Sums may be reordered so that they vectorise, but infinities keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_EXTENSIONS = "simd", "shortcuts", "pipelines"  # of numba, so they are loaded with numba
LOADING = 0.7  # seconds that it takes to import numba and read a first kernel from its cache
PATIENCE = 2.0  # seconds of interpreting, after which compiling is the better bet

Function = TypeVar("Function", bound=Callable[..., Any])

_unregistered_helpers: list[tuple[Callable[..., Any], bool]] = []  # and whether each is inlined
_registering = threading.Lock()


def helper(function: Function) -> Function:
    """Let kernels call this function, which stays plain Python for everyone else.

    It cannot allocate: in return its slices cost no reference counting, so it must never
    return one to a kernel.
    """
    _unregistered_helpers.append((function, True))
    return function


def subroutine(function: Function) -> Function:
    """A long `helper` with several callers. It is compiled once, rather than into each of them."""
    _unregistered_helpers.append((function, False))
    return function


class Kernel:
    """A function of arrays. Tiny problems run it as plain Python until that has cost enough."""

    _may_allocate: ClassVar[bool] = True
    _interpreted_seconds: ClassVar[float] = 0.0  # by all kernels together

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # numba would not notice a change to a helper in another file, so the name records them.
        function.__qualname__ += f"_{zlib.crc32(_helper_sources(function)):08x}"

    def __call__(self, is_tiny: bool, *arguments: Any) -> Any:
        if self.runs_compiled(is_tiny):
            return self._compiled(*arguments)
        start = time.perf_counter()
        with np.errstate(all="ignore"):  # as in compiled code
            result = self._function(*arguments)
        Kernel._interpreted_seconds += time.perf_counter() - start
        return result

    def runs_compiled(self, is_tiny: bool) -> bool:
        if not is_tiny or Kernel._interpreted_seconds > PATIENCE:
            return True
        is_worth_loading = "numba" in sys.modules or Kernel._interpreted_seconds > LOADING
        return is_worth_loading and (self._was_cached or bool(self._compiled.signatures))

    @cached_property
    def _compiled(self) -> Any:
        import numba
        from numba.extending import register_jitable

        from workbench.backends.cache_files import CheckedFiles
        from workbench.backends.pipelines import HelperCompiler, KernelCompiler

        for name in _EXTENSIONS:
            importlib.import_module(f"{__package__}.{name}")
        with _registering:
            while _unregistered_helpers:
                function, is_inlined = _unregistered_helpers.pop()
                options = {"forceinline": is_inlined, "pipeline_class": HelperCompiler}
                register_jitable(_nrt=False, **options, **_OPTIONS)(function)
        options = {"nogil": True, "_nrt": self._may_allocate, "pipeline_class": KernelCompiler}
        jit = partial(numba.njit, **options, **_OPTIONS)
        try:
            kernel = jit(self._function, cache=True)
        except RuntimeError:  # numba found no folder that it can write to
            return jit(self._function)
        if cache := getattr(kernel, "_cache", None):  # there is none under NUMBA_DISABLE_JIT
            cache._cache_file = CheckedFiles(cache._cache_file)
        return kernel

    @cached_property
    def _was_cached(self) -> bool:
        folder = self._compiled.stats.cache_path
        return bool(folder) and any(Path(folder).glob(f"*.{self._function.__qualname__}-*.nbi"))


class InPlaceKernel(Kernel):
    """It makes no array and returns none. So it counts no references, and compiles sooner."""

    _may_allocate = False


def _helper_sources(function: Callable[..., Any]) -> bytes:
    """The files and numbers that the kernel's module imports, and that those files import."""
    files = {str(Path(__file__).with_stem(name)) for name in _EXTENSIONS}
    files, waiting, numbers = files | {function.__code__.co_filename}, [function], []
    while waiting:
        for value in waiting.pop().__globals__.values():
            is_ours = isinstance(value, FunctionType) and value.__module__.startswith("workbench.")
            if is_ours and value.__code__.co_filename not in files:
                files.add(value.__code__.co_filename)
                waiting.append(value)
            elif isinstance(value, int | float):
                numbers.append(value)
    return b"".join(Path(file).read_bytes() for file in sorted(files)) + repr(numbers).encode()
