"""Which model suits a working set, and how many lambdas it takes at once."""

import numpy as np

from workbench import costs
from workbench.backends.lanes import WIDTH
from workbench.backends.native.least_squares import TINY_CELLS
from workbench.backends.native.newton.predictors import Predictors
from workbench.backends.native.newton.responses import SharedGram
from workbench.backends.native.newton.reweighted import MOST_FOR_HESSIAN
from workbench.backends.native.newton.shared import BlendedHessians, SharedHessian, SparseHessian
from workbench.backends.native.newton.swept import OwnCurvatures, Swept

WIDEST = 2.5  # coordinates for each entry of a column, up to which a Hessian pays on the benchmark
FEW_ROWS = 128  # with which compiled sweeps cost less than Python's share of a step
FULLEST_ROW = 50  # sparse entries, beyond which their pairs cost more than the sweeps they save
SWEEPS_PER_STEP = 20  # with both sets of lanes, as counted on the benchmark
PER_ROW = 10  # what a row's residual costs, in entries


def model_for(predictors: Predictors) -> tuple[type[Swept], int]:
    """Twice the lambdas take fewer steps each and more sweeps, so they need sweeps to be cheap."""
    k, (m, n), entries = len(predictors), predictors.columns.shape, predictors.columns.size
    step = costs.ROUND + entries + PER_ROW * n * predictors.K
    kind: type[Swept]
    if not _affords_hessian(predictors):
        kind, read = OwnCurvatures, 2 * entries * k // max(m, 1)
    elif predictors.loss.power == 2:
        kind, read = SharedGram, k * m
    else:
        kind, read = SharedHessian, k * k
    if SWEEPS_PER_STEP * read <= step:
        return BlendedHessians if kind is SharedHessian else kind, 2 * WIDTH
    if _affords_sparse_hessian(predictors):
        return SharedGram if predictors.loss.power == 2 else SparseHessian, WIDTH
    return kind, WIDTH


def _affords_sparse_hessian(predictors: Predictors) -> bool:
    """Its rows read a point that is in the cache, where a column reads and writes all of eta."""
    loss = predictors.loss
    is_shared = loss.power == 2 or (predictors.K == 1 and loss.has_diagonal_hessian)
    if not (is_shared and predictors.has_sparse_gram):
        return False
    pairs, entries = predictors.gram_work
    return bool(entries + pairs / SWEEPS_PER_STEP < costs.INDEXED * predictors.columns.size)


def _affords_hessian(predictors: Predictors) -> bool:
    """A visit reads a column twice, or else a row of the Hessian once, and needs more steps."""
    k, loss, (m, n) = len(predictors), predictors.loss, predictors.columns.shape
    entries, is_sparse = predictors.columns.size, not isinstance(predictors.columns, np.ndarray)
    if loss.power == 2:
        return bool(m <= MOST_FOR_HESSIAN and m * m < 2 * entries)
    if k > MOST_FOR_HESSIAN:
        return False
    if not loss.has_diagonal_hessian and loss.hessian_by_row(loss.null_predictor) is None:
        # Forming it takes a dense eta for each coordinate, which may cost a hundred sweeps.
        return bool(k * predictors.K * n < 100 * max(entries * predictors.K, TINY_CELLS))
    is_cheaper = WIDEST * entries > k * m and (predictors.is_tiny or n > FEW_ROWS)
    return bool(is_cheaper and (not is_sparse or entries * k < FULLEST_ROW * n * m))
