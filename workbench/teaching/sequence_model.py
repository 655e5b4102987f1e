"""Part 1: both estimators have closed forms when the coefficients are observed directly."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import workbench as wb
from problems.data.inputs import Array
from workbench.backends.textbook import project_on_l1_ball, soft_threshold
from workbench.plots import style
from workbench.teaching.checks import Inequality, check_all
from workbench.teaching.draws import Random, Sample, repeat, usual_penalty
from workbench.teaching.result import Lesson, Part
from workbench.teaching.settings import MOST_CELLS, Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="The sequence model",
    claim=(
        "When each coefficient is observed once with noise, the penalised estimate is soft "
        "thresholding and the constrained one is the projection on the l1 ball."
    ),
    argument=(
        r"Begin with the simplest case, in which we observe $y = \theta^* + z$. Here $z = \tau w$, "
        r"the entries of $w$ are independent with mean zero and variance one, and "
        r"$\tau = \sigma/\sqrt{n}$, as for a mean of $n$ measurements. The two estimators become",
        r"$$\min_\theta\ \frac{1}{2}\|y-\theta\|_2^2 + \lambda\|\theta\|_1 \qquad\text{and}\qquad "
        r"\min_\theta\ \frac{1}{2}\|y-\theta\|_2^2 \quad\text{with}\quad \|\theta\|_1 \le R$$",
        r"The first separates over the entries, and gives "
        r"$\mathrm{soft}(y_j, \lambda) = \mathrm{sign}(y_j)\max(|y_j| - \lambda, 0)$. The second "
        r"is the nearest point of a ball with corners. That is soft thresholding too, at whatever "
        r"value brings the norm down to $R$, unless $y$ is already inside. The solver knows "
        "neither formula, so they test it.",
    ),
    caption=(
        "Left: the solver's answers on one draw, over the closed forms. Right: projection in two "
        "dimensions. Every point of a shaded wedge lands on a corner, where an entry is zero."
    ),
)
POINTS = np.array([[1.9, 0.45], [0.9, 1.3], [-0.35, 1.8], [-1.5, -1.0], [0.5, -1.9]])


@dataclass(frozen=True, eq=False)
class Draw:
    y: Array
    radius: float
    penalised: wb.Fit
    constrained: wb.Fit

    def distance(self, fit: wb.Fit, formula: Array) -> tuple[float, float]:
        return np.abs(fit.coef - formula).max(), 1e-8 * np.abs(self.y).max()


CLOSED_FORMS: tuple[Inequality[Draw], ...] = (
    Inequality(
        "penalised",
        "max |estimate - soft(y)| <= 1e-8 max |y|",
        r"\|\hat\theta - \mathrm{soft}(y, \lambda)\|_\infty \le 10^{-8}\|y\|_\infty",
        lambda d: d.distance(d.penalised, soft_threshold(d.y, d.penalised.penalty)),
    ),
    Inequality(
        "constrained",
        "max |estimate - project(y)| <= 1e-8 max |y|",
        r"\|\hat\theta - \mathrm{project}(y, R)\|_\infty \le 10^{-8}\|y\|_\infty",
        lambda d: d.distance(d.constrained, project_on_l1_ball(d.y, d.radius, np.ones(len(d.y)))),
    ),
)


def run(settings: Settings) -> Part:
    draws = repeat(_experiment, settings, part=1)
    corners = [Sample.direct(y, np.zeros(2)).constrained_lasso(1.0) for y in POINTS]
    projections = np.array([wb.solve(problem).coef for problem in corners])
    penalised = np.mean([len(draw.penalised.support) for draw in draws])
    constrained = np.mean([len(draw.constrained.support) for draw in draws])
    threshold = np.mean([draw.constrained.penalty for draw in draws])
    findings = (
        f"At the penalty {usual_penalty(settings):.3g}, on average {penalised:.1f} of "
        f"{settings.d} entries survive, where the truth has {settings.k}.",
        f"At the truth's own radius the projection thresholds at {threshold:.3g} on average, and "
        f"keeps {constrained:.1f}.",
    )
    checks = check_all(CLOSED_FORMS, draws)
    return Part(LESSON, checks, findings, partial(_draw, draws[0], projections))


def _experiment(settings: Settings, random: Random) -> Draw:
    sample = Sample.sequence(settings, random)
    if settings.d**2 <= MOST_CELLS:  # a dense X spares a first run the compiling of sparse kernels
        sample = replace(sample, X=sample.X @ np.eye(settings.d))
    return Draw(
        sample.truth + sample.z,
        sample.true_radius,
        wb.solve(sample.lasso(usual_penalty(settings))),
        wb.solve(sample.constrained_lasso(sample.true_radius)),
    )


def _draw(draw: Draw, projections: Array, figure: "Figure") -> None:
    left, right = map(style.axes, figure.subplots(1, 2, width_ratios=(1.3, 1)))
    y = np.linspace(-1.1, 1.1, 401) * np.abs(draw.y).max()
    left.plot(y, y, color=style.PALE, label="no shrinking")
    for name, fit, colour, marker in (
        ("penalised", draw.penalised, style.RED, "s"),
        ("constrained", draw.constrained, style.BLUE, "o"),
    ):
        left.plot(y, soft_threshold(y, fit.penalty), color=colour, lw=1)
        label = f"{name}, threshold {fit.penalty:.2g}"
        left.plot(draw.y, fit.coef, marker, color=colour, ms=4, label=label)
    left.set(xlabel="observation", ylabel="estimate")
    left.legend(frameon=False)
    _draw_ball(projections, right)


def _draw_ball(projections: Array, ax: "Axes") -> None:
    ax.fill([1, 0, -1, 0], [0, 1, 0, -1], color=style.SKY, alpha=0.5, ec=style.BLUE)
    wedge = np.array([1, 3 + 2j, 3 - 2j])
    for turn in 1j ** np.arange(4):
        ax.fill((turn * wedge).real, (turn * wedge).imag, color=style.PALE, alpha=0.4, lw=0)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 100))
    contour = complex(*POINTS[1]) + np.linalg.norm(POINTS[1] - projections[1]) * circle
    ax.plot(contour.real, contour.imag, ":", color=style.GREY, label="equal loss")
    for y, estimate in zip(POINTS, projections, strict=True):
        ax.annotate("", estimate, y, arrowprops={"arrowstyle": "->", "color": style.GREY})
    ax.plot(*POINTS.T, "x", color=style.BLACK, label="observation")
    ax.plot(*projections.T, "o", color=style.BLUE, label="estimate")
    ax.set(xlim=(-2.3, 2.3), ylim=(-2.3, 2.3), aspect=1, xlabel="entry 1", ylabel="entry 2")
    ax.legend(frameon=False, fontsize="small", loc="lower right")
