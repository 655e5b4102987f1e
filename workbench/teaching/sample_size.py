"""Part 7: the rows at which the restricted eigenvalue turns positive, and recovery starts."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import workbench as wb
from problems.data.inputs import Array
from workbench.plots import style
from workbench.teaching.checks import ALLOWANCE, Inequality
from workbench.teaching.draws import Random, Sample, design, repeat, small, sparse_truth
from workbench.teaching.result import Curve, Lesson, Part
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="How many rows are enough",
    claim=(
        "Once the restricted eigenvalue is positive, noiseless data give the truth back exactly. "
        "Recovery can start sooner, but never later."
    ),
    argument=(
        r"Without noise, take the solution of $X\theta = y$ with the least $\ell_1$ norm, which is "
        r"the end of the lasso path. Its error has $Q = 0$ and lies in the cone with $\alpha = 1$, "
        r"so $\kappa\|\Delta\|_2^2 \le Q$ forces $\Delta = 0$ whenever $\kappa > 0$.",
        r"For independent Gaussian columns both things happen when $n$ is of the order "
        r"$k\log(d/k)$. The eigenvalue asks for more, because it must serve all $2^k$ sign "
        r"patterns on the support, and one truth has only one. The penalised form's cone, with "
        r"$\alpha = 3$, is wider and asks for more still. Each draw adds rows to one design, and "
        "finds the first count at which each thing happens.",
    ),
    caption=(
        "Left: the share of draws that succeed, with two standard errors shaded. Right: the two "
        "counts, draw by draw, with larger dots for ties. No dot may lie above the diagonal."
    ),
)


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
    findings = (
        f"This part has d = {settings.d} and k = {settings.k}.",
        f"In the median draw, recovery starts at n = {recovery:g}. The restricted eigenvalue is "
        f"proven positive from n = {narrow:g} with alpha 1, and from n = {wide:g} with alpha 3.",
    )
    return Part(LESSON, [RECOVERY.check(draws)], findings, partial(_draw, curves, draws), curves)


def _experiment(settings: Settings, random: Random) -> Draw:
    X = design(replace(settings, n=max(settings.d, 4)), random)
    truth = sparse_truth(settings, random)

    def first(succeeds: Callable[[Array], bool]) -> int:
        # A further row only shrinks the null space, so success lasts and bisection finds its start.
        return 1 + bisect_left(range(1, settings.d + 1), True, key=lambda n: succeeds(X[:n]))

    def recovers(rows: Array) -> bool:
        path = wb.exact_path(Sample(rows, truth, np.zeros(len(rows))).lasso())
        return bool(np.abs(path.coef_at(0) - truth).max() <= ALLOWANCE)

    def is_positive(alpha: float, rows: Array) -> bool:
        problem = wb.RestrictedEigenvalue(rows, np.flatnonzero(truth), alpha)
        return wb.decide_eigenvalue(problem).lower > 0

    return Draw(first(recovers), first(partial(is_positive, 1)), first(partial(is_positive, 3)))


def _draw(curves: list[Curve], draws: list[Draw], figure: "Figure") -> None:
    left, right = map(style.axes, figure.subplots(1, 2, width_ratios=(1.4, 1)))
    looks = (style.GREEN, "-"), (style.BLUE, "--"), (style.RED, "-.")
    for curve, (colour, dash) in zip(curves, looks, strict=True):
        edges = (np.clip(curve.mean + side * curve.standard_error, 0, 1) for side in (-2, 2))
        left.fill_between(curve.x, *edges, color=colour, alpha=0.15, lw=0)
        left.plot(curve.x, curve.mean, dash, color=colour, label=curve.name)
    left.set(xlabel="rows n", ylabel="share of draws")
    style.legend_below(left, columns=3)
    pairs, ties = np.unique([(d.narrow, d.recovery) for d in draws], axis=0, return_counts=True)
    right.scatter(pairs[:, 0], pairs[:, 1], s=14 * ties, color=style.BLUE)
    right.axline((pairs.min(), pairs.min()), slope=1, color=style.GREY, lw=0.8)
    right.locator_params(integer=True)
    right.set(xlabel="rows for a positive eigenvalue, alpha 1", ylabel="rows for exact recovery")
