"""Part 2: from the basic inequality to the two cones, on any design."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from workbench.plots import style
from workbench.teaching import cones, theory
from workbench.teaching.checks import Check, check_all
from workbench.teaching.draws import Error, Random, Sample, repeat, usual_penalty
from workbench.teaching.result import Lesson, Part
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="The basic inequality and the two cones",
    claim=(
        "The truth is a candidate, so the estimate does at least as well. That confines its error "
        "to a cone, in which the l1 and l2 norms compare as if the error had only about k entries."
    ),
    argument=(
        r"Now let $X$ be any design. Expanding the square in the loss gives",
        r"$$L(\hat\theta) - L(\theta^*) = \frac{Q}{2} - z^\top\Delta$$",
        "In each proof, a line follows from the one above for the reason beside it. Its mean over "
        "the draws shows where the argument gives ground.",
        cones.CONSTRAINED_CONE,
        cones.CONSTRAINED_ERROR,
        cones.PENALISED_CONE,
        r"Since $\nu$ is random, $\lambda \ge 2\nu$ is an event. We fix what we shall call the "
        r"theory's penalty, $\lambda = 2\sigma\sqrt{2\log(2d)/n}$. For Gaussian noise and columns "
        r"of mean square one, a union bound and Mills' ratio show that it fails with probability",
        r"$$\mathbb{P}(\lambda < 2\nu) \le 2d\,\mathbb{P}(w_1 > \sqrt{2\log(2d)}) \le "
        r"\frac{1}{2\sqrt{\pi\log(2d)}}$$",
        r"Lemmas 2 and 3 also have a sharp form. The estimate beats not only the truth but every "
        r"point $\hat\theta - t\Delta$ on the way to it, for $0 < t \le 1$. By the expansion "
        r"above, and since the norm is convex,",
        r"$$L(\hat\theta) - L(\hat\theta - t\Delta) = t((1 - t/2)\,Q - z^\top\Delta), \qquad "
        r"\|\hat\theta - t\Delta\|_1 \le (1 - t)\|\hat\theta\|_1 + t\|\theta^*\|_1$$",
        r"So that point is in the ball, and its penalty exceeds the estimate's by at most "
        r"$t\lambda(\|\theta^*\|_1 - \|\hat\theta\|_1)$. Divide by $t$, and let $t$ fall to zero. "
        r"That puts $Q$ in the place of $Q/2$ in line 1 of each proof, which halves both bounds on "
        r"$Q$ and leaves the cones as they are.",
    ),
    caption=(
        "Left: one point per draw. The theory keeps the constrained errors under the solid line "
        "and the penalised ones under the dashed line, but is silent about the crosses, whose "
        "penalty is too small. Right: how near each draw comes to each inequality. The basic "
        "inequalities never pass one half, because of their sharp form. The slow rate is the bound "
        "on Q that needs no sparsity, and is stated in the table at the end."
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
        f"The theory's penalty, {usual_penalty(settings):.3g}, met the hypothesis of Lemma 3 in "
        f"{met} of {len(draws)} draws.",
        f"With 1/{TOO_SMALL} of that penalty, the error left the cone in {outside} draws.",
    )
    proofs = (
        cones.CONSTRAINED_CONE.check(constrained),
        cones.CONSTRAINED_ERROR.check(constrained),
        cones.PENALISED_CONE.check(penalised),
    )
    return Part(LESSON, [*checks, *proofs], findings, partial(_draw, draws, checks))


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
