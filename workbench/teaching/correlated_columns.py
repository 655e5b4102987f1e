"""Part 6: correlated columns spare the predictions and harm the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import workbench as wb
from problems.data.inputs import Array
from workbench.plots import style
from workbench.teaching import theory
from workbench.teaching.checks import check_all
from workbench.teaching.draws import (
    Error,
    Random,
    Sample,
    design,
    generator,
    repeat,
    sparse_truth,
    usual_penalty,
    wide,
)
from workbench.teaching.result import Curve, Lesson, Part
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="Prediction error and parameter error",
    claim=(
        "As columns grow alike, the predictions stay good while the coefficients go astray. "
        "The restricted eigenvalue is what links the two errors."
    ),
    argument=(
        r"The data see only $Q = \Delta^\top\Sigma\Delta$. To bound $\|\Delta\|_2$ we would like "
        r"the least eigenvalue of $\Sigma$ to be positive, but it is zero when $d > n$, as it is "
        r"here. The error lies in a cone, though, and a bound on that cone is enough. It is called "
        r"the restricted eigenvalue $\kappa$, and its relative $\phi^2$ the compatibility "
        "constant:",
        r"$$\kappa = \min\frac{Q}{\|\Delta\|_2^2}, \qquad \phi^2 = \min\frac{kQ}{\|\Delta_S\|_1^2} "
        r"\qquad\text{over}\quad \|\Delta_{S^c}\|_1 \le \alpha\|\Delta_S\|_1$$",
        r"Here $\alpha$ is 1 for the constrained estimate and 3 for the penalised one. The sharp "
        r"form of Lemma 2 has $Q \le 2\nu\|\Delta_S\|_1 \le 2\nu\sqrt{kQ}/\phi$, and so",
        r"$$Q \le \frac{4\nu^2 k}{\phi^2} \qquad\text{and}\qquad \|\Delta\|_2^2 \le "
        r"\frac{Q}{\kappa} \le \frac{4\nu^2 k}{\kappa\phi^2}$$",
        r"The sharp form of Lemma 3 gives the same with $3\lambda/2$ for $2\nu$. The cone is not "
        r"convex, so $\kappa$ is bracketed and not computed. We use the certified lower ends of "
        r"$\kappa$ and $\phi^2$, which can only weaken a bound. Predictions need neither constant. "
        r"The constrained estimate and the truth both lie in the ball, so the slow rate "
        r"$Q \le \nu\|\Delta\|_1 \le 2\nu\|\theta^*\|_1$ holds on any design.",
    ),
    caption=(
        "The constrained estimate on one design for each correlation, with two standard errors "
        "over the noise. Right: its ratio of the two errors cannot fall below the restricted "
        "eigenvalue, whose certified bracket is shaded."
    ),
)
CORRELATIONS = (0.0, 0.5, 0.75, 0.9, 0.97, 0.99)
AXIS = "correlation"
# The brackets' relative widths for each alpha. The first is drawn, and looks like a line.
WIDTHS = {1: 0.1, 3: 0.5}


@dataclass(frozen=True, eq=False)
class BracketedDesign:
    X: Array
    truth: Array
    narrow: "wb.EigenvalueResult"  # alpha 1
    wide: "wb.EigenvalueResult"  # alpha 3


def run(settings: Settings) -> Part:
    family = "equicorrelated" if settings.design == "independent" else settings.design
    settings = replace(wide(settings), design=family)
    designs = [_design(replace(settings, correlation=rho)) for rho in CORRELATIONS]
    draws = repeat(partial(_experiment, [(d.X, d.truth) for d in designs]), settings, part=6)
    constrained = [
        [_with_bounds(e, d.narrow) for (e, _), d in zip(draw, designs, strict=True)]
        for draw in draws
    ]
    penalised = [
        _with_bounds(e, d.wide) for draw in draws for (_, e), d in zip(draw, designs, strict=True)
    ]
    checks = [
        *check_all(theory.CONSTRAINED_IN_REGRESSION, [e for draw in constrained for e in draw]),
        *check_all(theory.PENALISED_IN_REGRESSION, penalised),
    ]
    on_prediction, on_parameters = theory.CONSTRAINED_IN_REGRESSION[:2]
    measures: dict[str, Callable[[Error], float]] = {
        "prediction error": lambda e: e.prediction,
        "its bound": lambda e: on_prediction.sides(e)[1] if e.kappa else np.nan,
        "parameter error": lambda e: e.l2**2,
        "its bound, with the restricted eigenvalue": lambda e: (
            on_parameters.sides(e)[1] if e.kappa else np.nan
        ),
        "prediction / parameter error": lambda e: e.prediction / e.l2**2 if e.l2 else np.nan,
    }
    curves = [
        Curve.of(name, AXIS, CORRELATIONS, [list(map(measure, draw)) for draw in constrained])
        for name, measure in measures.items()
    ]
    brackets = np.array([(d.narrow.lower, d.narrow.upper) for d in designs])
    prediction, parameter = curves[0].mean, curves[2].mean
    findings = (
        f"This part has {family} columns, with n = {settings.n}, d = {settings.d} and "
        f"k = {settings.k}.",
        f"From correlation 0 to {CORRELATIONS[-1]:g}, the constrained prediction error goes from "
        f"{prediction[0]:.2g} to {prediction[-1]:.2g}, and the parameter error from "
        f"{parameter[0]:.2g} to {parameter[-1]:.2g}.",
        f"The least eigenvalue is zero throughout. The certified lower bound on the restricted "
        f"one goes from "
        f"{brackets[0, 0]:.2g} to {brackets[-1, 0]:.2g}.",
    )
    return Part(LESSON, checks, findings, partial(_draw, curves, brackets), curves)


def _design(settings: Settings) -> BracketedDesign:
    """Every correlation starts from the same random numbers, which no draw uses."""
    random = generator(settings, 0, 0)
    truth, X = sparse_truth(settings, random), design(settings, random)
    problem = wb.RestrictedEigenvalue(X, np.flatnonzero(truth))
    return BracketedDesign(
        X, truth, *(wb.solve(problem.with_alpha(a), tol=w) for a, w in WIDTHS.items())
    )


def _experiment(
    models: list[tuple[Array, Array]], settings: Settings, random: Random
) -> list[tuple[Error, Error]]:
    samples = [Sample.on(X, truth, settings, random) for X, truth in models]
    return [(each.constrained(), each.penalised(usual_penalty(settings))) for each in samples]


def _with_bounds(error: Error, result: "wb.EigenvalueResult") -> Error:
    return replace(error, kappa=result.lower, phi2=result.compatibility.lower)


def _draw(curves: list[Curve], brackets: Array, figure: "Figure") -> None:
    left, right = map(style.axes, figure.subplots(1, 2))
    distances = 1 - np.array(CORRELATIONS)  # from 1: logarithms spread the high correlations out
    looks = ((style.BLUE, "o-"), (style.BLUE, "--"), (style.RED, "s-"), (style.RED, "-."))
    for curve, look in zip(curves[:-1], looks, strict=True):
        replace(curve, x=distances).draw(left, *look)
    replace(curves[-1], x=distances).draw(right, style.BLACK, "^-")
    right.fill_between(distances, *brackets.T, color=style.GREEN, label="restricted eigenvalue")
    left.set_ylabel("squared error")
    for ax in (left, right):
        style.log_ticks(ax, distances)
        ax.set(xticklabels=[f"{rho:g}" for rho in CORRELATIONS], yscale="log")
        ax.xaxis.set_inverted(True)
        ax.legend(frameon=False, fontsize="small")
