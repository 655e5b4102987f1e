"""Part 4: the constrained form needs the truth's radius, and the penalised form does not."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from workbench.plots import style
from workbench.teaching import theory
from workbench.teaching.checks import ALLOWANCE, Inequality
from workbench.teaching.draws import Error, Random, Sample, practical_penalty, repeat, usual_penalty
from workbench.teaching.rates import LABELS, PRACTICAL, sweeps
from workbench.teaching.result import Curve, Lesson, Part
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="What a wrong radius costs",
    claim=(
        "A radius that is too small biases the estimate, and one that is too large lets the noise "
        "in. The penalty is set from the noise alone, so one value serves every sparsity."
    ),
    argument=(
        r"The constrained argument used $R = \|\theta^*\|_1$ twice. If $R$ is smaller, the truth "
        r"is not feasible, and the triangle inequality leaves an error that no amount of data "
        r"removes. If $R$ is larger, the cone widens by the excess, which is spent on noise:",
        r"$$\|\Delta\|_1 \ge \|\theta^*\|_1 - R \qquad\text{and}\qquad "
        r"\|\Delta_{S^c}\|_1 \le \|\Delta_S\|_1 + R - \|\theta^*\|_1$$",
        r"The penalised argument asks only for $\lambda \ge 2\nu$, in which neither $k$ nor "
        r"$\theta^*$ appears. That is what it means to adapt to unknown sparsity.",
        r"Do not judge the penalised form by the theory's penalty, which can lose even to a radius "
        r"that is far too large. Both forms are soft thresholding. A generous radius gives a low "
        r"threshold, and at worst the error $d\tau^2$ of least squares, while the theory's high "
        r"threshold pays the bias $k\lambda^2$ of part 3. The fair rival is the practical "
        r"penalty, which knows $\sigma$ and nothing about the truth.",
    ),
    caption=(
        "The sequence model, with two standard errors on each side. Left and middle: the radius "
        "moves. Right: the truth's sparsity moves, while the fixed radius and the theory's "
        "penalty stay. The practical penalty is chosen on each draw."
    ),
)
MULTIPLES = (0.25, 0.5, 0.75, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0)
RADIUS, SPARSITY = "radius / the truth's radius", "true k"

TOO_SMALL: Inequality[Error] = Inequality(
    "small radius",
    "l1(truth) - radius <= l1(D)",
    rf"\|\theta^*\|_1 - R \le {theory.L1}",
    lambda e: (e.true_radius - e.tuning, e.l1),
)
TOO_LARGE: Inequality[Error] = Inequality(
    "large radius",
    "l1(v) <= l1(u) + radius - l1(truth)",
    rf"{theory.OFF} \le {theory.ON} + R - \|\theta^*\|_1",
    lambda e: (e.off, e.on + e.tuning - e.true_radius),
)


@dataclass(frozen=True)
class Draw:
    by_radius: list[Error]
    fixed_radius: list[Error]  # these four go by sparsity
    oracle_radius: list[Error]
    penalised: list[Error]
    practical: list[Error]


def run(settings: Settings) -> Part:
    draws, sparsities = repeat(_experiment, settings, part=4), sweeps(settings)["k"]
    errors = [error for draw in draws for error in draw.by_radius]
    checks = [
        TOO_SMALL.check(error for error in errors if error.tuning < error.true_radius),
        TOO_LARGE.check(error for error in errors if error.tuning > error.true_radius),
        theory.PENALISED_L2.check(error for draw in draws for error in draw.penalised),
    ]
    inside = [[e.off <= e.on * (1 + ALLOWANCE) for e in draw.by_radius] for draw in draws]
    cone = Curve.of("in the cone", RADIUS, MULTIPLES, inside)
    moved = Curve.of("constrained", RADIUS, MULTIPLES, [_squares(d.by_radius) for d in draws])
    fixed, oracle, penalised, practical = (
        Curve.of(name, SPARSITY, sparsities, list(map(_squares, by_draw)))
        for name, by_draw in (
            ("constrained", [draw.fixed_radius for draw in draws]),
            ("constrained, told the truth's radius", [draw.oracle_radius for draw in draws]),
            ("penalised", [draw.penalised for draw in draws]),
            (PRACTICAL, [draw.practical for draw in draws]),
        )
    )
    most = sparsities[-1]
    findings = (
        f"The mean squared error is {moved.at(1):.2g} at the truth's radius, {moved.at(0.5):.2g} "
        f"at half of it and {moved.at(2):.2g} at twice it.",
        _against_radii("The theory's penalty", penalised.at(settings.k), moved),
        _against_radii("The practical penalty", practical.at(settings.k), moved),
        f"At 1.5 times the truth's radius, the error left the cone in {1 - cone.at(1.5):.0%} of "
        "the draws.",
        f"When the truth has k = {most}, the radius chosen for k = {settings.k} gives an error of "
        f"{fixed.at(most):.2g}, the theory's penalty {penalised.at(most):.2g} and the practical "
        f"one {practical.at(most):.2g}.",
    )
    curves = moved, cone, fixed, oracle, penalised, practical
    return Part(LESSON, checks, findings, partial(_draw, curves, settings.k), curves)


def _experiment(settings: Settings, random: Random) -> Draw:
    sample = Sample.sequence(settings, random)
    others = [Sample.sequence(replace(settings, k=k), random) for k in sweeps(settings)["k"]]
    return Draw(
        [sample.constrained(multiple * sample.true_radius) for multiple in MULTIPLES],
        [other.constrained(sample.true_radius) for other in others],
        [other.constrained() for other in others],
        [other.penalised(usual_penalty(settings)) for other in others],
        [other.penalised(practical_penalty(other.truth + other.z, settings)) for other in others],
    )


def _against_radii(name: str, error: float, moved: Curve) -> str:
    better = moved.x[moved.mean < error]
    if not better.size:
        return f"{name} gives {error:.2g}, which no radius in the figure beats."
    least, most = f"{better.min():g}", f"{better.max():g}"
    span = least if least == most else f"{least} to {most}"
    return f"{name} gives {error:.2g}, and loses to a radius of {span} times the truth's."


def _squares(errors: list[Error]) -> list[float]:
    return [error.l2**2 for error in errors]


def _draw(curves: tuple[Curve, ...], k: int, figure: "Figure") -> None:
    left, middle, right = map(style.axes, figure.subplots(1, 3))
    moved, cone, fixed, oracle, penalised, practical = curves
    moved.draw(left, style.BLUE, "o-")
    left.axhline(penalised.at(k), color=style.RED)
    left.axhline(practical.at(k), color=style.PURPLE)
    cone.draw(middle, style.BLUE, "o-")
    replace(fixed, name=f"constrained (on the right, radius {k})").draw(right, style.BLUE, "o-")
    replace(penalised, name=LABELS["penalised"]).draw(right, style.RED, "s-")
    practical.draw(right, style.PURPLE, "D-")
    oracle.draw(right, style.GREEN, "v--")
    for ax in (left, middle):
        style.log_ticks(ax, (0.25, 0.5, 1, 2, 4))
        ax.axvline(1, color=style.GREY, lw=0.6)
    for ax in (left, right):
        ax.set(yscale="log", ylabel="squared l2 error")
    middle.set_ylabel("share of errors in the cone")
    style.log_ticks(right, fixed.x)
    style.legend_below(right, columns=2)
