"""What the theory promises about the error D = estimate - truth, on every draw.

In the plain statements u and v are D on and off the true support, Q is the prediction error,
z = X'noise / n and nu = max |z|. The constants are the sharp ones unless a comment says otherwise.
The argument is that of Bickel, Ritov and Tsybakov (2009).
"""

from collections.abc import Callable
from dataclasses import replace
from math import isclose, sqrt

from workbench.teaching.checks import Inequality
from workbench.teaching.draws import Error

Sides = Callable[[Error], tuple[float, float]]

ON = r"\|\Delta_S\|_1"
OFF = r"\|\Delta_{S^c}\|_1"
L1 = r"\|\Delta\|_1"
L2 = r"\|\Delta\|_2"


def has_oracle_radius(error: Error) -> bool:
    return isclose(error.tuning, error.true_radius)


def outweighs_noise(error: Error) -> bool:
    return error.tuning >= 2 * error.nu


def _constrained(text: str, latex: str, sides: Sides) -> Inequality[Error]:
    return Inequality("constrained", text, latex, sides, has_oracle_radius)


def _penalised(text: str, latex: str, sides: Sides) -> Inequality[Error]:
    return Inequality("penalised", text, latex, sides, outweighs_noise)


def _given_eigenvalue(*inequalities: Inequality[Error]) -> tuple[Inequality[Error], ...]:
    """The same, for designs whose restricted eigenvalue is proven positive."""

    def restricted(usual: Callable[[Error], bool]) -> Callable[[Error], bool]:
        return lambda e: usual(e) and e.kappa > 0 and e.phi2 > 0

    return tuple(replace(each, hypothesis=restricted(each.hypothesis)) for each in inequalities)


CONSTRAINED_ON_ANY_DESIGN = (
    _constrained("Q/2 <= z'D", r"Q/2 \le z^\top\Delta", lambda e: (e.prediction / 2, e.with_noise)),
    _constrained("l1(v) <= l1(u)", rf"{OFF} \le {ON}", lambda e: (e.off, e.on)),
    _constrained(
        "l1(D) <= 2 sqrt(k) l2(D)",
        rf"{L1} \le 2\sqrt{{k}}\,{L2}",
        lambda e: (e.l1, 2 * sqrt(e.k) * e.l2),
    ),
    _constrained(
        "Q <= 2 nu l1(truth)",
        r"Q \le 2\nu\|\theta^*\|_1",
        lambda e: (e.prediction, 2 * e.nu * e.true_radius),
    ),
)

PENALISED_ON_ANY_DESIGN = (
    _penalised(
        "Q/2 <= penalty (l1(D)/2 + l1(u) - l1(v))",
        rf"Q/2 \le \lambda({L1}/2 + {ON} - {OFF})",
        lambda e: (e.prediction / 2, e.tuning * (e.l1 / 2 + e.on - e.off)),
    ),
    _penalised("l1(v) <= 3 l1(u)", rf"{OFF} \le 3{ON}", lambda e: (e.off, 3 * e.on)),
    _penalised(
        "l1(D) <= 4 sqrt(k) l2(D)",
        rf"{L1} \le 4\sqrt{{k}}\,{L2}",
        lambda e: (e.l1, 4 * sqrt(e.k) * e.l2),
    ),
    _penalised(
        "Q <= 1.5 penalty l1(truth)",
        r"Q \le 1.5\,\lambda\|\theta^*\|_1",
        lambda e: (e.prediction, 1.5 * e.tuning * e.true_radius),
    ),
)

CONSTRAINED_L2 = _constrained(
    "l2(D) <= 2 nu sqrt(k)", rf"{L2} \le 2\nu\sqrt{{k}}", lambda e: (e.l2, 2 * e.nu * sqrt(e.k))
)
CONSTRAINED_IN_SEQUENCE = (
    CONSTRAINED_L2,
    _constrained("l1(D) <= 4 nu k", rf"{L1} \le 4\nu k", lambda e: (e.l1, 4 * e.nu * e.k)),
)

PENALISED_L2 = _penalised(
    "l2(D) <= 1.5 penalty sqrt(k)",
    rf"{L2} \le 1.5\,\lambda\sqrt{{k}}",
    lambda e: (e.l2, 1.5 * e.tuning * sqrt(e.k)),
)
PENALISED_IN_SEQUENCE = (
    _penalised(  # all that the basic inequality gives by itself
        "l2(D) <= 3 penalty sqrt(k)",
        rf"{L2} \le 3\lambda\sqrt{{k}}",
        lambda e: (e.l2, 3 * e.tuning * sqrt(e.k)),
    ),
    PENALISED_L2,
    _penalised(
        "l1(D) <= 1.5 penalty k",
        rf"{L1} \le 1.5\,\lambda k",
        lambda e: (e.l1, 1.5 * e.tuning * e.k),
    ),
)

CONSTRAINED_IN_REGRESSION = _given_eigenvalue(
    _constrained(
        "Q <= 4 nu^2 k / phi2",
        r"Q \le 4\nu^2 k / \phi^2",
        lambda e: (e.prediction, 4 * e.nu**2 * e.k / e.phi2),
    ),
    _constrained(
        "l2(D)^2 <= 4 nu^2 k / (kappa phi2)",
        rf"{L2}^2 \le 4\nu^2 k / (\kappa\phi^2)",
        lambda e: (e.l2**2, 4 * e.nu**2 * e.k / (e.kappa * e.phi2)),
    ),
    _constrained(
        "l1(D) <= 4 nu k / phi2",
        rf"{L1} \le 4\nu k / \phi^2",
        lambda e: (e.l1, 4 * e.nu * e.k / e.phi2),
    ),
    _constrained(
        "kappa l2(D)^2 <= Q", rf"\kappa{L2}^2 \le Q", lambda e: (e.kappa * e.l2**2, e.prediction)
    ),
)

PENALISED_IN_REGRESSION = _given_eigenvalue(
    _penalised(
        "Q <= 2.25 penalty^2 k / phi2",
        r"Q \le 2.25\,\lambda^2 k / \phi^2",
        lambda e: (e.prediction, 2.25 * e.tuning**2 * e.k / e.phi2),
    ),
    _penalised(
        "l2(D)^2 <= 2.25 penalty^2 k / (kappa phi2)",
        rf"{L2}^2 \le 2.25\,\lambda^2 k / (\kappa\phi^2)",
        lambda e: (e.l2**2, 2.25 * e.tuning**2 * e.k / (e.kappa * e.phi2)),
    ),
    _penalised(
        "l1(D) <= 2 penalty k / phi2",
        rf"{L1} \le 2\lambda k / \phi^2",
        lambda e: (e.l1, 2 * e.tuning * e.k / e.phi2),
    ),
)
