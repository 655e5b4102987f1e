"""Part 3: the rate sigma^2 k log(d) / n in the sequence model, over k, d and n."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.plots import style
from workbench.teaching import theory
from workbench.teaching.checks import check_all
from workbench.teaching.draws import Error, Random, Sample, repeat, usual_penalty
from workbench.teaching.result import Curve, Lesson, Part
from workbench.teaching.settings import MOST_CELLS, MOST_COLUMNS, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="The rate",
    claim=(
        "Least squares pays for the noise in all d coefficients, and an oracle that knows the "
        "support pays for k. The lasso knows neither the support nor k, and pays for k log(d)."
    ),
    argument=(
        r"In the sequence model $Q = \|\Delta\|_2^2$, so the last part's inequalities close: "
        r"$\|\Delta\|_2 \le 3\lambda\sqrt{k}$ for the penalised estimate. Using that the estimate "
        r"is a stationary point, and not merely better than the truth, halves the constant. The "
        r"noise enters only through $\nu$, the largest of $d$ small numbers. For Gaussian noise "
        r"$\mathbb{E}\,\nu^2 \le \sigma^2(2\log(d) + 2)/n$, so the constrained estimate has",
        r"$$\mathbb{E}\,\|\Delta\|_2^2 \le 4k\,\mathbb{E}\,\nu^2 \le "
        r"\frac{8\sigma^2 k(\log(d) + 1)}{n}$$",
        r"Two conditions are easily forgotten. The noise must be sub-Gaussian: with unit variance "
        r"alone, $\nu$ can grow like a power of $d$. And the penalty must be of the order "
        r"$\sigma\sqrt{\log(d)/n}$ and no larger, since the bound grows with it. Here "
        r"$\lambda = 2\sigma\sqrt{2\log(2d)/n}$.",
    ),
    caption=(
        "Mean squared error, with two standard errors on each side, as one of k, d and n moves. "
        "Each bound is the mean of the right side that is checked draw by draw."
    ),
)
RATE = "\N{GREEK SMALL LETTER SIGMA}² k log(d) / n"
FACTORS = {"k": (0.2, 0.4, 1, 2, 4), "d": (1 / 8, 1 / 3, 1, 3, 10), "n": (0.5, 1, 2, 4, 8)}


@dataclass(frozen=True)
class Point:
    constrained: Error
    penalised: Error
    least_squares: float
    oracle: float
    rate: float


# How each curve is measured and drawn.
CURVES: dict[str, tuple[Callable[[Point], float], str, str]] = {
    "constrained": (lambda p: p.constrained.l2**2, style.BLUE, "o-"),
    "constrained bound": (
        lambda p: theory.CONSTRAINED_L2.sides(p.constrained)[1] ** 2,
        style.BLUE,
        "--",
    ),
    "penalised": (lambda p: p.penalised.l2**2, style.RED, "s-"),
    "penalised bound": (lambda p: theory.PENALISED_L2.sides(p.penalised)[1] ** 2, style.RED, "-."),
    "least squares": (lambda p: p.least_squares, style.BLACK, "^-"),
    "oracle": (lambda p: p.oracle, style.GREEN, "v-"),
    RATE: (lambda p: p.rate, style.GREY, ":"),
}


def run(settings: Settings) -> Part:
    draws = repeat(_experiment, settings, part=3)
    points = [point for draw in draws for sweep in draw.values() for point in sweep]
    checks = [
        *check_all(theory.CONSTRAINED_IN_SEQUENCE, [point.constrained for point in points]),
        *check_all(theory.PENALISED_IN_SEQUENCE, [point.penalised for point in points]),
    ]
    curves = {
        (name, axis): Curve.of(name, axis, x, [list(map(measure, draw[axis])) for draw in draws])
        for axis, x in sweeps(settings).items()
        for name, (measure, _, _) in CURVES.items()
    }
    findings = [
        f"On logarithmic axes, the error's slopes in k, d and n are "
        f"{_slopes('constrained', curves)} for the constrained estimate, "
        f"{_slopes('penalised', curves)} for the penalised one and "
        f"{_slopes('least squares', curves)} for least squares. Over the same ranges the rate "
        f"itself has {_slopes(RATE, curves)}."
    ]
    here = {name: curves[name, "n"].at(settings.n) for name in CURVES}
    findings.append(
        f"At n = {settings.n}, d = {settings.d} and k = {settings.k}, the mean squared errors are "
        f"{here['oracle']:.2g} for the oracle, {here['constrained']:.2g} constrained, "
        f"{here['penalised']:.2g} penalised and {here['least squares']:.2g} for least squares."
    )
    measured = list(curves.values())
    return Part(LESSON, checks, findings, partial(_draw, measured), measured)


def sweeps(settings: Settings) -> dict[str, list[int]]:
    """The values that each of k, d and n takes while the others stay as set."""
    ranges = {
        "k": (1, settings.d - 1),
        "d": (settings.k + 1, min(MOST_COLUMNS, MOST_CELLS // settings.n)),
        "n": (4, MOST_CELLS // settings.d),
    }
    return {
        axis: sorted(
            {int(np.clip(round(f * getattr(settings, axis)), *ranges[axis])) for f in factors}
        )
        for axis, factors in FACTORS.items()
    }


def _experiment(settings: Settings, random: Random) -> dict[str, list[Point]]:
    def at(**change: Any) -> Point:
        return _point(replace(settings, **change), random)

    return {axis: [at(**{axis: x}) for x in values] for axis, values in sweeps(settings).items()}


def _point(settings: Settings, random: Random) -> Point:
    sample = Sample.sequence(settings, random)
    return Point(
        sample.constrained(),
        sample.penalised(usual_penalty(settings)),
        least_squares=float(np.sum(sample.z**2)),
        oracle=float(np.sum(sample.z[sample.truth != 0] ** 2)),
        rate=settings.noise**2 * settings.k * log(settings.d) / settings.n,
    )


def _slopes(name: str, curves: dict[tuple[str, str], Curve]) -> str:
    slopes = []
    for axis in FACTORS:
        curve = curves[name, axis]
        if np.count_nonzero(usable := curve.mean > 0) > 1:
            slope = np.polyfit(np.log(curve.x[usable]), np.log(curve.mean[usable]), 1)[0]
            slopes.append(f"{slope:z.2f}")
        else:
            slopes.append("unknown")
    return f"({', '.join(slopes)})"


def _draw(curves: list[Curve], figure: "Figure") -> None:
    panels = dict(zip(FACTORS, map(style.axes, figure.subplots(1, 3, sharey=True)), strict=True))
    for curve in curves:
        _, colour, look = CURVES[curve.name]
        curve.draw(panels[curve.against], colour, look)
        style.log_ticks(panels[curve.against], curve.x)
    panels["k"].set(yscale="log", ylabel="squared l2 error")
    style.legend_below(panels["k"], columns=4)
