"""Part 3: the rate sigma^2 k log(d) / n in the sequence model, over k, d and n."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.display import with_and
from workbench.plots import style
from workbench.teaching import expectations, theory
from workbench.teaching.checks import check_all
from workbench.teaching.draws import Error, Random, Sample, practical_penalty, repeat, usual_penalty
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
        r"The sequence model is the case $\Sigma = I$, where $Q = \|\Delta\|_2^2$ and the lemmas "
        r"bound the error itself. Least squares returns $y$, with a mean squared error of "
        r"$d\tau^2$, where $\tau^2 = \sigma^2/n$. The oracle keeps only the entries on $S$, and "
        r"has $k\tau^2$.",
        *expectations.PROOFS,
        r"Two conditions are easily forgotten. The noise must be sub-Gaussian: with unit variance "
        r"alone, $\nu$ can grow like a power of $d$. And the penalty must be of the order "
        r"$\sigma\sqrt{\log(d)/n}$ and no larger, since the bound grows with it.",
        r"The theory's penalty has the right rate and a poor constant. It is about twice the "
        r"largest noise, to make Lemma 3 work, and it shrinks each large coefficient by all of "
        r"$\lambda$. That bias costs about $k\lambda^2 = 8k\tau^2\log(2d)$, which is more than "
        r"least squares pays once $d < 8k\log(2d)$. In practice we let a little noise in, and "
        r"choose $\lambda$ from the data. The practical penalty in the figure minimises Stein's "
        r"estimate of the risk over $\lambda \le \tau\sqrt{2\log(d)}$. For Gaussian noise that "
        r"estimate is unbiased at each fixed $\lambda$. In regression, cross-validation does the "
        "same job.",
        r"$$\mathrm{SURE}(\lambda) = \sum_j \min(y_j^2, \lambda^2) + "
        r"2\tau^2\|\hat\theta_\lambda\|_0 - d\tau^2$$",
    ),
    caption=(
        "Mean squared error, with two standard errors on each side, as one of k, d and n moves. "
        "The two bounds are the sharp forms of Lemmas 2 and 3, averaged over the draws."
    ),
)
RATE = "\N{GREEK SMALL LETTER SIGMA}² k log(d) / n"
PRACTICAL = "penalised, practical penalty"
LABELS = {"penalised": "penalised, theory's penalty"}
FACTORS = {"k": (0.2, 0.4, 1, 2, 4), "d": (1 / 8, 1 / 3, 1, 3, 10), "n": (0.5, 1, 2, 4, 8)}


@dataclass(frozen=True)
class Point:
    constrained: Error
    penalised: Error
    practical: Error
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
    PRACTICAL: (lambda p: p.practical.l2**2, style.PURPLE, "D-"),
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
    in_proofs = repeat(expectations.Draw.of, settings, part=3)
    checks += [proof.check(in_proofs) for proof in expectations.PROOFS]
    curves = {
        (name, axis): Curve.of(name, axis, x, [list(map(measure, draw[axis])) for draw in draws])
        for axis, x in sweeps(settings).items()
        for name, (measure, _, _) in CURVES.items()
    }
    here = {name: curves[name, "n"].at(settings.n) for name in CURVES}
    findings = [
        f"At n = {settings.n}, d = {settings.d} and k = {settings.k}, the mean squared errors are "
        f"{here['oracle']:.2g} for the oracle, {here['constrained']:.2g} for the constrained "
        f"estimate, {here[PRACTICAL]:.2g} with the practical penalty, {here['penalised']:.2g} with "
        f"the theory's and {here['least squares']:.2g} for least squares.",
        f"The theory's penalty loses to least squares {_losses('penalised', curves)}. The "
        f"practical one does so {_losses(PRACTICAL, curves)}.",
        f"On logarithmic axes, the error's slopes in k, d and n are "
        f"{_slopes('constrained', curves)} for the constrained estimate, "
        f"{_slopes('penalised', curves)} with the theory's penalty and "
        f"{_slopes('least squares', curves)} for least squares. Over the same ranges the rate "
        f"itself has {_slopes(RATE, curves)}.",
    ]
    if settings.tails != "gaussian":
        findings.append(
            f"The theorems assume Gaussian noise and this run has {settings.tails} noise, so their "
            "lines about expectations need not hold here."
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
        sample.penalised(practical_penalty(sample.truth + sample.z, settings)),
        least_squares=float(np.sum(sample.z**2)),
        oracle=float(np.sum(sample.z[sample.truth != 0] ** 2)),
        rate=settings.noise**2 * settings.k * log(settings.d) / settings.n,
    )


def _losses(name: str, curves: dict[tuple[str, str], Curve]) -> str:
    """Where its error is above that of least squares."""
    places = []
    for axis in FACTORS:
        curve = curves[name, axis]
        if (values := curve.x[curve.mean > curves["least squares", axis].mean]).size:
            places.append(f"at {axis} = {with_and(map(str, values))}")
    return ", and ".join(places) or "nowhere in the figure"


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
        replace(curve, name=LABELS.get(curve.name, curve.name)).draw(
            panels[curve.against], colour, look
        )
        style.log_ticks(panels[curve.against], curve.x)
    panels["k"].set(yscale="log", ylabel="squared l2 error")
    style.legend_below(panels["k"], columns=4)
