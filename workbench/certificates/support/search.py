"""From an answer to a point at which the witness can hold. It can lose a proof, but not forge one.

This is Newton's method with an active set, started on the answer's own support. If that is wrong it
goes on towards the right one, which shows the columns that are to blame.
"""

from collections.abc import Callable

import numpy as np

from problems.data.inputs import Array
from workbench.certificates.support.face import CELL_WORK, Face
from workbench.certificates.support.model import Model
from workbench.certificates.support.witness import Witness
from workbench.parallel import one_blas_thread

MOST_STEPS = 100  # a solver's answer takes one or two, and each wrong column about as many more


@one_blas_thread()
def search(
    model: Model, theta: Array, lam: float, can_afford: Callable[[float], bool]
) -> Witness | None:
    """The last point reached, or None if the work was too much. For a radius `lam` is a guess."""
    if not can_afford(CELL_WORK * model.design.n * np.count_nonzero(theta)):
        return None
    face = _start(model, theta, lam)
    for _ in range(MOST_STEPS):
        if not can_afford(face.work):
            return None
        witness = Witness(face, lam)
        if witness.is_definite:
            if model.radius is not None:  # it has no ridge, so the Hessian is that of any penalty
                witness.lam = lam = _multiplier(witness)
            is_far = witness.gradient > witness.gradient_error
            following = _newton_step(witness) if is_far else _next_face(witness, theta)
        elif can_afford(10 * face.size**3):  # for eigenvectors
            following = _flat_step(witness)
        else:
            return None
        if following is None:
            break
        face = following
    return witness


def _start(model: Model, theta: Array, lam: float) -> Face:
    """The answer without its dust, which a step along one coefficient would take to zero."""

    def face_of(x: Array) -> Face:
        x = x.clip(model.lower, model.upper)
        return Face(model, x, np.sign(x) * ((model.lower < x) & (x < model.upper)), None)

    face = face_of(theta)
    pulls = face.correlations + face.hessian_norms(0.0) ** 2 * face.on_unknowns(face.x)
    is_dust = np.zeros(len(theta), bool)
    is_dust[face.free] = (np.abs(pulls) < lam * np.abs(face.slopes))[: len(face.free)]
    return face_of(theta * ~is_dust) if is_dust.any() else face


def _multiplier(witness: Witness) -> float:
    """The penalty whose Newton step ends on the radius, or zero if none reaches it."""
    face, model = witness.face, witness.model
    if not face.slopes.any():
        return _at_corner(face) if model.is_on_radius(face.x) else 0.0
    slopes, correlations = face.slopes @ witness.T, face.correlations @ witness.T
    excess = model.weights @ np.abs(face.x) - model.radius + slopes @ correlations
    return max(float(excess / (slopes @ slopes)), 0.0)


def _at_corner(face: Face) -> float:
    """With no penalised coefficient free, a penalty midway between those that would free one."""
    model, x, q = face.model, face.x, face.of_all_columns[0]
    ratios, is_penalised = np.abs(q) / model.weights, model.weights > 0
    can_grow = (q * x >= 0) & np.where(q > 0, x < model.upper, x > model.lower)
    can_shrink = x != np.clip(0.0, model.lower, model.upper)
    least = ratios[is_penalised & can_grow].max(initial=0.0)
    most = ratios[is_penalised & can_shrink].min(initial=2 * least + 1)
    return float(least + most) / 2


def _newton_step(witness: Witness) -> Face:
    face, model = witness.face, witness.model
    step = witness.T @ (face.imbalance(witness.lam) @ witness.T)
    largest = np.abs(face.move(step)[..., model.loss.weights > 0]).max()
    if drift := model.loss.curvature_rate * largest:
        step *= np.log1p(drift) / drift  # which is sure to gain (Sun and Tran-Dinh 2019)
    return _moved(face, step)


def _flat_step(witness: Witness) -> Face | None:
    """Downhill along the flattest move, if that leaves fewer coefficients free."""
    face, (curvatures, moves) = witness.face, witness.spectrum
    move = moves[:, 0] / np.where(witness.norms > 0, witness.norms, 1.0)
    lam = witness.lam or float(face.model.radius is not None)  # a radius favours the smaller norm
    slope = face.imbalance(lam) @ move
    if not abs(slope) > face.imbalance_errors(lam) @ np.abs(move):
        return None
    following = _moved(face, move * slope / max(curvatures[0], witness.rounding))
    return following if following.size < face.size else None


def _moved(face: Face, step: Array) -> Face:
    """It stops where a coefficient first meets zero or a bound, and holds that one there."""
    model, free = face.model, face.free
    x, signs, intercepts = face.x.copy(), face.signs.copy(), face.intercepts.copy()
    change, shift = np.split(step, [len(free)])
    low = np.maximum(model.lower[free], np.where(signs[free] > 0, 0.0, -np.inf))
    high = np.minimum(model.upper[free], np.where(signs[free] < 0, 0.0, np.inf))
    walls = np.where(change > 0, high, low)
    lengths = np.where(change != 0, (walls - x[free]) / change, np.inf)
    length = lengths.min(initial=1.0)
    x[free] = np.where(lengths <= length, walls, (x[free] + length * change).clip(low, high))
    signs[free[lengths <= length]] = 0.0
    intercepts[: len(shift)] += length * shift
    return Face(model, x, signs, intercepts)


def _next_face(witness: Witness, theta: Array) -> Face | None:
    """From a face's minimiser: hold what cannot be told from its bound, or free what would gain."""
    face, model, x = witness.face, witness.model, witness.face.x
    bounds = np.where(model.upper - x < x - model.lower, model.upper, model.lower)
    touches = (np.abs(x - bounds) < witness.coef_errors) & (bounds != 0)
    if touches.any() and np.isfinite(witness.ball[0]):
        return Face(model, np.where(touches, bounds, x), face.signs * ~touches, face.intercepts)
    entering = _entering(witness, theta)
    return Face(model, x, face.signs + entering, face.intercepts) if entering.any() else None


def _entering(witness: Witness, theta: Array) -> Array:
    """Signs for held coefficients that surely gain by moving: the answer's own, or the best."""
    face, model, (gains, errors) = witness.face, witness.model, witness.gains
    surplus = np.where(face.signs == 0, gains.max(axis=0) - errors, 0.0)
    chosen = surplus > 0
    if (chosen & (theta != 0)).any():
        chosen &= theta != 0
    else:
        shares = np.where(chosen, surplus / model.weights, 0.0)
        chosen &= np.arange(len(theta)) == shares.argmax()
    return chosen * np.where(face.x != 0, np.sign(face.x), np.where(gains[0] > 0, 1.0, -1.0))
