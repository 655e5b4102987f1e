"""How each Python peer is called. Everything in these functions is timed.

A peer whose path function has no intercept, weights or standardising gets them by one transformed
copy of X, which is what its estimator class would make.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.folds import Solver, cross_validate
from benchmarks.losses import THRESHOLD
from benchmarks.task import FOLDS, Task

# Iteration limits are lifted, so that the tolerance alone decides when a peer stops.
MANY = 1_000_000
# liblinear penalises its intercept. On a column this large, that moves the objective by under 1e-8.
INTERCEPT_SCALING = 1e3


@dataclass(frozen=True)
class Plain:
    """A task as an unweighted problem in which only sparse X still needs its intercept."""

    X: Any
    y: np.ndarray
    scales: np.ndarray | None = None
    needs_intercept: bool = False

    @property
    def implicit_centring(self) -> dict[str, np.ndarray]:
        if not self.needs_intercept:
            return {}
        return {"X_offset": self.X.mean(axis=0).A1, "X_scale": np.ones(self.X.shape[1])}

    def in_original_units(self, coefs: np.ndarray) -> np.ndarray:
        return coefs if self.scales is None else coefs / self.scales


def plain(task: Task) -> Plain:
    X, y, weights, scales = task.X, task.y, task.weights, None
    if not task.intercept:
        return Plain(X, y)
    y = y - np.average(y, weights=weights)
    if sparse.issparse(X):
        return Plain(X, y, needs_intercept=True)
    shares = np.full(len(y), 1 / len(y), X.dtype) if weights is None else weights / weights.sum()
    X = np.subtract(X, shares @ X, order="F")
    if weights is not None:
        roots = np.sqrt(shares * len(y))
        X *= roots[:, None]
        y *= roots
    if task.standardize:
        scales = np.sqrt(np.einsum("ij,ij->j", X, X) / len(y))
        X /= scales
    return Plain(X, y, scales)


def one_by_one(task: Task, model_at: Callable[[float], Any]) -> np.ndarray:
    """For an estimator that has no path."""
    models = (model_at(penalty).fit(task.X, task.y) for penalty in task.penalties)
    return np.array([np.r_[model.intercept_, model.coef_.ravel()] for model in models])


def scikit_learn(task: Task, tol: float) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression, QuantileRegressor, enet_path

    if task.loss == "logistic":
        model = LogisticRegression(
            l1_ratio=1,
            solver="liblinear",
            fit_intercept=task.intercept,
            intercept_scaling=INTERCEPT_SCALING,
            tol=tol,
            max_iter=1_000,
            random_state=0,
        )
        return one_by_one(task, lambda alpha: model.set_params(C=1 / (alpha * len(task.y))))
    if task.loss == "quantile":
        return one_by_one(task, lambda alpha: QuantileRegressor(alpha=alpha))
    data = plain(task)
    _, coefs, _ = enet_path(
        data.X,
        data.y,
        alphas=task.penalties,
        l1_ratio=task.l1_ratio,
        # The defaults of its path function and of its estimator.
        precompute="auto" if len(task.penalties) > 1 else False,
        copy_X=False,
        tol=tol,
        max_iter=MANY,
        **data.implicit_centring,
    )
    return data.in_original_units(coefs.T)


def lasso_cv(task: Task, tol: float) -> np.ndarray:
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    splitter = PredefinedSplit(task.folds)
    model = LassoCV(alphas=task.penalties, cv=splitter, n_jobs=2, tol=tol, max_iter=MANY)
    errors = model.fit(task.X, task.y).mse_path_.reshape(-1, FOLDS)
    return np.average(errors, axis=1, weights=np.bincount(task.folds))


def lars(task: Task, _: float) -> Any:
    from scipy.interpolate import interp1d
    from sklearn.linear_model import lars_path

    data = plain(task)
    knots, _, coefs = lars_path(
        data.X, data.y, method="lasso", Gram="auto", max_iter=MANY, copy_X=False
    )
    # A generator, so that reading the path at the scored penalties is not timed.
    return (interp1d(knots, coefs)(min(penalty, knots[0])) for penalty in task.penalties)


def celer(task: Task, tol: float) -> np.ndarray:
    from celer import celer_path

    if task.loss == "logistic":  # its loss is a sum, and its tolerance is relative to that
        alphas = len(task.y) * np.array(task.penalties)
        coefs = celer_path(task.X, 2 * task.y - 1, "logreg", alphas=alphas, tol=tol, use_PN=True)[1]
        return np.c_[np.zeros(len(alphas)), coefs.T]
    data = plain(task)
    size = task.group_size
    _, coefs, _ = celer_path(
        data.X,
        data.y,
        "lasso" if size == 1 else "grouplasso",
        alphas=(np.sqrt(size) * np.array(task.penalties)).astype(data.X.dtype),
        l1_ratio=task.l1_ratio,
        groups=size,
        prune=True,
        tol=tol,
        max_iter=1_000,
        **data.implicit_centring,
    )
    return data.in_original_units(coefs.T)


def skglm(task: Task, tol: float) -> np.ndarray:
    from skglm import (
        ElasticNet,
        GeneralizedLinearEstimator,
        GroupLasso,
        Lasso,
        SparseLogisticRegression,
    )
    from skglm.datafits import Huber
    from skglm.penalties import L1
    from skglm.solvers import AndersonCD

    if task.loss == "logistic":
        options = {"tol": tol, "max_iter": 1_000, "fit_intercept": task.intercept}
        return one_by_one(task, lambda alpha: SparseLogisticRegression(alpha, **options))
    if task.loss == "huber":
        solver = AndersonCD(tol=tol, max_iter=1_000, warm_start=True)
        robust = GeneralizedLinearEstimator(Huber(THRESHOLD), solver=solver)
        return one_by_one(task, lambda alpha: robust.set_params(penalty=L1(alpha)))
    data = plain(task)
    options = {"tol": tol, "max_iter": 1_000, "fit_intercept": data.needs_intercept}
    if task.group_size > 1:
        model = GroupLasso(task.group_size, warm_start=True, **options)
        alphas = np.sqrt(task.group_size) * np.array(task.penalties)
        return np.array([model.set_params(alpha=a).fit(data.X, data.y).coef_ for a in alphas])
    ratio = task.l1_ratio
    model = Lasso(**options) if ratio == 1 else ElasticNet(l1_ratio=ratio, **options)
    if len(task.penalties) == 1:
        model.alpha = task.penalties[0]
        return data.in_original_units(model.fit(data.X, data.y).coef_[None])
    coefs = model.path(data.X, data.y, task.penalties)[1]
    return data.in_original_units(coefs[: data.X.shape[1]].T)


def adelie(task: Task, tol: float) -> Any:
    import adelie as ad

    X, d = task.X, task.X.shape[1]
    data = plain(task) if task.standardize else Plain(X, task.y)
    boxes = None
    if task.bound is not None:
        bound = np.array([task.bound])
        boxes = [ad.constraint.box(-bound, bound) for _ in range(d)]
    y, penalties, options = data.y, np.array(task.penalties), {}
    families = {
        "squares": lambda: ad.glm.gaussian(y, weights=task.weights),
        "logistic": lambda: ad.glm.binomial(y),
        "poisson": lambda: ad.glm.poisson(y),
        "cox": lambda: ad.glm.cox(0 * y[:, 0], *y.T.copy(), tie_method="breslow"),
        "responses": lambda: ad.glm.multigaussian(y),
    }
    if task.loss == "responses":  # it divides the loss by K, and weighs a group by sqrt(K)
        penalties /= y.shape[1] ** 1.5
    elif task.loss != "squares":
        options["irls_tol"] = tol
    state = ad.grpnet(
        ad.matrix.sparse(X) if sparse.issparse(X) else data.X,
        families[task.loss](),
        constraints=boxes,
        groups=np.arange(0, d, task.group_size),
        alpha=task.l1_ratio,
        lmda_path=penalties,
        intercept=task.intercept and task.loss != "cox",
        tol=tol,
        max_iters=MANY,
        early_exit=False,
        progress_bar=False,
        **options,
    )
    if task.loss == "squares":
        return data.in_original_units(state.betas)
    rows = zip(state.intercepts, state.betas, strict=False)  # laid out off the clock
    return (np.c_[intercept, betas.toarray().reshape(d, -1).T] for intercept, betas in rows)


def spgl1(task: Task, tol: float) -> np.ndarray:
    from spgl1 import spg_lasso

    data = plain(task)
    return spg_lasso(data.X, data.y, task.radius, opt_tol=tol, iter_lim=MANY)[0]


def solve_in_cvxpy(task: Task, **options: Any) -> np.ndarray:
    """Build the lasso as a CVXPY user writes it, and solve it."""
    import cvxpy as cp

    n, d = task.X.shape
    coef, intercept = cp.Variable(d), cp.Variable()
    loss = cp.sum_squares(task.y - task.X @ coef - intercept) / (2 * n)
    cp.Problem(cp.Minimize(loss + task.penalties[0] * cp.norm1(coef))).solve(**options)
    return coef.value


def osqp(task: Task, tol: float) -> np.ndarray:
    return solve_in_cvxpy(task, solver="OSQP", eps_abs=tol, eps_rel=tol, max_iter=MANY)


def clarabel(task: Task, tol: float) -> np.ndarray:
    return solve_in_cvxpy(task, solver="CLARABEL", tol_gap_abs=tol, tol_gap_rel=tol, tol_feas=tol)


@dataclass(frozen=True)
class Peer:
    """`solvers` maps each kind of work to its entry point; R's are in glmnet.R."""

    package: str
    solvers: dict[str, Solver]
    ladder: tuple[float, ...]
    takes_bounds: bool = False
    losses: tuple[str, ...] = ()  # besides least squares

    def takes(self, task: Task) -> bool:
        if task.loss == "logistic" and self.package == "celer" and task.intercept:
            return False
        return task.loss in ("squares", *self.losses) and (task.bound is None or self.takes_bounds)


