"""Which method suits a problem's shape and the number of times that it will be solved."""

from enum import Enum, auto

import numpy as np

from problems.data.inputs import Array
from workbench import costs
from workbench.backends.native.least_squares import TINY_WIDTH, LeastSquares
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.sparse_gram import gram_work

FEW_CELLS = costs.ROUND // costs.ROUNDS  # with which the active set can look at all columns
LONGEST_ROW = 12  # entries, up to which one fit repays a sparse Gram matrix. Timed on text
LARGEST_GRAM = 8  # times the entries of a sparse X, where a sweep costs as much on either
SWEEPS_PER_LAM = 40  # as dear as descent along an elastic net's path, timed at ratios 0.01 to 0.5


class Use(Enum):
    ONCE = auto()
    REPEATEDLY = auto()  # at a few lambdas, or from a start that is nearly right
    PATH = auto()


def _has_small_gram(loss: LeastSquares) -> bool:
    """Whether writing and reading it costs less than a round, however few the rows."""
    return 2 * len(loss.norms) ** 2 <= costs.ROUND


def follows_path_by_columns(loss: LeastSquares) -> bool:
    """Whether a step of the homotopy, two products with each column, beats a Gram matrix's."""
    n, d = loss.matrix.shape
    return not loss.is_sparse and d > 2 * n and not _has_small_gram(loss)


def takes_whole_gram(loss: LeastSquares, use: Use) -> bool:
    """Whether to work on the Gram matrix of all columns from the start."""
    if loss.design is None or loss.is_sparse:
        return False
    d, is_tall = len(loss.norms), loss.design.is_tall
    if use is Use.PATH:
        return is_tall or _has_small_gram(loss)
    return d <= TINY_WIDTH or (is_tall and loss.design.has_gram)


def takes_sparse_gram(loss: LeastSquares, use: Use) -> bool:
    """Whether to sum a sparse design's rows away, at a product for each pair of entries in one."""
    matrix, (n, d) = loss.matrix, loss.matrix.shape
    longest = LONGEST_ROW * (10 if use is Use.PATH else 1)
    if loss.design is None or not loss.is_sparse or n < 2 * d or matrix.nnz > longest * n:
        return False
    pairs, entries = gram_work(matrix)
    return bool(pairs <= longest * matrix.nnz and entries <= LARGEST_GRAM * matrix.nnz)


def has_few_left_out(loss: LeastSquares, count: int) -> bool:
    """Whether sweeps over the other sparse columns cost less than checking them. Timed on text."""
    return loss.is_sparse and loss.price(1) > 0 and 3 * count > len(loss.norms)


def has_outgrown_columns(loss: LeastSquares, count: int) -> bool:
    """Whether a working set of this many columns had better move to the whole Gram matrix."""
    return loss.design is not None and loss.design.is_tall and 2 * count > loss.design.d


def is_worth_compressing(loss: LeastSquares) -> bool:
    """Whether the rows are so many that a square root of the Gram matrix repays its eigenvalues."""
    return len(loss.ones) > 4 * len(loss.norms)


def has_outgrown_rows(loss: LeastSquares, count: int) -> bool:
    """Whether descent had better move to the compressed loss than copy this many long columns."""
    return has_outgrown_columns(loss, count) and is_worth_compressing(loss)


def is_brief(loss: LeastSquares, penalty: BoundedPenalty, use: Use) -> bool:
    """Whether the active set will take too few steps to repay a Gram matrix."""
    is_plain = loss.design is not None and not (loss.is_sparse or penalty.has_ridge)
    return is_plain and use is not Use.PATH


def starts_by_descent(loss: LeastSquares, use: Use) -> bool:
    """A Cholesky factor pays for itself over many lambdas, or where there are few columns."""
    n, d = loss.matrix.shape
    if costs.cholesky(d) <= costs.ROUNDS * costs.ROUND:
        return False
    is_large = costs.products(loss.matrix, 1) >= costs.ROUNDS * costs.ROUND
    is_large_and_wide = is_large and 4 * d > n and not takes_whole_gram(loss, use)
    return loss.is_sparse or (use is Use.ONCE and is_large_and_wide)


def has_outgrown_factor(loss: LeastSquares, in_play: BoundedPenalty) -> bool:
    """Whether descent should take over from the active set. A ridge needs a factor per lambda."""
    count = len(in_play.weights)
    factor, sweep = costs.cholesky(count), costs.sweep(count * len(loss.ones), count, False)
    if factor <= costs.ROUNDS * costs.ROUND:
        return False
    return loss.is_sparse or (in_play.has_ridge and factor > SWEEPS_PER_LAM * sweep)


def affords_qr(loss: LeastSquares) -> bool:
    """It holds up to eight dense copies of X."""
    return 8 * len(loss.response) * len(loss.norms) <= costs.LARGEST_ARRAY


def suits_the_dual(loss: LeastSquares, in_play: BoundedPenalty, x: Array) -> bool:
    """Whether a ridge's support is dear to factorise, and its rows far fewer and cheap."""
    n, support = len(loss.ones), int(np.count_nonzero((x != 0) | (in_play.weights == 0)))
    is_dear = support > 2 * n and costs.cholesky(support) > costs.ROUND / 4
    return is_dear and not loss.is_sparse and costs.cholesky(n) <= costs.ROUNDS * costs.ROUND


def is_wide_ridge(loss: LeastSquares, in_play: BoundedPenalty) -> bool:
    """Whether a ridge has let in so many columns that it is cheaper to factorise the rows."""
    count = len(in_play.ridge)
    is_wide = in_play.has_ridge and count > 3 * len(loss.ones)
    return is_wide and costs.cholesky(count) > 3 * costs.ROUNDS * costs.ROUND
