"""Part 5: each penalty has its radius and each radius its penalty, except at the two ends."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import workbench as wb
from workbench.teaching.checks import ALLOWANCE, Inequality, check_all
from workbench.teaching.draws import Random, Sample, generator, repeat, usual_penalty
from workbench.teaching.result import Lesson, Part
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="Penalty and radius",
    claim=(
        "On fixed data the two forms trace the same path. The mapping between them is one to one, "
        "except at two flat ends, and it changes with the data."
    ),
    argument=(
        r"Let $g = X^\top(y - X\hat\theta)/n$. The optimality conditions say that "
        r"$g_j = \lambda\,\mathrm{sign}(\hat\theta_j)$ where $\hat\theta_j \ne 0$, and "
        r"$|g_j| \le \lambda$ elsewhere. Both forms have them, with the constraint's multiplier in "
        r"the place of $\lambda$. So a solution of one form gives the matching value of the other:",
        r"$$R = \|\hat\theta_\lambda\|_1 \qquad\text{and}\qquad \lambda = \|g\|_\infty$$",
        r"Every penalty from $\lambda_{\max} = \|X^\top y/n\|_\infty$ up gives radius 0. Every "
        r"radius from $R_{\max}$ up gives penalty 0, where $R_{\max}$ is the least norm of a "
        r"least-squares solution. Coefficients need not be unique, so the check compares fitted "
        r"values. This does not make the two estimators the same: a fixed $\lambda$ matches a "
        r"different $R$ on every draw.",
    ),
    caption="The exact path of one draw. Left: the mapping. Right: the coefficients.",
)


@dataclass(frozen=True)
class Draw:
    """Each difference is a share of the quantity's largest value on the path."""

    fitted_difference: float
    penalty_difference: float
    radius_past_the_end: float
    penalty_past_the_end: float
    radius: float  # at the penalty that all draws share


MAPPING: tuple[Inequality[Draw], ...] = (
    Inequality(
        "matching forms",
        "l2(difference in fitted values) <= 1e-6 l2(y)",
        r"\|X\hat\theta_\lambda - X\hat\theta_R\|_2 \le 10^{-6}\|y\|_2",
        lambda draw: (draw.fitted_difference, ALLOWANCE),
    ),
    Inequality(
        "round trip",
        "|penalty given back - penalty| <= 1e-6 largest",
        r"|\lambda(R(\lambda)) - \lambda| \le 10^{-6}\lambda_{\max}",
        lambda draw: (draw.penalty_difference, ALLOWANCE),
    ),
    Inequality(
        "large penalty",
        "radius <= 1e-6 largest",
        r"R(2\lambda_{\max}) \le 10^{-6}R_{\max}",
        lambda draw: (draw.radius_past_the_end, ALLOWANCE),
    ),
    Inequality(
        "large radius",
        "penalty <= 1e-6 largest",
        r"\lambda(2R_{\max}) \le 10^{-6}\lambda_{\max}",
        lambda draw: (draw.penalty_past_the_end, ALLOWANCE),
    ),
)


def run(settings: Settings) -> Part:
    draws = repeat(_experiment, settings, part=5)
    path = wb.exact_path(Sample.regression(settings, generator(settings, 5, 0)).lasso())
    radii = [draw.radius for draw in draws]
    findings = (
        f"The path in the figure has {len(path)} knots. Its flat ends begin at penalty "
        f"{path.penalties[0]:.3g} and at radius {path.radii[-1]:.3g}.",
        f"Over the draws, the penalty {usual_penalty(settings):.3g} matched radii from "
        f"{min(radii):.3g} to {max(radii):.3g}. The truth's radius is {settings.k}.",
    )
    return Part(LESSON, check_all(MAPPING, draws), findings, partial(_draw, path, settings.k))


def _experiment(settings: Settings, random: Random) -> Draw:
    sample = Sample.regression(settings, random)
    path = wb.exact_path(sample.lasso())
    top, widest = path.penalties[0], path.radii[-1]
    penalty = top * 10 ** random.uniform(-1.5, -0.05)
    penalised = wb.solve(sample.lasso(penalty))
    constrained = wb.solve(sample.constrained_lasso(penalised.radius))
    apart = sample.X @ (penalised.coef - constrained.coef)
    slack = wb.certify(sample.constrained_lasso(2 * widest), path.coef_at(0))
    return Draw(
        float(np.linalg.norm(apart) / np.linalg.norm(path.problem.y)),
        abs(constrained.penalty - penalty) / top,
        wb.solve(sample.lasso(2 * top)).radius / widest,
        slack.penalty / top if slack.optimal else np.inf,
        path.radius_at(usual_penalty(settings)),
    )


def _draw(path: "wb.ExactPath", k: int, figure: "Figure") -> None:
    left, right = figure.subplots(1, 2)
    wb.plot_mapping(path, left)
    wb.plot_path(path, right, against="radius", labels=min(k, 7))
