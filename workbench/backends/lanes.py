"""Lanes: several numbers that one instruction works on together.

Code written with these functions and plain arithmetic runs on numbers and on lanes alike. This is
their meaning in Python, where lanes are a row of an array. `simd` gives them one in numba.
"""

import math
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from problems.data.inputs import Array
from workbench.backends.compiled import helper

WIDTH = 8
CACHE_LINE = 64  # bytes

Lanes: TypeAlias = Any  # a number, or WIDTH of them


def zeros(lengths: tuple[int, ...], width: tuple[int, ...], dtype: DTypeLike) -> list[Array]:
    """Arrays of these lengths, in which no row of lanes straddles two cache lines."""
    shape = sum(lengths), *width
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    whole: Array = np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)
    return [whole[first:end] for first, end in pairwise(accumulate(lengths, initial=0))]


def by_lane(array: Array) -> Array:
    """A vector as it is, or a matrix of WIDTH columns as a vector of lanes."""
    return array


def choose(condition: Lanes, if_so: Lanes, if_not: Lanes) -> Lanes:
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_so, if_not)
    return if_so if condition else if_not


def anywhere(condition: Lanes) -> bool:
    return bool(np.any(condition))


def largest(values: Lanes) -> float:
    return float(np.max(values))


def reciprocal(values: Lanes) -> Lanes:
    """Worked out ahead. LLVM would turn a product with 1 / values into a division, and wait."""
    return 1 / values


def single(values: Lanes) -> Lanes:
    return np.float32(values)


@helper
def at_least(values: Lanes, floor: Lanes) -> Lanes:
    """The larger of the two, and `floor` in place of NaN."""
    return choose(values > floor, values, floor)


@helper
def clip(values: Lanes, floor: Lanes, ceiling: Lanes) -> Lanes:
    values = choose(values > floor, values, floor)
    return choose(values < ceiling, values, ceiling)
