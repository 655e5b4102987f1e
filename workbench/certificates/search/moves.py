"""The least move of a dual point that takes given defects out of some columns' correlations."""

from contextlib import suppress

import numpy as np
from scipy import sparse

from problems.data.constraints import row_sizes
from problems.data.inputs import Array, Matrix
from problems.form import Role
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.search.limits import movable_entries

MOST_DENSE_CELLS = 1_000_000  # of columns that are made dense, where X does not hold them so
MOST_ITERATIONS = 2_000
SPARSE_ROW = 8  # entries in a row of the coupling, on average: differences of order six
SHIFT = 1e-6  # on a unit diagonal: Woodbury's identity loses digits as its inverse square
REFINEMENTS, ENOUGH = 50, 1e-6  # of the defects, which start within a few digits of rounding


def least_move(
    dual: Dual, chosen: Array, defects: Array, coupling: Matrix | None
) -> tuple[Array, Array]:
    """The new z, and the fall m in the multipliers, where A'du + coupling' m = defects."""
    points, A = dual.points, dual.points.A
    units = A.units(chosen)
    coupling = sparse.csr_array((0, len(chosen))) if coupling is None else coupling[:, chosen]
    coupling = coupling @ sparse.diags_array(1 / units)
    lengths = row_sizes(coupling)
    coupling = sparse.diags_array(1 / lengths) @ coupling
    if points.loss.power is None or A.outputs > 1:
        found = [
            _newton_step(dual, k, chosen, coupling, each / units) for k, each in enumerate(defects)
        ]
        z, falls = map(np.stack, zip(*found, strict=True))
        return z, falls / lengths
    # For least squares the move is exact, and is found without squaring the condition number.
    if points.limit is not None and points.form.role is Role.BAND:
        entries, z = movable_entries(points.limit, dual.z), dual.z.copy()
        block = points.limit.effects(A.centred_columns(chosen), entries) / A.norms[entries]
        system = np.hstack([block / units[:, None], coupling.toarray().T])
        moves = _least_norm(system, (defects / units).T, A).T
        z[:, entries] -= moves[:, : len(entries)] / A.norms[entries]
        return z, moves[:, len(entries) :] / lengths
    n = A.design.n
    if _is_too_large(A, chosen, coupling):
        moves = _iterate(A, chosen, coupling, defects / units)
    else:
        block = A.centred_columns(chosen) * A.root_weights / units[:, None]
        moves = _beside_rows(block, coupling, (defects / units).T, A).T
    if points.loss.intercept:  # the columns are centred only to the rounding in their means
        moves[:, :n] -= np.outer(moves[:, :n] @ A.root_weights, A.root_weights)
    root = np.where(A.root_weights > 0, A.root_weights, np.inf)
    return dual.z - moves[:, :n] / root, moves[:, n:] / lengths


def _is_too_large(A: LinearMap, chosen: Array, coupling: Matrix) -> bool:
    cells = (A.design.n * A.outputs + coupling.shape[0]) * len(chosen)
    if A.design.diagonal is not None and not coupling.shape[0]:  # a few iterations will do
        return cells > MOST_DENSE_CELLS / 100
    return (A.design.is_sparse or A.outputs > 1) and cells > MOST_DENSE_CELLS


def _beside_rows(block: Array, coupling: Matrix, targets: Array, A: LinearMap) -> Array:
    """`_least_norm` for the system [block, coupling'], which a long D would make d by d.

    Its normal matrix is sparse but for the block, which Woodbury's identity takes apart.
    """
    (count, n), rows = block.shape, coupling.shape[0]
    if rows > 2 * n and rows * count > MOST_DENSE_CELLS / 4 and coupling.nnz < SPARSE_ROW * rows:
        from scipy.sparse.linalg import splu

        factor = splu(sparse.csc_array(coupling.T @ coupling + SHIFT * sparse.eye_array(count)))
        solved, w, left = factor.solve(block), np.zeros(targets.shape), targets
        inverse = np.linalg.inv(np.eye(n) + block.T @ solved)
        for _ in range(REFINEMENTS):
            w += factor.solve(left) - solved @ (inverse @ (solved.T @ left))
            left = targets - block @ (block.T @ w) - coupling.T @ (coupling @ w)
            if np.linalg.norm(left) <= ENOUGH * np.linalg.norm(targets):
                return np.vstack([block.T @ w, coupling @ w])
    return _least_norm(np.hstack([block, coupling.toarray().T]), targets, A)


