"""What recognition finds, and the way back from an estimator's answer to the user's problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from problems.data.inputs import Array
from problems.estimator import StandardEstimator
from problems.patterns import Terms
from workbench.recognition.constraints import FeasibleSet, Tilt
from workbench.recognition.predictor import Predictor

if TYPE_CHECKING:
    from workbench.certificates.certificate import Certificate

MOST_ROUNDING = 1e-6  # of the objective: the conic route's tolerance, which counts all rounding
EXACT_FIT = 1e-12  # of the empty model's loss, as on that route
REWRITTEN = "the matrix or the response had to be computed from yours, with unknown rounding"


@dataclass(frozen=True, eq=False)
class Match:
    """The user's objective, to be minimised, is `scale` times the estimator's plus a constant."""

    estimator: StandardEstimator
    scale: float
    left: Terms  # what the estimator does not have, which is that constant
    written_constant: float  # the part of it that stood in the objective
    predictor: Predictor
    feasible: FeasibleSet
    tilt: Tilt
    # If constraints hold the tuning value: their dual values over `scale`, by id, as a function of
    # the certificate's lambda and its dual point z.
    limit: Callable[[float, Array], dict[int, Array]] | None = None

    def restated(self, certificate: "Certificate") -> "Certificate":
        """For the user's objective, beside which the gap must be small too."""
        scale, left = float(self.scale), self.left
        whole, gap = scale * certificate.objective, scale * certificate.gap
        value, rounding = whole + left.constant, scale * certificate.rounding
        size = max(abs(value), abs(value - self.written_constant))
        is_exact = whole <= EXACT_FIT * scale * self.estimator.loss.typical_value
        is_empty = not certificate.radius and gap <= 2 * rounding
        if size < whole / 2:  # a completed square has made our objective the larger
            is_tight = gap <= certificate.tol * size or is_empty
        else:  # a huge weight on the rounding in D @ z can spoil the objective
            is_plain = self.estimator.form.is_penalised_fit
            is_tight = is_plain or is_exact or gap <= max(certificate.tol, MOST_ROUNDING) * size
        if left.is_rewritten:
            certificate = certificate.without_proof(REWRITTEN)
        return replace(
            certificate,
            optimal=bool(certificate.optimal and is_tight),
            objective=value,
            gap=gap + left.rounding,
            rounding=rounding + left.rounding,
        )
