"""Whether the exact optimum has an answer's support, and if that is not proven, why not."""

import numpy as np

from problems.data.inputs import EPS, Array
from problems.estimator import StandardEstimator
from problems.form import Form, Role
from workbench.certificates.support.model import Model
from workbench.certificates.support.record import SupportProof
from workbench.certificates.support.search import search
from workbench.certificates.support.witness import LEEWAY, Witness
from workbench.certificates.uniqueness import columns_moved
from workbench.coefs import Coefs


@np.errstate(all="ignore")  # an absurd answer is merely not proven
def prove_support(
    problem: StandardEstimator, value: float, lam: float, coefs: Coefs, k: int, most_work: float
) -> SupportProof:
    """For point `k`, where `lam` is the penalty that the answer implies."""
    if obstacle := _not_covered(problem.form):
        return SupportProof(obstacle)
    problem, work = problem.measured_again(), []

    def can_afford(more: float) -> bool:
        work.append(more)
        return sum(work) <= most_work

    theta = coefs.at([k]).on(np.arange(problem.form.size))[0]
    witness = search(Model(problem, value), theta, lam, can_afford)
    if witness is None:
        return SupportProof("it has too many coefficients for the work allowed", is_postponed=True)
    x, used = witness.face.x, theta.nonzero()[0]
    obstacle, doubts = _judge(witness)
    if (differs := (x != 0) != (theta != 0)).any():
        names = columns_moved(problem.design, differs | doubts & witness.is_definite)
        if obstacle:
            return SupportProof("other columns seem to do as well or better", names)
        return SupportProof("the exact optimum has another", names, is_unique=True)
    if obstacle:
        return SupportProof(obstacle, columns_moved(problem.design, doubts))
    errors = np.abs(theta - x) + witness.coef_errors + problem.data_rounding * np.abs(x)
    errors = errors[used] * (1 + 4 * EPS)
    shape = problem.coef_of(theta).shape
    return SupportProof(is_unique=True, shape=shape, used=used, errors=errors)


def _not_covered(form: Form) -> str | None:
    roles = (Role.PENALTY, Role.RADIUS) if form.penalty.ridge is None else (Role.PENALTY,)
    if not form.penalty.is_polyhedral or form.role not in roles or form.coupling is not None:
        return "the proof covers only the lasso and the elastic net, without linear constraints"
    if not form.loss.is_smooth:
        return f"the proof does not cover the {form.loss.name} loss, which is not smooth"
    if form.loss.curvature_rate is None:
        return f"the {form.loss.name} loss does not state its `curvature_rate`"
    return None


def _judge(witness: Witness) -> tuple[str | None, Array]:
    """The first part of the argument that fails, if any does, and a mask of what is to blame."""
    x = witness.face.x
    if not witness.is_definite:
        return "the answer can change with next to no effect on the loss", _dependent(witness)
    if not np.isfinite(witness.ball[1]):
        return "the radius is too near one at which a column enters or leaves", x != 0
    if not witness.is_steady:
        return "the loss's curvature changes too abruptly near this answer", x != 0
    doubts = witness.doubts()
    return "a column is too near a tie, or a bound" if doubts.any() else None, doubts


def _dependent(witness: Witness) -> Array:
    """The coefficients that take part in a move too flat for the witness."""
    face, mask = witness.face, np.zeros(len(witness.face.x), bool)
    values, vectors = witness.spectrum
    is_flat = values <= max(values[0], face.size * witness.rounding / LEEWAY)
    shares = np.linalg.norm(vectors[:, is_flat], axis=1)
    mask[face.free] = shares[: len(face.free)] > EPS**0.25  # halfway from the vectors' error to one
    return mask
