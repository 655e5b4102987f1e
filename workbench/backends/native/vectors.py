"""Vector operations for the kernels.

They are loops rather than BLAS calls: numba's BLAS is SciPy's, whose threads would fight NumPy's.
Callers pass slices, because numba vectorises only loops that count from zero.
"""

from problems.data.inputs import Array
from workbench.backends.compiled import helper, subroutine


@helper
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def add_multiple(target: Array, scale: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@helper
def write_multiple(target: Array, scale: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] = scale * source[i]


@helper
def add_four(target: Array, scales: tuple[float, ...], sources: tuple[Array, ...]) -> None:
    """Four `add_multiple`s for one trip through `target`."""
    a, b, c, d = scales
    p, q, r, s = sources
    for i in range(len(target)):
        target[i] += a * p[i] + b * q[i] + c * r[i] + d * s[i]


@helper
def copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@subroutine
def combine_rows(target: Array, matrix: Array, rows: Array, scales: Array) -> None:
    """Add scales[i] times the start of matrix[rows[i]] to `target`, for every i."""
    k, count = len(target), len(rows)
    for i in range(0, count - 3, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        sources = matrix[a, :k], matrix[b, :k], matrix[c, :k], matrix[d, :k]
        add_four(target, (scales[i], scales[i + 1], scales[i + 2], scales[i + 3]), sources)
    for i in range(count - count % 4, count):
        add_multiple(target, scales[i], matrix[rows[i], :k])


@helper
def dot_four(left: Array, rights: tuple[Array, ...]) -> tuple[float, float, float, float]:
    """Four `dot`s for one trip through `left`."""
    p, q, r, s = rights
    a = b = c = d = 0.0
    for i in range(len(left)):
        a, b, c, d = a + left[i] * p[i], b + left[i] * q[i], c + left[i] * r[i], d + left[i] * s[i]
    return a, b, c, d


@subroutine
def dot_rows(out: Array, matrix: Array, rows: Array, v: Array) -> None:
    """Set out[i] to the product of matrix[rows[i]] and `v`, for every i."""
    count = len(rows)
    for i in range(0, count - 3, 4):
        four = matrix[rows[i]], matrix[rows[i + 1]], matrix[rows[i + 2]], matrix[rows[i + 3]]
        out[i], out[i + 1], out[i + 2], out[i + 3] = dot_four(v, four)
    for i in range(count - count % 4, count):
        out[i] = dot(v, matrix[rows[i]])


@helper
def dot_block(out: Array, matrix: Array, lefts: Array, rights: Array) -> None:
    """`dot_rows` of `rights` with each of `lefts`, two by four so that loads keep up with sums."""
    for j in range(0, len(rights), 4):
        last = len(rights) - 1  # at the edges, a product is repeated
        a, b, c, d = j, min(j + 1, last), min(j + 2, last), min(j + 3, last)
        p, q, r, s = matrix[rights[a]], matrix[rights[b]], matrix[rights[c]], matrix[rights[d]]
        for i in range(0, len(lefts), 2):
            other = min(i + 1, len(lefts) - 1)
            u, v = matrix[lefts[i]], matrix[lefts[other]]
            up = uq = ur = us = vp = vq = vr = vs = 0.0
            for t in range(len(u)):
                x, y = u[t], v[t]
                up, uq, ur, us = up + x * p[t], uq + x * q[t], ur + x * r[t], us + x * s[t]
                vp, vq, vr, vs = vp + y * p[t], vq + y * q[t], vr + y * r[t], vs + y * s[t]
            out[i, a], out[i, b], out[i, c], out[i, d] = up, uq, ur, us
            out[other, a], out[other, b], out[other, c], out[other, d] = vp, vq, vr, vs
