"""The design matrix and the intercept within a linear predictor."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from problems.patterns import Affine, NoMatch, is_close
from problems.patterns.affine import Part, scaled_rows


@dataclass(frozen=True, eq=False)
class Predictor:
    """X @ z[columns] + slopes * z[intercepts]. `columns` is d by K, and z has no other entries."""

    X: Matrix
    columns: Array
    intercepts: Array | None = None
    slopes: Array | float = 1.0

    @property
    def order(self) -> Array:
        """Where each entry of an estimator's theta sits in z."""
        return self.columns.T.ravel()

    @property
    def is_in_order(self) -> bool:
        """Whether theta is z."""
        return self.intercepts is None and bool((np.diff(self.order) == 1).all())

    def place(self, theta: Array, intercept: Array | float) -> Array:
        z = np.empty(self.columns.size + (0 if self.intercepts is None else self.intercepts.size))
        z[self.order] = theta
        if self.intercepts is not None:
            z[self.intercepts] = intercept / self.slopes
        return z


def predictor_of(eta: Affine, outputs: int, free: Array) -> Predictor:
    """eta without its offset. `free` marks the variables that only the loss involves.

    X is the user's own array if one matrix multiplies every variable but the intercept.
    """
    lead = eta.leading
    products = 0 if lead.matrix is None else lead.matrix.shape[0] * lead.columns.shape[1]
    if 1 < products < len(eta) / (2 * outputs):
        raise NoMatch  # a column broadcast against a row, which would repeat X for every row
    shift = next((part for part in eta.parts if _is_intercept(part, eta, outputs, free)), None)
    others = replace(eta, parts=tuple(part for part in eta.parts if part is not shift))
    wanted = np.ones(eta.width, dtype=bool)
    if shift is None:
        return _without_ones(Predictor(*_design(others, outputs, wanted)), free)
    wanted[shift.rows] = False
    return Predictor(*_design(others, outputs, wanted), shift.rows[:outputs], shift.scale[:outputs])


def _is_intercept(part: Part, eta: Affine, outputs: int, free: Array) -> bool:
    """Whether it adds a free variable, found nowhere else, to each of a row's predictors."""
    own, slopes = part.rows[:outputs], part.scale[:outputs]
    if part.matrix is not None or len(eta.parts) == 1 or not (free[own].all() and slopes.all()):
        return False
    is_repeated = (part.rows.reshape(-1, outputs) == own).all() and len(set(own)) == outputs
    if not (is_repeated and is_close(part.scale.reshape(-1, outputs), slopes)):
        return False
    others = replace(eta, parts=tuple(other for other in eta.parts if other is not part))
    return not others.involved()[own].any()


def _design(f: Affine, outputs: int, wanted: Array) -> tuple[Matrix, Array]:
    """X and columns, which hold each wanted variable once."""

    def covers(columns: Array) -> bool:
        return np.array_equal(np.bincount(columns.ravel(), minlength=f.width), wanted)

    if (part := f.entrywise) and outputs == 1 and covers(part.rows):  # a signal
        return sparse.diags_array(part.scale, format="csc"), part.rows[:, None]
    if all(_is_by_row(part, outputs) for part in f.parts):
        columns = np.vstack([part.columns for part in f.parts])
        if covers(columns):
            first = slice(None, None, outputs)
            blocks = [
                scaled_rows(p.matrix, p.rows[first] // outputs, p.scale[first]) for p in f.parts
            ]
            if len(blocks) == 1:
                return blocks[0], columns
            if not any(map(sparse.issparse, blocks)):
                return np.hstack(blocks), columns
            return sparse.hstack([sparse.csc_array(each) for each in blocks], format="csc"), columns
    if outputs > 1:
        raise NoMatch
    X = f.explicit()[:, wanted]
    is_full = X.shape[0] * X.shape[1] <= 6 * X.size
    return dense(X) if is_full else X, np.flatnonzero(wanted)[:, None]


def _is_by_row(part: Part, outputs: int) -> bool:
    """Whether each row's predictors are one row of a matrix times the coefficients."""
    if part.matrix is None or part.columns.shape[1] != outputs:
        return False
    rows, scale = part.rows.reshape(-1, outputs), part.scale.reshape(-1, outputs)
    in_order = rows[:, :1] // outputs * outputs + np.arange(outputs)
    return np.array_equal(rows, in_order) and is_close(scale, scale[:, :1])


def _without_ones(predictor: Predictor, free: Array) -> Predictor:
    """A free constant column is an intercept, beside which the others can be centred."""
    X, columns = predictor.X, predictor.columns
    candidates = np.flatnonzero(free[columns].all(axis=1))
    if len(columns) == 1 or not len(candidates):
        return predictor
    X = sparse.csc_array(X) if sparse.issparse(X) else X
    least, most = (dense(end(X[:, candidates], axis=0)).ravel() for end in (np.min, np.max))
    for k in np.flatnonzero((least == most) & (least != 0))[:1]:
        kept = np.arange(len(columns)) != candidates[k]
        return Predictor(X[:, kept], columns[kept], columns[candidates[k]], least[k])
    return predictor
