"""Which method suits a problem's shape and the number of times that it will be solved."""

from enum import Enum, auto

from workbench.backends.native.least_squares import TINY_WIDTH, LeastSquares
from workbench.backends.native.penalty import BoundedPenalty

FEW_CELLS = 50_000  # with which every step of the active set can look at all columns
FEW_COLUMNS = 256
FEW_COLUMNS_FOR_A_PATH = 450
MANY_CELLS = 4e6
MANY_IN_PLAY = 600  # columns
VERY_TALL = 8  # rows per column
MOST_CELLS_FOR_QR = 50_000_000  # of X, which is copied densely a few times, at 400 MB each


class Use(Enum):
    ONCE = auto()
    REPEATEDLY = auto()  # at a few lambdas, or from a start that is nearly right
    PATH = auto()


def takes_whole_gram(loss: LeastSquares, use: Use) -> bool:
    """Whether to work on the Gram matrix of all columns from the start."""
    if loss.design is None or loss.is_sparse:
        return False
    d, is_tall = len(loss.norms), loss.design.is_tall
    if use is Use.PATH:
        return is_tall or d <= FEW_COLUMNS_FOR_A_PATH
    return d <= TINY_WIDTH or (is_tall and loss.design.has_gram)


def has_outgrown_columns(loss: LeastSquares, count: int) -> bool:
    """Whether a working set of this many columns had better move to the whole Gram matrix."""
    return loss.design is not None and loss.design.is_tall and 2 * count > loss.design.d


def has_outgrown_rows(loss: LeastSquares, count: int) -> bool:
    """Whether descent had better move to the compressed loss than copy this many long columns."""
    return has_outgrown_columns(loss, count) and len(loss.ones) > VERY_TALL * len(loss.norms)


def is_brief(loss: LeastSquares, penalty: BoundedPenalty, use: Use) -> bool:
    """Whether the active set will take too few steps to repay a Gram matrix."""
    is_plain = loss.design is not None and not (loss.is_sparse or penalty.has_ridge)
    return is_plain and use is not Use.PATH


def starts_by_descent(loss: LeastSquares, use: Use) -> bool:
    """A Cholesky factor pays for itself over many lambdas, or where there are few columns."""
    n, d = loss.matrix.shape
    is_large_and_wide = n * d >= MANY_CELLS and 4 * d > n and not takes_whole_gram(loss, use)
    return d > FEW_COLUMNS and (loss.is_sparse or (use is Use.ONCE and is_large_and_wide))


def affords_qr(loss: LeastSquares) -> bool:
    return len(loss.response) * len(loss.norms) <= MOST_CELLS_FOR_QR


def is_wide_ridge(loss: LeastSquares, in_play: BoundedPenalty) -> bool:
    """Whether a ridge has let in so many columns that it is cheaper to factorise the rows."""
    return in_play.has_ridge and len(in_play.ridge) > max(3 * len(loss.ones), MANY_IN_PLAY)
