"""`stability`: how often each column is selected on half of the rows.

The method and its bound are those of Meinshausen and Bühlmann (2010). The halves come in disjoint
pairs, with which the bound holds for any number of them (Shah and Samworth 2013).
"""

import numpy as np

from problems.data.inputs import Array, as_count, as_number
from problems.data.matrices import spans
from problems.errors import InputError, Unsupported
from problems.estimator import Estimator
from workbench.backends.candidate import Deadline
from workbench.certificates.certify import require_estimator
from workbench.inference.stability import Stability
from workbench.parallel import run_all
from workbench.solving.regression import Solver
from workbench.tuning.curves import HEAVY_CELLS
from workbench.tuning.grids import DefaultGrid
from workbench.tuning.largest import penalised

HIGHEST_THRESHOLD = 0.9  # the top of the range that Meinshausen and Bühlmann advise
STEP = 0.8  # from each penalty to the next: ten to a decade
MOST_HALVINGS = 12  # of a step. Columns that enter closer together than that count as tied
DEEPEST = 1e-3  # of the default grid's last penalty, where a path that is still too small ends
TASKS = 50  # enough for a progress bar and for many cores. Each is sent the whole problem


def stability(
    problem: Estimator,
    size: int | None = None,
    draws: int = 500,
    seed: int = 0,
    n_jobs: int | None = None,
    *,
    threshold: float | None = None,
) -> Stability:
    """Each column's frequency in the support where the path first has `size` columns.

    Every fit is certified, and the problem's own penalty plays no part. The columns are
    standardised, unless penalty factors rank them. By default `size` and `threshold` are such
    that at most one false selection is expected.
    """
    require_estimator(problem, "stability")
    draws, seed = as_count(draws, "draws", 2), as_count(seed, "seed", 0)
    if threshold is not None and not 0.5 < as_number(threshold, "threshold") <= 1:
        raise InputError(f"threshold must be above 0.5 and at most 1, but it is {threshold!r}.")
    lasso = penalised(problem.measured_again())
    strata, is_candidate = _strata(lasso), _candidates(lasso)
    factors = lasso.penalty_factors[lasso.per_coefficient(is_candidate)]
    if is_even := len(np.unique(factors)) == 1 and not lasso.excluded.any():
        lasso = lasso.standardised()  # or noise in large units would be selected every time
    lasso.require_minimiser(np.inf)
    count, rows = int(is_candidate.sum()), sum(len(stratum) // 2 for stratum in strata)
    size = _checked_size(size, count, rows - lasso.intercept)
    parts = spans(draws, -(-draws // TASKS))
    tasks = [(lasso, strata, is_candidate, size, seed, range(draws)[part]) for part in parts]
    is_heavy = problem.X.size >= 2 * HEAVY_CELLS  # a half has half of them
    frequency = np.sum(run_all(_tally, tasks, n_jobs, "halves", is_heavy=is_heavy), axis=0) / draws
    # Groups and ties can take a support past `size`, and the bound must count that.
    used = max(size, round(frequency.sum(), 9))
    at_certainty = used**2 / count
    for_one = np.ceil(1000 * (1 + at_certainty) / 2) / 1000  # rounded as frequencies are shown
    threshold = float(threshold or min(for_one, HIGHEST_THRESHOLD))
    # No more than the second can reach the threshold, whichever columns are favoured.
    bound = float(at_certainty / (2 * threshold - 1) if is_even else used / threshold)
    return Stability(problem, frequency, is_candidate, is_even, threshold, bound, size, draws, seed)


def _candidates(problem: Estimator) -> Array:
    """Whether the penalty decides if each column is in the model."""
    lower, upper = problem.constraints.lower, problem.constraints.upper
    is_open = (problem.l1_weights > 0) & (lower <= 0) & (upper >= 0) & (lower < upper)
    return is_open.reshape(-1, problem.d).any(axis=0) & (problem.design.norms > 0)


def _checked_size(size: int | None, candidates: int, freedom: int) -> int:
    """`freedom` is that of a half's rows."""
    if not candidates:
        raise InputError("No column both varies and is penalised, so there is nothing to select.")
    if freedom < 1:
        raise InputError("There are too few rows to fit a column on half of them.")
    if size is None:
        return max(min(int(((2 * HIGHEST_THRESHOLD - 1) * candidates) ** 0.5), freedom // 2), 1)
    if as_count(size, "size") > min(candidates, freedom):
        raise InputError(
            f"size is {size:,}, but there are {candidates:,} columns to select from, and half of "
            f"the rows can fit {freedom:,}. Use a size well below both."
        )
    return int(size)


def _strata(problem: Estimator) -> list[Array]:
    """The rows with weight, by the kinds that each half must have its share of."""
    is_left, strata = problem.weights > 0, []
    for kind, is_of_kind in problem.loss.strata().items():
        strata.append(np.flatnonzero(is_left & is_of_kind))
        is_left = is_left & ~is_of_kind
        if len(strata[-1]) < 2:
            raise InputError(f"Each half needs a row with {kind}, and y has {len(strata[-1])}.")
    return [*strata, np.flatnonzero(is_left)]


def half_of(strata: list[Array], seed: int, draw: int) -> Array:
    """The rows of one draw. Draws 2k and 2k + 1 share none."""
    pair, side = divmod(draw, 2)
    rng = np.random.default_rng([seed, pair])
    halves = [rng.permutation(rows)[side::2][: len(rows) // 2] for rows in strata]
    return np.sort(np.concatenate(halves))


def _tally(
    problem: Estimator, strata: list[Array], is_candidate: Array, size: int, seed: int, draws: range
) -> Array:
    tally = np.zeros(problem.d, dtype=int)
    for draw in draws:
        try:
            half = problem.on_rows(half_of(strata, seed, draw))
            half.require_minimiser(np.inf, "It has")
        except InputError as error:
            raise InputError(f"The half of draw {draw} cannot be used. {error}") from error
        tally[_first_support(half, is_candidate, size)] += 1
    return tally


def _first_support(half: Estimator, is_candidate: Array, size: int) -> Array:
    """Step down the path until it has `size` candidates, then bisect a step that went past."""
    solver = Solver.default(half, Deadline(None))
    grid, theta = DefaultGrid.of(half, 2, "auto"), None

    def support_at(penalty: float) -> Array:
        nonlocal theta
        fit = solver.point(penalty, theta)
        theta = fit.theta
        return fit.support[is_candidate[fit.support]]

    high = low = grid.values[0] / STEP
    if len(support := support_at(low)) > size:
        raise Unsupported(
            f"Even at the largest penalty this problem keeps {len(support):,} columns, so its "
            "path selects none. stability needs a penalty that sets coefficients to zero."
        )
    while len(support) < size and STEP * low > max(DEEPEST * grid.last_penalty, half.least_tuning):
        high, low = low, STEP * low
        support = support_at(low)
    for _ in range(MOST_HALVINGS):
        if len(support) <= size:
            break
        if len(found := support_at(middle := (high * low) ** 0.5)) < size:
            high = middle
        else:
            low, support = middle, found
    return support
