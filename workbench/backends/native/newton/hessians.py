"""The loss's Hessian on a working set's coordinates, at one point."""

from functools import reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import CACHED_CELLS, dense, spans
from workbench.backends.compiled import InPlaceKernel
from workbench.backends.native.newton.predictors import Predictors
from workbench.backends.native.sparse_gram import Entries, entries_of
from workbench.costs import BATCH_CELLS

LARGEST_ROOT = 8 * BATCH_CELLS  # entries of a Hessian's square root: 64 MB


def exact_hessian(of: Predictors, eta: Array, least: Array, dtype: DTypeLike = float) -> Array:
    """With `least` added to each predictor's curvature."""
    loss, k, n = of.loss, len(of), of.design.n
    if loss.has_diagonal_hessian:
        return _with_own_blocks(of, np.zeros((k, k), dtype), loss.curvature(eta) + least)
    hessian = np.empty((k, k), dtype)
    # The loss holds several arrays of this size at once.
    for span in spans(k, CACHED_CELLS // 8 // eta.size + 8):
        block = dense(of.columns[of.places[span]])
        moves = np.zeros((len(block), of.K, n))
        moves[np.arange(len(moves)), of.outputs[span]] = block
        moves = moves.reshape(-1, *eta.shape)
        falls = loss.hessian_times(eta, moves) + least * moves
        hessian[span] = of.correlations(falls * loss.weights)
    return hessian


def rough_hessian(of: Predictors, eta: Array, least: Array) -> Array:
    """In single precision, and by symmetric products where the loss has the structure for them."""
    loss, k = of.loss, len(of)
    if (parts := loss.hessian_by_row(eta)) is not None:
        diagonal, factor = parts
        hessian = -_shared_part(of, factor * np.sqrt(loss.weights))
        return _with_own_blocks(of, hessian, diagonal - factor * factor + least)
    prefixes = loss.hessian_by_prefix(eta) if k * eta.size < LARGEST_ROOT else None
    if prefixes is not None and _less_running_means.runs_compiled(of.is_tiny):
        root = np.empty((k, len(prefixes[0])), np.float32)
        for span in spans(k, BATCH_CELLS // eta.size):
            _less_running_means(False, dense(of.columns[span]), *prefixes, root[span])
        hessian = root @ root.T
        hessian.flat[:: k + 1] += loss.average(least) * of.norms**2
        return hessian
    return exact_hessian(of, eta, least, np.float32)


@InPlaceKernel
def _less_running_means(
    columns: Array, rows: Array, shares: Array, scales: Array, out: Array
) -> None:
    for j in range(len(columns)):
        column, own, mean = columns[j], out[j], 0.0
        for i in range(len(rows)):
            entry = column[np.uint64(rows[i])]
            own[i] = scales[i] * (entry - mean)
            mean = (1 - shares[i]) * mean + shares[i] * entry


@InPlaceKernel
def _add_pairs(by_row: Entries, curvature: Array, half: Array) -> None:
    """`half` and its transpose add up to the Hessian of these sparse rows."""
    starts, columns, values = by_row
    for row in range(len(curvature)):
        own, entries = columns[starts[row] : starts[row + 1]], values[starts[row] :]
        for a in range(len(own)):
            target, scale = half[own[a]], curvature[row] * entries[a]
            for b in range(a):
                target[own[b]] += scale * entries[b]
            target[own[a]] += scale * entries[a] / 2


def _with_own_blocks(of: Predictors, hessian: Array, curvature: Array) -> Array:
    """Write the products of each predictor's coordinates with one another."""
    curvature = (curvature * of.loss.weights).reshape(of.K, -1)
    if sparse.issparse(of.columns):
        is_own = of.K == 1 or of.outputs[:, None] == of.outputs
        np.copyto(hessian, _gram_of_sparse(of, of.by_row, curvature.ravel()), where=is_own)
        return hessian
    roots = np.sqrt(curvature)
    if of.K == 1:
        return _gram(of.columns, roots, 0, hessian.dtype)
    for output in range(of.K):
        own = (of.outputs == output).nonzero()[0]
        hessian[own[:, None], own] = _gram(of.columns[of.places[own]], roots, output, hessian.dtype)
    return hessian


def _shared_part(of: Predictors, roots: Array) -> Array:
    """The Gram matrix of all coordinates' columns, each times its predictor's row of `roots`."""
    columns = of.columns[of.places]
    if not sparse.issparse(columns):
        return _gram(columns, roots, of.outputs, np.float32)
    columns.data *= roots[of.outputs.repeat(np.diff(columns.indptr)), columns.indices]
    return _gram_of_sparse(of, columns.T.tocsr(), np.ones(of.design.n)).astype(np.float32)


def _gram_of_sparse(of: Predictors, by_row: Matrix, weights: Array) -> Array:
    half = np.zeros((len(of), len(of)))
    _add_pairs(of.is_tiny, entries_of(by_row), weights, half)
    return half + half.T


def _gram(columns: Array, roots: Array, outputs: Array | int, dtype: DTypeLike) -> Array:
    k, n = columns.shape
    parts = spans(n, max(CACHED_CELLS // 2 // (k or 1), 2 * k))
    blocks = (np.multiply(columns[:, span], roots[outputs, span], dtype=dtype) for span in parts)
    return reduce(np.add, (block @ block.T for block in blocks))
