"""Whether a loss falls for ever along coefficients that nothing holds back.

Then the problem has no minimiser. For logistic regression that is complete or quasi-complete
separation (Albert and Anderson 1984). With M the loss's `recession` times the free columns, it is
a direction v with M v >= 0 and M v != 0, which a linear program finds (Konis 2007).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from problems.data.constraints import LINEAR_PROGRAM
from problems.data.inputs import EPS, Array, Matrix
from problems.data.matrices import dense
from problems.data.sparse_rows import small_null_space
from problems.errors import listed
from problems.form import Form
from problems.penalties import L1Penalty

ROUNDING = 32 * EPS  # in a margin, per unit of its row's and the direction's sizes
NOTICEABLE = 1e3 * ROUNDING
MOST_NEWTON_STEPS = 20  # a margin grows by one in each, and exp(-20) is below the root of EPS
MOST_NEWTON_COLUMNS = 3_000  # whose eigenvalues take seconds
MOST_NAMED = 8
QUICK_PROGRAM = 64  # unknowns: a dense linear program in ten times as many takes minutes


def why_no_minimiser(form: Form, is_penalised: bool) -> str | None:
    """It names a few columns along which the loss never stops falling, if there are any."""
    columns = separating_columns(form, is_penalised)
    if not len(columns):
        return None
    names = listed((repr(form.design.name(j)) for j in columns), MOST_NAMED)
    one = len(columns) == 1
    subject = f"the column {names} separates" if one else f"the columns {names} together separate"
    them, growth = ("it", "its coefficient grows") if one else ("them", "their coefficients grow")
    advice = f"Penalise {them}" if is_penalised else "Use a penalty above zero"
    return (
        f"{subject} the responses, in all rows or in some, so the "
        f"{form.loss.name} loss falls for ever as {growth}. "
        f"{advice}, bound {them} with lower and upper, or drop {them}."
    )


def separating_columns(form: Form, is_penalised: bool) -> Array:
    """Those of X, the most important first. There are none if a minimiser exists."""
    pieces = _on_null_space(form, is_penalised)
    if pieces is not None and not len(separating_columns(pieces, is_penalised=False)):
        return np.arange(0)
    cone = Directions.of(form, is_penalised)
    if cone is None:
        return np.arange(0)
    proof = cone.complete_direction() if len(cone.owners) > QUICK_PROGRAM else None
    if (hint := cone.suspect() if proof is None else proof) is None:
        return np.arange(0)
    ranked, count = cone.columns_of(hint, 0.0), MOST_NAMED
    while (v := cone.on(ranked[:count]).direction()) is None:
        if proof is not None and count >= min(4 * MOST_NAMED, len(ranked)):
            return ranked  # a shorter list is not worth the wait
        if count >= len(ranked):
            return np.arange(0)
        count *= 4
    needed = cone.on(ranked[:count]).columns_of(v, NOTICEABLE)
    if len(needed) <= 2 * MOST_NAMED:
        for column in needed[::-1]:
            others = needed[needed != column]
            if len(others) and cone.on(others).direction() is not None:
                needed = others
    return needed


def _on_null_space(form: Form, is_penalised: bool) -> Form | None:
    """Where rows that must stay zero leave few directions, as differences do, the loss on those."""
    if form.coupling is None or form.size <= QUICK_PROGRAM or form.loss.outputs:
        return None
    lower, upper = form.box
    is_held = (is_penalised & (form.penalty.weights > 0)) | (
        np.isfinite(lower) & np.isfinite(upper)
    )
    basis = small_null_space(form.coupling[is_held[form.size :]], QUICK_PROGRAM // 4)
    if basis is None:
        return None
    design = replace(form.design, X=form.design.matrix @ basis, names=None)
    free = L1Penalty(np.zeros(design.d))
    return Form(design.measured(form.loss.null_residual), form.loss, free)


@dataclass(frozen=True)
class Directions:
    """The directions v with margins @ v >= 0 and walls @ v >= 0. Each row has a size of one."""

    margins: Matrix
    walls: Matrix  # from the bounds and constraints, and the rows of D that must stay zero
    owners: Array  # for each entry of v its column of X, or -1 for an intercept

    @classmethod
    def of(cls, form: Form, is_penalised: bool) -> "Directions | None":
        """None if it plainly has no direction."""
        design, penalty, size = form.design, form.penalty, form.size
        is_held = penalty.weights > 0
        is_held = is_penalised & (
            is_held if penalty.ridge is None else is_held | (penalty.ridge > 0)
        )
        cannot_fall, cannot_rise = (is_held | np.isfinite(each) for each in form.box)
        is_free = ~(cannot_fall & cannot_rise)[:size].reshape(-1, design.d)
        columns, outputs = np.flatnonzero(is_free.any(axis=0)), len(is_free)
        if not design.norms[columns].any() or (recession := form.loss.recession()) is None:
            return None
        if not recession[0].shape[0]:
            return None
        moves = sparse.vstack([recession[0], recession[1], -recession[1]], format="csr")
        block, units = _typical_columns(form, columns)
        owners = np.r_[columns, [-1] * form.loss.intercept].astype(int)
        sizes = abs(moves) @ np.tile(_largest(block), outputs)
        moves = sparse.diags_array(1 / np.where(sizes > 0, sizes, 1.0)) @ moves
        parts = [moves[:, k * design.n : (k + 1) * design.n] @ block for k in range(outputs)]
        margins = sparse.hstack(parts, "csr") if design.is_sparse else np.hstack(parts)

        # From v to x, which is theta and then coupling @ theta.
        places = columns, np.arange(len(columns))
        to_x = sparse.csr_array((1 / units, places), shape=(design.d, len(owners)))
        to_x = sparse.kron(sparse.eye_array(outputs), to_x, format="csr")
        if form.coupling is not None:
            to_x = sparse.vstack([to_x, form.coupling @ to_x], format="csr")
        walls = sparse.vstack([to_x[cannot_fall], -to_x[cannot_rise]], format="csr")
        walls = walls[_largest(walls) > 0]
        return cls(
            margins, sparse.diags_array(1 / _largest(walls)) @ walls, np.tile(owners, outputs)
        )

    def on(self, columns: Array) -> "Directions":
        kept = np.isin(self.owners, np.r_[columns, -1])
        margins, walls = self.margins[:, kept], self.walls[:, kept]
        return replace(self, margins=margins, walls=walls, owners=self.owners[kept])

    def columns_of(self, v: Array, least: float) -> Array:
        """The columns that have at least this share of the direction, the largest first."""
        sizes, known = np.bincount(self.owners + 1, np.abs(v))[1:], np.unique(self.owners)
        known = known[known >= 0]
        known = known[np.argsort(-sizes[known], kind="stable")]
        return known[sizes[known] >= least * sizes.max()]

    def complete_direction(self) -> Array | None:
        """One that raises every margin, if a short descent on their squared hinges finds it."""
        from scipy.optimize import minimize

        def hinges(v: Array) -> tuple[float, Array]:
            short = np.maximum(1 - self.margins @ v, 0.0)
            return short @ short / 2, -(short @ self.margins)

        v = minimize(
            hinges,
            np.zeros(len(self.owners)),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 500},
        ).x
        is_complete = (self.margins @ v).min() > NOTICEABLE * np.abs(v).sum()
        return v if is_complete and (self.walls @ v >= 0).all() else None

    def suspect(self) -> Array | None:
        """None if there is no direction even without the walls, and else a guess at one.

        None exists if M'u = 0 for some u > 0 (Stiemke 1915). Newton's method on the sum of
        log(1 + exp(-M v)) gives such a u once its step changes no margin by as much as one.
        """
        M, step = self.margins, self.margins.sum(axis=0)
        if M.shape[1] > min(MOST_NEWTON_COLUMNS, M.shape[0]):
            return step
        values, vectors = np.linalg.eigh(_gram(M, np.ones(M.shape[0])))
        is_seen = values > EPS**0.7 * values[-1]
        if np.abs(M @ vectors[:, ~is_seen]).max(initial=0.0) > NOTICEABLE:
            return step
        basis, margins = vectors[:, is_seen] / values[is_seen] ** 0.5, np.zeros(M.shape[0])
        for _ in range(MOST_NEWTON_STEPS):
            u = np.exp(-np.logaddexp(0.0, margins))
            values, vectors = np.linalg.eigh(basis.T @ _gram(M, u * (1 - u)) @ basis)
            if values.min(initial=1.0) < EPS**0.5:  # the rows that decide have faded into rounding
                break
            step = basis @ (vectors @ (u @ M @ basis @ vectors / values))
            margins += (change := M @ step)
            if change.max() < 0.5:
                return None
        return step

    def direction(self) -> Array | None:
        """The one of least l1 norm whose margins add up to one, if any.

        Rows join the program as they are violated. Each round solves for the magnified correction
        (Gleixner, Steffy and Wolter 2016), so that the solver's tolerance hides no overlap.
        """
        from scipy.optimize import linprog

        M, total, count = self.margins, self.margins.sum(axis=0), len(self.owners)
        parts, rows = np.zeros(2 * count), np.arange(0)  # v is the first half less the second
        cost, idle_rounds = np.tile(self.owners >= 0, 2) + 1e-3, 0
        while idle_rounds < 4:  # each gains ten digits
            v = parts[:count] - parts[count:]
            rounding, margins = ROUNDING * np.abs(v).sum(), M @ v
            worst = -min(margins.min(), (self.walls @ v).min(initial=0.0), total @ v - 0.5)
            if worst <= rounding:
                return v if margins.max() > NOTICEABLE * np.abs(v).sum() else None
            violated = np.setdiff1d((margins < -rounding).nonzero()[0], rows)
            rows = np.r_[rows, violated[margins[violated].argsort()[: 50 + 2 * count]]]
            idle_rounds += not len(violated)
            system = sparse.vstack(
                [sparse.csr_array(M[rows]), self.walls, sparse.csr_array(total[None])]
            )
            spare = np.r_[
                margins[rows] + rounding / 2, self.walls @ v + rounding / 2, total @ v - 1
            ]
            program = linprog(
                cost,
                A_ub=sparse.hstack([-system, system]),
                b_ub=spare / worst,
                bounds=np.c_[-parts / worst, np.full(2 * count, np.inf)],
                options=LINEAR_PROGRAM | {"time_limit": np.inf},
            )
            if not program.success:
                break
            parts += worst * program.x
        return None


def _typical_columns(form: Form, columns: Array) -> tuple[Matrix, Array]:
    """These columns over their units, and then the intercept's. Medians resist an outlier."""
    design = form.design
    block, counted, units = design.X[:, columns], design.weights > 0, np.ones(len(columns))
    centres, kept = np.zeros(len(columns)), block if counted.all() else block[counted]
    for k in range(len(columns)):
        entries = kept.data[kept.indptr[k] : kept.indptr[k + 1]] if design.is_sparse else kept[:, k]
        if design.is_centred and 2 * np.count_nonzero(entries) > np.count_nonzero(counted):
            centres[k] = np.partition(entries, len(entries) // 2)[len(entries) // 2]
        deviations = np.abs(entries - centres[k])
        deviations = deviations[deviations > 4 * EPS * np.abs(centres[k])]
        units[k] = np.median(deviations) if len(deviations) else np.abs(centres[k]) or 1.0
    ones = np.ones((design.n, int(form.loss.intercept)))
    if not design.is_sparse:
        return np.hstack([(block - centres) / units, ones]), units
    block = block - sparse.csc_array(np.ones((design.n, 1))) @ sparse.csc_array(centres[None])
    return sparse.hstack([block.multiply(1 / units), sparse.csr_array(ones)], "csr"), units


def _largest(matrix: Matrix) -> Array:
    """The largest size of an entry in each row."""
    return dense(abs(matrix).max(axis=1)).ravel()


def _gram(M: Matrix, weights: Array) -> Array:
    return dense(M.T @ (sparse.diags_array(weights) @ M))
