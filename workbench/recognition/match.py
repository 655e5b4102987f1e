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
    import cvxpy as cp

    from workbench.certificates.certificate import Certificate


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
    # The constraint that holds the tuning value. Its dual value, over `scale`, is a function of
    # the certificate's lambda and its dual point z.
    limit: "tuple[cp.Constraint, Callable[[float, Array], Array]] | None" = None

    def restated(self, certificate: "Certificate") -> "Certificate":
        """For the user's objective, which a completed square can leave far below ours."""
        whole, gap = self.scale * certificate.objective, self.scale * certificate.gap
        value, rounding = whole + self.left.constant, self.scale * certificate.rounding
        size = max(abs(value), abs(value - self.written_constant))
        is_empty = not certificate.radius and gap <= 2 * rounding  # so that the value is exact
        is_tight = size >= whole / 2 or gap <= certificate.tol * size or is_empty
        return replace(
            certificate,
            optimal=certificate.optimal and is_tight,
            objective=value,
            gap=gap + self.left.rounding,
            rounding=rounding + self.left.rounding,
        )