def _least_norm(system: Array, targets: Array, A: LinearMap) -> Array:
    """By the normal equations where they are well conditioned, since that is far quicker."""
    if len(system) <= system.shape[1]:
        products = system @ system.T
        with suppress(np.linalg.LinAlgError):
            if np.linalg.cholesky(products).diagonal().min(initial=1.0) > 1e-3:
                return system.T @ np.linalg.solve(products, targets)
    from scipy.linalg import lstsq

    # By pivoted QR: the default driver's SVD can put a zero singular value above the cut-off.
    cut_off = A.design.rounding / 4
    return lstsq(system, targets, cut_off, check_finite=False, lapack_driver="gelsy")[0]


def _iterate(A: LinearMap, chosen: Array, coupling: Matrix, defects: Array) -> Array:
    from scipy.sparse.linalg import LinearOperator, lsqr

    n, root, scale = A.design.n, A.root_weights, (A.norms[chosen] > 0) / A.units(chosen)
    block, centres = A.design.matrix[:, chosen], A.centres[chosen]
    system = LinearOperator(
        (len(chosen), n + coupling.shape[0]),
        lambda v: scale * ((root * v[:n]) @ block - (root @ v[:n]) * centres) + v[n:] @ coupling,
        lambda v: np.r_[root * (block @ (scale * v) - centres @ (scale * v)), coupling @ v],
        dtype=float,
    )
    options = {"atol": 1e-12, "btol": 1e-12, "conlim": 1e12, "iter_lim": MOST_ITERATIONS}
    return np.stack([lsqr(system, defect, **options)[0] for defect in defects])


def _newton_step(
    dual: Dual, k: int, chosen: Array, coupling: Matrix, defects: Array
) -> tuple[Array, Array]:
    """For point k, with the move measured by the loss's curvature. Intercepts count as columns."""
    from scipy.sparse.linalg import LinearOperator, minres

    loss, A, count = dual.points.loss, dual.points.A, len(chosen)
    eta, z, intercepts = dual.points.fitted.eta[k], dual.z[k], A.outputs * loss.intercept
    scale = (A.norms[chosen] > 0) / A.units(chosen)
    owners = chosen // A.design.d == np.arange(A.outputs)[:, None]

    def move(v: Array) -> Array:
        """Of eta, for a row of unit coefficients and intercepts each."""
        x = v[:, :count] * scale
        shifts = (v[:, count:] if intercepts else 0.0) - (x * A.centres[chosen]) @ owners.T
        moves = A.fitted(x, chosen).reshape(len(v), A.outputs, -1) + shifts[..., None]
        return moves.reshape(len(v), *loss.shape)

    def effect(v: Array) -> Array:
        """On the equations: the Hessian, and the multipliers' share."""
        du = (loss.dual_metric(eta, z, move(v)) * A.root_weights).reshape(len(v), A.outputs, -1)
        on_columns = A.correlations(du.reshape(len(v), -1), chosen) * scale
        on_columns += (v[:, :count] @ coupling.T) @ coupling
        return np.hstack([on_columns, (du @ A.root_weights)[:, :intercepts]])

    sums = np.ravel(loss.dual_residual(z) @ loss.weights)[:intercepts]
    targets, v = np.r_[defects, sums], np.zeros(count + intercepts)
    if np.isfinite(targets).all() and np.isfinite(z).all():
        if _is_too_large(A, chosen, coupling):
            system = LinearOperator((len(v),) * 2, lambda v: effect(v[None])[0], dtype=float)
            v = minres(system, targets, rtol=1e-10, maxiter=MOST_ITERATIONS)[0]
        elif np.isfinite(hessian := effect(np.eye(len(v)))).all():
            sizes = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
            v = np.linalg.lstsq(hessian / np.outer(sizes, sizes), targets / sizes)[0] / sizes
    return loss.dual_step(eta, z, move(v[None])[0]), coupling @ v[:count]
