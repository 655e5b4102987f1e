"""Part 7: the restricted nullspace property, and the rows at which exact recovery starts."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import workbench as wb
from problems.data.inputs import Array
from workbench.plots import style
from workbench.teaching.checks import Inequality
from workbench.teaching.draws import Random, design, repeat, small, sparse_truth
from workbench.teaching.phase_diagram import PhaseDiagram, fewest_rows, recovers
from workbench.teaching.result import Curve, Lesson, Part
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="How many rows are enough: the restricted nullspace property",
    claim=(
        "Without noise, basis pursuit recovers every vector on a support exactly when the "
        "restricted nullspace property holds. On random designs, recovery sets in abruptly as "
        "rows are added, at a point that can be predicted."
    ),
    argument=(
        r"Basis pursuit takes the solution of $X\theta = y$ with the least $\ell_1$ norm, which is "
        r"the end of the lasso path. The restricted nullspace property on $S$ says that the null "
        r"space of $X$ meets the cone only at zero, which is the same as $\kappa > 0$ with "
        r"$\alpha = 1$:",
        r"$$X\Delta = 0 \quad\text{and}\quad \|\Delta_{S^c}\|_1 \le \|\Delta_S\|_1 "
        r"\qquad\text{only for}\quad \Delta = 0$$",
        r"It is sufficient: the error has $X\Delta = 0$, and $\|\hat\theta\|_1 \le \|\theta^*\|_1$ "
        r"puts it in the cone by Lemma 1. It is necessary: if some $\Delta$ breaks it, the truth "
        r"$\Delta_S$ has the rival $-\Delta_{S^c}$, with the same data and no larger norm.",
        r"The property serves all $2^k$ sign patterns on the support, and one truth has only one, "
        r"so recovery can start sooner but never later. The penalised form's cone, with "
        r"$\alpha = 3$, asks for more rows still. For one truth and independent Gaussian columns, "
        "Amelunxen, Lotz, McCoy and Tropp (2014) place the transition near",
        r"$$n = \min_{t \ge 0}\ k(1 + t^2) + (d - k)\,\mathbb{E}\,(|w| - t)_+^2$$",
        r"Here $w$ is standard Gaussian. When $k$ is a small share of $d$, this is of the order "
        r"$k\log(d/k)$.",
    ),
    caption=(
        "Each draw adds rows to one design until each thing happens. Left: the share of draws that "
        "succeed, with two standard errors shaded. Right: the phase diagram of basis pursuit on "
        "independent Gaussian columns. The curve is the formula above, with nothing fitted."
    ),
)
LABELS = ("exact recovery", "restricted nullspace property", "restricted eigenvalue, alpha 3")


@dataclass(frozen=True)
class Draw:
    """The fewest rows for each event, or d + 1 if it never happens."""

    recovery: int
    narrow: int  # the eigenvalue is proven positive for alpha 1
    wide: int  # and for alpha 3


RECOVERY: Inequality[Draw] = Inequality(
    "no noise",
    "rows to recover <= rows for kappa > 0",
    r"n_{\text{recovery}} \le n_{\kappa > 0}",
    lambda draw: (draw.recovery, draw.narrow),
)


def run(settings: Settings) -> Part:
    settings = small(settings)
    draws, rows = repeat(_experiment, settings, part=7), np.arange(1, settings.d + 1)
    counts = {
        "exact recovery": [draw.recovery for draw in draws],
        "eigenvalue positive, alpha 1": [draw.narrow for draw in draws],
        "eigenvalue positive, alpha 3": [draw.wide for draw in draws],
    }
    curves = [
        Curve.of(name, "n", rows, [rows >= first for first in firsts])
        for name, firsts in counts.items()
    ]
    recovery, narrow, wide = (np.median(firsts) for firsts in counts.values())
    diagram = PhaseDiagram.measure(settings, part=7)
    findings = (
        f"This part has d = {settings.d}, and on the left k = {settings.k}.",
        f"In the median draw, recovery starts at n = {recovery:g}. The restricted nullspace "
        f"property is proven from n = {narrow:g}, and the restricted eigenvalue with alpha 3 is "
        f"proven positive from n = {wide:g}.",
        diagram.finding,
    )
    draw = partial(_draw, curves, diagram)
    return Part(LESSON, [RECOVERY.check(draws)], findings, draw, [*curves, *diagram.curves])


def _experiment(settings: Settings, random: Random) -> Draw:
    X = design(replace(settings, n=max(settings.d, 4)), random)
    truth = sparse_truth(settings, random)

    def is_positive(alpha: float, rows: Array) -> bool:
        problem = wb.RestrictedEigenvalue(rows, np.flatnonzero(truth), alpha)
        return wb.decide_eigenvalue(problem).lower > 0

    events = partial(recovers, truth), partial(is_positive, 1), partial(is_positive, 3)
    return Draw(*(fewest_rows(event, X) for event in events))


def _draw(curves: list[Curve], diagram: PhaseDiagram, figure: "Figure") -> None:
    left, right = map(style.axes, figure.subplots(1, 2))
    looks = (style.GREEN, "-"), (style.BLUE, "--"), (style.RED, "-.")
    for curve, label, (colour, dash) in zip(curves, LABELS, looks, strict=True):
        edges = (np.clip(curve.mean + side * curve.standard_error, 0, 1) for side in (-2, 2))
        left.fill_between(curve.x, *edges, color=colour, alpha=0.15, lw=0)
        left.plot(curve.x, curve.mean, dash, color=colour, label=label)
    left.set(xlabel="rows n", ylabel="share of draws")
    style.legend_below(left, columns=3)
    diagram.draw(right)
