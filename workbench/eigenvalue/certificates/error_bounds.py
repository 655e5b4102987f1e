"""What lower bounds on kappa and phi2 promise about the lasso's error."""

import math
from dataclasses import dataclass

from problems.data.inputs import as_number
from problems.errors import InputError
from workbench.eigenvalue.certificates.certificate import EigenvalueCertificate

CONE_CONSTANTS = {"penalised": 3, "constrained": 1}


@dataclass(frozen=True)
class ErrorBounds:
    """Bounds on D = estimate - truth that hold together under `hypotheses`.

    A bound is infinite where the bracket proves nothing. `prediction` bounds l2(XD)^2 / n.
    `slow_rate` bounds the same with no condition on the design, if the truth's l1 norm was given.
    `noise_correlation` is the bound nu on max |X'noise| / n.
    """

    estimator: str
    penalty: float | None
    noise_correlation: float
    confidence: float
    prediction: float
    l2: float
    l1: float
    slow_rate: float | None
    hypotheses: tuple[str, ...]

    @property
    def claim(self) -> str:
        return (
            f"With probability at least {self.confidence:.10g}, the error D of the "
            f"{self.estimator} lasso has"
        )

    @property
    def shown(self) -> dict[str, str]:
        """Each bound in words."""
        bounds = {
            "prediction error, l2(XD)^2 / n": self.prediction,
            "l2(D)": self.l2,
            "l1(D)": self.l1,
        }
        if self.slow_rate is not None:
            bounds["prediction error, by the slow rate"] = self.slow_rate
        return {
            name: f"at most {bound:.4g}" if bound < math.inf else "no proven bound"
            for name, bound in bounds.items()
        }

    def __str__(self) -> str:
        width = max(map(len, self.shown))
        return "\n".join(
            [
                self.claim,
                *(f"  {name:<{width}}  {bound}" for name, bound in self.shown.items()),
                "provided that",
                *(f"  - {hypothesis}" for hypothesis in self.hypotheses),
            ]
        )


def error_bounds(
    certificate: EigenvalueCertificate,
    largest_mean_square: float,
    rows: int,
    noise: float,
    *,
    confidence: float,
    estimator: str | None,
    penalty: float | None,
    radius: float | None,
) -> ErrorBounds:
    """The bounds for noise of standard deviation `noise`, from the certificate's lower bounds."""
    cone = certificate.cone
    if estimator is None:
        wide_enough = cone.alpha >= CONE_CONSTANTS["penalised"]
        estimator = "penalised" if wide_enough or penalty is not None else "constrained"
    _require_cone(estimator, cone.alpha)
    noise = as_number(noise, "noise")
    radius = None if radius is None else as_number(radius, "radius")
    confidence = as_number(confidence, "confidence", positive=True)
    if confidence >= 1:
        raise InputError(f"confidence must be below 1, such as 0.95, but it is {confidence:g}.")
    # A union bound over the 2d tails of X_j'noise / n.
    tails = 2 * math.log(2 * cone.columns / (1 - confidence))
    nu = noise * math.sqrt(largest_mean_square * tails / rows)

    if estimator == "penalised":
        penalty = 2 * nu if penalty is None else as_number(penalty, "penalty")
        if penalty < 2 * nu:
            raise InputError(
                f"The bounds need a penalty of at least {2 * nu:.6g} at this noise and confidence, "
                f"but it is {penalty:.6g}. Raise it, or leave it out to use the least that works."
            )
        slope, l1_slope, slow_slope = 1.5 * penalty, 2 * penalty, 1.5 * penalty
        tuning = f"the penalty is {penalty:.4g}, for the loss l2(y - X theta)^2 / 2n"
    elif penalty is None:
        slope, l1_slope, slow_slope = 2 * nu, 4 * nu, 2 * nu
        tuning = "the radius is exactly l1(theta*)"
    else:
        raise InputError("The constrained estimator has no penalty. Leave it out.")

    k, kappa, phi2 = cone.size, certificate.lower, certificate.compatibility.lower
    prediction = slope * (slope / phi2) * k if phi2 else math.inf
    l1 = l1_slope * k / phi2 if phi2 else math.inf
    l2 = min(math.sqrt(prediction / kappa) if kappa else math.inf, l1)  # as l2(D) <= l1(D)
    sparse = "is zero off the support" if cone.support else f"has at most {k} non-zero entries"
    return ErrorBounds(
        estimator=estimator,
        penalty=penalty,
        noise_correlation=nu,
        confidence=confidence,
        prediction=prediction,
        l2=l2,
        l1=l1,
        slow_rate=None if radius is None else slow_slope * radius,
        hypotheses=(
            f"y = X theta* + noise on these {rows} rows, and theta* {sparse}",
            *([] if radius is None else [f"l1(theta*) is {radius:.4g}"]),
            "the noise is independent of X and between rows, has mean zero, and is Gaussian or "
            f"sub-Gaussian with scale at most {noise:.4g}",
            tuning,
            "the estimate is an exact minimiser on these columns, with no further scaling, and "
            "with an intercept only if they are centred",
        ),
    )


def _require_cone(estimator: str, alpha: float) -> None:
    if not isinstance(estimator, str) or estimator not in CONE_CONSTANTS:
        raise InputError(f"estimator must be 'penalised' or 'constrained', not {estimator!r}.")
    if alpha < (needed := CONE_CONSTANTS[estimator]):
        raise InputError(
            f"The {estimator} estimator's error lies in the cone with alpha {needed}, but this "
            f"bracket is for alpha {alpha:g}. Solve again with alpha={needed}."
        )
