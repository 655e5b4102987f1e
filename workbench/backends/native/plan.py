"""Which method suits a problem's shape and the number of times that it will be solved."""

from enum import Enum, auto

from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import Penalty

SMALL_GRAM_WORK = 2e6  # n d^2, below which picking columns costs more than it saves
FEW_COLUMNS = 256
FEW_COLUMNS_FOR_A_PATH = 450
MANY_CELLS = 4e6
MANY_IN_PLAY = 600  # columns


class Use(Enum):
    ONCE = auto()
    REPEATEDLY = auto()  # at a few levels, or from a start that is nearly right
    PATH = auto()


def takes_whole_gram(loss: LeastSquares, use: Use) -> bool:
    """Whether to work on the Gram matrix of all columns from the start."""
    if loss.data is None or loss.is_sparse:
        return False
    (n, d), is_tall = loss.matrix.shape, loss.data.is_tall
    if use is Use.PATH:
        return is_tall or d <= FEW_COLUMNS_FOR_A_PATH
    return n * d * d <= SMALL_GRAM_WORK or (is_tall and loss.data.has_gram)


def starts_by_descent(loss: LeastSquares, use: Use) -> bool:
    """A Cholesky factor pays for itself over many levels, or where there are few columns."""
    n, d = loss.matrix.shape
    is_large_and_wide = n * d >= MANY_CELLS and 4 * d > n and not takes_whole_gram(loss, use)
    return d > FEW_COLUMNS and (loss.is_sparse or (use is Use.ONCE and is_large_and_wide))


def is_wide_ridge(loss: LeastSquares, in_play: Penalty) -> bool:
    """Whether a ridge has let in so many columns that it is cheaper to factorise the rows."""
    return len(in_play.ridge) > max(3 * len(loss.ones), MANY_IN_PLAY) and bool(in_play.ridge.any())
