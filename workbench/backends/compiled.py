"""Kernels that numba compiles, once per installation, and that tiny problems do not wait for."""

import time
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

# Sums may be reordered so that they vectorise, but infinities keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
PATIENCE = 2.0  # seconds of interpreting, after which compiling is the better bet

Function = TypeVar("Function", bound=Callable[..., Any])


def helper(function: Function) -> Function:
    """Let kernels call this function, which stays plain Python for everyone else.

    It cannot allocate: in return its slices cost no reference counting.
    """
    register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function)
    return function


class Kernel:
    """A function of arrays. Until it is in numba's cache, tiny problems run it as plain Python."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._interpreted_seconds = 0.0
        # numba would not notice a change to a helper in another file, so the name records them.
        function.__qualname__ += f"_{zlib.crc32(_helper_sources(function)):08x}"

    def __call__(self, is_tiny: bool, *arguments: Any) -> Any:
        is_worth_compiling = not is_tiny or self._interpreted_seconds > PATIENCE
        if is_worth_compiling or self._was_cached or self._compiled.signatures:
            return self._compiled(*arguments)
        start = time.perf_counter()
        with np.errstate(all="ignore"):  # as in compiled code
            result = self._function(*arguments)
        self._interpreted_seconds += time.perf_counter() - start
        return result

    @cached_property
    def _compiled(self) -> Any:
        try:
            return numba.njit(self._function, cache=True, nogil=True, **_OPTIONS)
        except RuntimeError:  # numba found no folder that it can write to
            return numba.njit(self._function, nogil=True, **_OPTIONS)

    @cached_property
    def _was_cached(self) -> bool:
        folder = self._compiled.stats.cache_path
        return bool(folder) and any(Path(folder).glob(f"*.{self._function.__qualname__}-*.nbi"))


def _helper_sources(function: Callable[..., Any]) -> bytes:
    """The files of the functions that the kernel's module imports, and that those import."""
    files, waiting = {function.__code__.co_filename}, [function]
    while waiting:
        for value in waiting.pop().__globals__.values():
            is_ours = isinstance(value, FunctionType) and value.__module__.startswith("workbench.")
            if is_ours and value.__code__.co_filename not in files:
                files.add(value.__code__.co_filename)
                waiting.append(value)
    return b"".join(Path(file).read_bytes() for file in sorted(files))
