"""The loss's Hessian on a working set's coordinates, at one point."""

from functools import reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import CACHED_CELLS, dense, spans
from workbench.backends.compiled import Kernel
from workbench.backends.native.newton.predictors import Predictors
from workbench.costs import BATCH_CELLS


def exact_hessian(of: Predictors, eta: Array, least: Array, dtype: DTypeLike = float) -> Array:
    """With `least` added to each predictor's curvature."""
    loss, k, n = of.loss, len(of), of.design.n
    if loss.has_diagonal_hessian:
        return _with_own_blocks(of, np.zeros((k, k), dtype), loss.curvature(eta) + least)
    hessian = np.empty((k, k), dtype)
    for span in spans(k, CACHED_CELLS // 8 // eta.size + 8):
        block = dense(of.columns[of.places[span]])
        moves = np.zeros((len(block), of.K, n))
        moves[np.arange(len(moves)), of.outputs[span]] = block
        moves = moves.reshape(-1, *eta.shape)
        falls = loss.hessian_times(eta, moves) + least * moves
        hessian[span] = of.correlations(falls * loss.weights)
    return hessian


def rough_hessian(of: Predictors, eta: Array, least: Array, is_tiny: bool) -> Array:
    """In single precision, and by symmetric products where the loss has the structure for them."""
    loss, k = of.loss, len(of)
    if (parts := loss.hessian_by_row(eta)) is not None:
        diagonal, factor = parts
        shared = _gram(of.columns[of.places], factor * np.sqrt(loss.weights), of.outputs)
        return _with_own_blocks(of, -shared, diagonal - factor * factor + least)
    if (chain := loss.hessian_by_prefix(eta)) is not None and k * eta.size < 8 * BATCH_CELLS:
        root = np.empty((k, len(chain[0])), np.float32)
        for span in spans(k, BATCH_CELLS // eta.size + 1):
            _less_running_means(is_tiny, dense(of.columns[span]), *chain, root[span])
        hessian = root @ root.T
        hessian.flat[:: k + 1] += loss.average(least) * of.norms**2
        return hessian
    if loss.has_diagonal_hessian and sparse.issparse(of.columns):
        rows, upper = of.by_row, np.zeros((k, k))
        curvature = ((loss.curvature(eta) + least) * loss.weights).ravel()
        _add_pairs(is_tiny, rows.indptr, rows.indices, rows.data, curvature, upper)
        return np.add(upper, upper.T, dtype=np.float32)
    return exact_hessian(of, eta, least, np.float32)


@Kernel
def _less_running_means(
    columns: Array, rows: Array, shares: Array, scales: Array, out: Array
) -> None:
    for j in range(len(columns)):
        column, own, mean = columns[j], out[j], 0.0
        for i in range(len(rows)):
            entry = column[np.uint64(rows[i])]
            own[i] = scales[i] * (entry - mean)
            mean = (1 - shares[i]) * mean + shares[i] * entry


@Kernel
def _add_pairs(starts: Array, columns: Array, values: Array, curvature: Array, half: Array) -> None:
    """`half` and its transpose add up to the Hessian of these sparse rows."""
    for row in range(len(curvature)):
        own, entries = columns[starts[row] : starts[row + 1]], values[starts[row] :]
        for a in range(len(own)):
            target, scale = half[np.uint64(own[a])], curvature[row] * entries[a]
            for b in range(a):
                target[np.uint64(own[b])] += scale * entries[b]
            target[np.uint64(own[a])] += scale * entries[a] / 2


def _with_own_blocks(of: Predictors, hessian: Array, curvature: Array) -> Array:
    """Write the products of each predictor's coordinates with one another."""
    roots = np.sqrt(curvature * of.loss.weights).reshape(of.K, -1)
    if of.K == 1:
        return _gram(of.columns, roots, 0, hessian.dtype)
    for output in range(of.K):
        own = (of.outputs == output).nonzero()[0]
        hessian[own[:, None], own] = _gram(of.columns[of.places[own]], roots, output, hessian.dtype)
    return hessian


def _gram(
    columns: Matrix, roots: Array, outputs: Array | int, dtype: DTypeLike = np.float32
) -> Array:
    """Of the columns, each times the row of `roots` that is its predictor's."""
    k, n = columns.shape
    if sparse.issparse(columns):
        owners = np.broadcast_to(outputs, k).repeat(np.diff(columns.indptr))
        values = columns.data * roots[owners, columns.indices]
        scaled = sparse.csr_array((values, columns.indices, columns.indptr), shape=(k, n))
        return (scaled @ scaled.T).toarray().astype(dtype)
    parts = spans(n, max(CACHED_CELLS // 2 // (k or 1), 2 * k))
    blocks = (np.multiply(columns[:, span], roots[outputs, span], dtype=dtype) for span in parts)
    return reduce(np.add, (block @ block.T for block in blocks))
