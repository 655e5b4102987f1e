"""Our shorter way through numba gives Python's answers, and gives way to the ordinary one."""

import itertools

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from workbench.backends import pipelines

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")


def compiled(function):
    return numba.njit(function, pipeline_class=pipelines.KernelCompiler)


def was_quick(kernel):
    return all(isinstance(r.library, pipelines._OptimisedOnce) for r in kernel.overloads.values())


def views(matrix, a, b):
    row = matrix[1]
    return row[a:b], row[a:], row[:b], row[2:], matrix[a:b], matrix[-1, a:b], matrix[a:b, 2]


def test_slices_are_numpys_even_beyond_the_ends():
    kernel, matrix = compiled(views), np.arange(20.0).reshape(4, 5)
    for ends in itertools.product(range(-7, 8), repeat=2):
        for found, expected in zip(kernel(matrix, *ends), views(matrix, *ends), strict=True):
            assert_array_equal(found, expected, strict=True)
    assert was_quick(kernel)


def marks(flags, counts, start, stop, step):
    for i in range(start, stop, step):
        flags[np.uint32(i + 4)] = not flags[i]
        counts[i, -1] += 1.5  # it is rounded towards zero
    for i in range(np.uint64(len(flags))):
        counts[i, 0] += flags[i]


def test_ranges_and_entries_are_pythons():
    kernel = compiled(marks)
    for ends in itertools.product((-4, 0, 3), (-4, 1, 4), (-3, -1, 1, 2)):
        found, expected = ((np.zeros(9, bool), np.zeros((9, 2), np.int32)) for _ in range(2))
        kernel(*found, *ends)
        marks(*expected, *ends)
        for pair in zip(found, expected, strict=True):
            assert_array_equal(*pair)
    assert was_quick(kernel)


def test_a_view_keeps_its_array_alive():
    kernel = compiled(lambda n, value: np.full(n, value)[1:])
    found = [kernel(50, float(value)) for value in range(5)]
    assert_array_equal(found, np.arange(5.0)[:, None] * np.ones(49))


@pytest.mark.parametrize("owner", ["_QuickCompiler", "_OptimisedOnce"])
def test_a_change_in_numba_only_costs_time(owner, monkeypatch):
    method = "define_pipelines" if owner == "_QuickCompiler" else "_optimize_final_module"
    monkeypatch.setattr(getattr(pipelines, owner), method, None)

    @numba.extending.register_jitable(pipeline_class=pipelines.HelperCompiler)
    def last(values):
        return values[len(values) - 1]

    kernel = compiled(lambda values: 2 * last(values))
    assert kernel(np.arange(4.0)) == 6
    assert not was_quick(kernel)


def test_a_mistake_in_a_kernel_is_still_reported():
    with pytest.raises(numba.TypingError, match="no_such_thing"):
        compiled(lambda values: values.no_such_thing)(np.ones(1))
