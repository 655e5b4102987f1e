"""The loss's Hessian on a working set's coordinates, at one point."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import CACHED_CELLS, dense, spans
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


def rough_hessian(of: Predictors, eta: Array, least: Array) -> Array:
    """In single precision, and by symmetric products where the loss has the structure for them."""
    loss, k = of.loss, len(of)
    if (parts := loss.hessian_by_row(eta)) is not None:
        diagonal, factor = parts
        shared = _gram(of.columns[of.places], factor * np.sqrt(loss.weights), of.outputs)
        return _with_own_blocks(of, -shared, diagonal - factor * factor + least)
    if of.K == 1 and not loss.has_diagonal_hessian and k * eta.size < 8 * BATCH_CELLS:
        blocks = spans(k, CACHED_CELLS // 8 // eta.size + 8)
        roots: list[Any] = [loss.hessian_root(eta, dense(of.columns[span])) for span in blocks]
        if roots[0] is not None:
            root = np.concatenate(roots, dtype=np.float32)
            hessian = root @ root.T
            hessian.flat[:: k + 1] += loss.average(least) * of.norms**2
            return hessian
    return exact_hessian(of, eta, least, np.float32)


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
