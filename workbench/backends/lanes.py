"""Lanes: several numbers that one instruction works on together.

Code written with these functions and plain arithmetic runs on numbers and on lanes alike. This is
their meaning in Python, where lanes are a row of an array. `simd` gives them one in numba.
"""

import math
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from problems.data.inputs import Array
from workbench.backends.compiled import helper

WIDTH = 8
PAIR = 2, WIDTH  # the shape of twice as many lanes, which share each entry that is read
CACHE_LINE = 64  # bytes
LARGEST_EXPONENT = 700.0  # exp overflows at 710
LOG_TWO = 0.693147180369123816490, 1.90821492927058770002e-10  # the first has 21 bits to spare
TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))

Lanes: TypeAlias = Any  # a number, WIDTH of them, or a PAIR


def empty(
    lengths: tuple[int, ...], width: tuple[int, ...], dtype: DTypeLike, new: Any = np.empty
) -> list[Array]:
    """Arrays of these lengths, in which no row of lanes straddles two cache lines."""
    shape = sum(lengths), *width
    memory = new(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    whole: Array = np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)
    return [whole[first:end] for first, end in pairwise(accumulate(lengths, initial=0))]


zeros = partial(empty, new=np.zeros)


def as_rows(array: Array) -> Array:
    """A view with a row for each lane."""
    return array.reshape(len(array), math.prod(array.shape[1:])).T


def by_lane(array: Array) -> Array:
    """A vector as it is, or an array whose rows have the shape of lanes as a vector of those."""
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


def power_of_two(whole: Lanes) -> Lanes:
    return np.exp2(whole)


@helper
def at_least(values: Lanes, floor: Lanes) -> Lanes:
    """The larger of the two, and `floor` in place of NaN."""
    return choose(values > floor, values, floor)


@helper
def clip(values: Lanes, floor: Lanes, ceiling: Lanes) -> Lanes:
    values = choose(values > floor, values, floor)
    return choose(values < ceiling, values, ceiling)


@helper
def exp(values: Lanes) -> Lanes:
    """To a rounding or two (Cody and Waite 1980). It compiles only for lanes.

    It stops short of overflow and underflow, and takes NaN for the least exponent.
    """
    values = clip(values, -LARGEST_EXPONENT, LARGEST_EXPONENT)
    whole = np.rint(values * (1 / LOG_TWO[0]))
    rest, total = values - whole * LOG_TWO[0] - whole * LOG_TWO[1], 0 * whole
    for term in TAYLOR:
        total = total * rest + term
    return total * power_of_two(whole)
