"""Part 2: from the basic inequality to the two cones, on any design."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from workbench.plots import style
from workbench.teaching import theory
from workbench.teaching.checks import Check, check_all
from workbench.teaching.draws import Error, Random, Sample, repeat, usual_penalty
from workbench.teaching.result import Lesson, Part
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="The basic inequality and the two cones",
    claim=(
        "The estimate fits at least as well as the truth. That alone confines its error to a cone, "
        "in which the l1 and l2 norms compare as if the error had only about k entries."
    ),
    argument=(
        r"Now let $y = X\theta^* + \text{noise}$. The sequence model is the case "
        r"$X^\top X/n = I$, where $Q = \|\Delta\|_2^2$. With the oracle's radius "
        r"$R = \|\theta^*\|_1$ the truth is feasible, so the estimate's loss is no larger than "
        r"the truth's, and neither is its norm. Expanding the two statements gives",
        r"$$\frac{Q}{2} \le z^\top\Delta \le \nu\|\Delta\|_1 \qquad\text{and}\qquad "
        r"\|\Delta_{S^c}\|_1 \le \|\Delta_S\|_1$$",
        r"The penalised estimate has one inequality for both. If $\lambda \ge 2\nu$, then",
        r"$$\frac{Q}{2} \le \frac{\lambda}{2}(\|\Delta_S\|_1 + \|\Delta_{S^c}\|_1) + "
        r"\lambda(\|\Delta_S\|_1 - \|\Delta_{S^c}\|_1)$$",
        r"Drop the left side, which is not negative, and the cone "
        r"$\|\Delta_{S^c}\|_1 \le 3\|\Delta_S\|_1$ remains. Keep it, and it bounds the error. "
        r"Do not mix up the constants: 3 belongs to the cone, and adding $\|\Delta_S\|_1$ to both "
        r"sides gives $\|\Delta\|_1 \le 4\|\Delta_S\|_1 \le 4\sqrt{k}\,\|\Delta\|_2$.",
    ),
    caption=(
        "Left: one point per draw. The theory keeps the constrained errors under the solid line "
        "and the penalised ones under the dashed line, but is silent about the crosses, whose "
        "penalty is too small. Right: how near each draw comes to each inequality. The first row "
        "never passes one half, because a stationary point gains a factor of two on that argument."
    ),
)
TOO_SMALL = 20  # the divisor of the usual penalty that shows why there is a hypothesis
NAMES = ("basic inequality", "cone", "l1 against l2", "slow rate")


@dataclass(frozen=True)
class Draw:
    constrained: Error
    penalised: Error
    underpenalised: Error


def run(settings: Settings) -> Part:
    draws = repeat(_experiment, settings, part=2)
    constrained, penalised = [d.constrained for d in draws], [d.penalised for d in draws]
    checks = [
        *check_all(theory.CONSTRAINED_ON_ANY_DESIGN, constrained),
        *check_all(theory.PENALISED_ON_ANY_DESIGN, penalised),
    ]
    equal = sum(np.isclose(error.off, error.on, atol=0) for error in constrained)
    met = sum(map(theory.outweighs_noise, penalised))
    outside = sum(d.underpenalised.off > 3 * d.underpenalised.on for d in draws)
    findings = (
        f"The constrained cone held with equality in {equal} of {len(draws)} draws.",
        f"The penalty {usual_penalty(settings):.3g} outweighed the noise in {met} draws. The other "
        f"{len(draws) - met} are set apart: the theory says nothing about them.",
        f"With 1/{TOO_SMALL} of that penalty, the error left the cone in {outside} draws.",
    )
    return Part(LESSON, checks, findings, partial(_draw, draws, checks))


def _experiment(settings: Settings, random: Random) -> Draw:
    sample, penalty = Sample.regression(settings, random), usual_penalty(settings)
    return Draw(
        sample.constrained(), sample.penalised(penalty), sample.penalised(penalty / TOO_SMALL)
    )


def _draw(draws: list[Draw], checks: list[Check], figure: "Figure") -> None:
    left, right = map(style.axes, figure.subplots(1, 2))
    for label, errors, colour, marker in (
        ("constrained", [d.constrained for d in draws], style.BLUE, "o"),
        ("penalised", [d.penalised for d in draws], style.RED, "s"),
        (f"penalty / {TOO_SMALL}", [d.underpenalised for d in draws], style.GREY, "x"),
    ):
        on, off = [error.on for error in errors], [error.off for error in errors]
        left.plot(on, off, marker, color=colour, ms=4, alpha=0.8, label=label)
    left.axline((0, 0), slope=1, color=style.BLUE, lw=1, label="slope 1")
    left.axline((0, 0), slope=3, color=style.RED, lw=1, linestyle="--", label="slope 3")
    left.set(xlabel="l1 error on the support", ylabel="l1 error off the support")
    left.legend(fontsize="small", loc="upper right")

    for row, check in enumerate(checks):
        colour, marker = (style.BLUE, "o") if check.subject == "constrained" else (style.RED, "s")
        heights = row + np.linspace(-0.25, 0.25, len(check.ratios))
        right.plot(check.ratios, heights, marker, color=colour, ms=2.5, alpha=0.6)
    labels = [f"{check.subject}: {name}" for check, name in zip(checks, 2 * NAMES, strict=True)]
    right.set_yticks(range(len(checks)), labels, fontsize="small")
    right.axvline(1, color=style.BLACK, lw=0.8)
    right.yaxis.set_inverted(True)
    right.set_xlabel("left side / right side (above 1 is a violation)")