def decades(loosest: int, tightest: int) -> tuple[float, ...]:
    return tuple(10.0**-power for power in range(loosest, tightest + 1))


def with_folds(solver: Solver) -> dict[str, Solver]:
    return {"penalties": solver, "folds": partial(cross_validate, solver)}


SHARED_LOSSES = ("logistic", "poisson", "cox", "responses")
PEERS = {
    "scikit-learn": Peer(
        "sklearn",
        {"penalties": scikit_learn, "folds": lasso_cv},
        decades(1, 12),
        losses=("logistic", "quantile"),
    ),
    "celer": Peer("celer", with_folds(celer), decades(1, 12), losses=("logistic",)),
    "skglm": Peer("skglm", with_folds(skglm), decades(1, 12), losses=("logistic", "huber")),
    "adelie": Peer("adelie", with_folds(adelie), decades(3, 18), True, SHARED_LOSSES),
    "glmnet": Peer("glmnet", {}, decades(3, 18), True, (*SHARED_LOSSES, "multinomial")),
    "spgl1": Peer("spgl1", {"radius": spgl1}, decades(1, 12)),
    "lars_path": Peer("sklearn", {"knots": lars}, (0.0,)),
    "CVXPY with OSQP": Peer("cvxpy", {"penalties": osqp}, decades(2, 10)),
    "CVXPY with Clarabel": Peer("cvxpy", {"penalties": clarabel}, decades(4, 10)),
}
