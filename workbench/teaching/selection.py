"""Part 8: the irrepresentable condition, and the primal-dual witness (Wainwright 2009)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import workbench as wb
from problems.data.inputs import Array
from workbench.plots import style
from workbench.teaching.checks import Inequality
from workbench.teaching.draws import (
    SMALL_K,
    Random,
    Sample,
    design,
    generator,
    repeat,
    usual_penalty,
    wide,
)
from workbench.teaching.result import Curve, Lesson, Part
from workbench.teaching.settings import Settings
from workbench.teaching.witness import CORRELATIONS, Witness

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LESSON = Lesson(
    title="Choosing the right variables",
    claim=(
        "A small error does not mean the right support. For that, no column outside the support "
        "may imitate the true ones too well: this is the irrepresentable condition."
    ),
    argument=(
        r"The primal-dual witness guesses the solution and then tests the guess. Let $s$ be the "
        r"true signs on $S$, and let $\Sigma_{SS}$ be invertible. Set the coefficients off $S$ to "
        r"zero, and solve the optimality conditions $g_S = \lambda s$ of part 5 for the rest:",
        r"$$\tilde\theta_S = \theta^*_S + \Sigma_{SS}^{-1}(z_S - \lambda s), \qquad "
        r"g = X^\top(y - X_S\tilde\theta_S)/n$$",
        r"The lasso has a solution with the true support and signs exactly when $\tilde\theta_S$ "
        r"has the signs $s$ and $|g_j| \le \lambda$ off $S$. If those inequalities are strict, it "
        r"is the only solution. The signs survive if every true coefficient is larger in size than "
        r"$\|\Sigma_{SS}^{-1}(z_S - \lambda s)\|_\infty$. The other test depends on the design, "
        r"through the score of each column (Zhao and Yu 2006):",
        r"$$\gamma_j = \Sigma_{jS}\Sigma_{SS}^{-1}s, \qquad \text{the irrepresentable condition:}"
        r"\quad \gamma = \max_{j \notin S}|\gamma_j| < 1$$",
        CORRELATIONS,
        "So selection wants a penalty that keeps all the noise out, while the practical penalty of "
        "part 3 gains by letting some in. In the experiment one column is a decoy: a mix of the "
        "true columns with their signs, plus a part of its own. The mix sets its score.",
        "On your own data, wb.diagnose judges the condition for a support that you name. A fit's "
        "certificate.support_proven runs the witness on the fit's own support. It proves which "
        "columns the lasso chooses, and not that they are the true ones.",
    ),
    caption=(
        "Left and middle: the witness's correlations on one draw, at the theory's penalty. The "
        "guess stands only if all columns off the support stay in the band. Right: how often the "
        "lasso finds the true support and signs, with two standard errors."
    ),
)
SCORES = (0.5, 0.7, 0.85, 0.95, 1.05, 1.15, 1.4)  # a decoy of unit length stays below sqrt(k)
AXIS = "the decoy's score"
_VERBS = {"holds": "holds", "fails": "fails", "undecided": "is undecided"}
DECOY = SMALL_K  # its position, after the true columns


@dataclass(frozen=True, eq=False)
class Draw:
    witness: Witness
    is_proven: bool  # that the fit's support is that of the exact solution
    is_right: bool
    is_right_at_half: bool  # of the penalty


AGREEMENT: Inequality[Draw] = Inequality(
    "witness",
    "it succeeds exactly when the signs are right",
    r"\text{it succeeds exactly when the lasso's signs are right}",
    lambda draw: (draw.witness.succeeds != draw.is_right, 0),
    lambda draw: draw.is_proven,
)


def run(settings: Settings) -> Part:
    settings = replace(wide(settings), k=SMALL_K, design="independent", correlation=0.0)
    random = generator(settings, 0, 1)  # no draw uses these numbers
    X, signs = design(settings, random), random.choice([-1.0, 1.0], settings.k)
    designs = [with_decoy(X, signs, score) for score in SCORES]
    diagnoses = [wb.diagnose(each, range(settings.k), signs, alpha=1, tol=1) for each in designs]
    models = [(X, d.irrepresentable.value) for X, d in zip(designs, diagnoses, strict=True)]
    truth = np.pad(signs, (0, settings.d - settings.k))
    draws = repeat(partial(_experiment, models, truth), settings, part=8)

    cases = [case for draw in draws for case in draw]
    checks = [CORRELATIONS.check(case.witness for case in cases), AGREEMENT.check(cases)]
    usual = Curve.of("theory's penalty", AXIS, SCORES, [[c.is_right for c in d] for d in draws])
    half = Curve.of(
        "half that penalty", AXIS, SCORES, [[c.is_right_at_half for c in d] for d in draws]
    )
    findings = [
        f"This part has independent columns and the decoy, with n = {settings.n}, "
        f"d = {settings.d} and k = {settings.k}.",
        *(_finding(diagnoses[end], SCORES[end], usual, half) for end in (0, -1)),
        f"Over all scores, the witness lost a sign in "
        f"{sum(not case.witness.keeps_signs for case in cases)} of {len(cases)} draws, and let in "
        f"a false column in {sum(not case.witness.keeps_others_out for case in cases)}.",
    ]
    witnesses = draws[0][0].witness, draws[0][-1].witness
    return Part(LESSON, checks, findings, partial(_draw, witnesses, usual, half), (usual, half))


def with_decoy(X: Array, signs: Array, score: float) -> Array:
    """X with a column of this score, and of mean square one unless the mix alone is longer."""
    true, X = X[:, : len(signs)], X.copy()
    mix = score * true @ signs / len(signs)
    own = X[:, DECOY] - true @ np.linalg.lstsq(true, X[:, DECOY])[0]
    X[:, DECOY] = mix + own * np.sqrt(max(1 - np.mean(mix**2), 0.01) / np.mean(own**2))
    return X


def _experiment(
    models: list[tuple[Array, float]], truth: Array, settings: Settings, random: Random
) -> list[Draw]:
    penalty, draws = usual_penalty(settings), []
    for X, gamma in models:
        sample = Sample.on(X, truth, settings, random)
        fits = [wb.solve(sample.lasso(each)) for each in (penalty, penalty / 2)]
        right = (np.array_equal(np.sign(fit.coef), truth) for fit in fits)
        draws.append(
            Draw(Witness.of(sample, penalty, gamma), fits[0].certificate.support_proven, *right)
        )
    return draws


def _finding(diagnosis: "wb.Diagnosis", score: float, usual: Curve, half: Curve) -> str:
    condition = diagnosis.irrepresentable
    return (
        f"With a decoy of score {score:g}, the largest score is {condition.value:.2f}. The "
        f"irrepresentable condition {_VERBS[condition.verdict]}, and the restricted nullspace "
        f"property {_VERBS[diagnosis.nullspace.verdict]}. The lasso chose the right variables in "
        f"{usual.at(score):.0%} of the draws at the theory's penalty, and in "
        f"{half.at(score):.0%} at half that penalty."
    )


def _draw(witnesses: tuple[Witness, ...], usual: Curve, half: Curve, figure: "Figure") -> None:
    left, middle, right = map(style.axes, figure.subplots(1, 3))
    middle.sharey(left)
    for ax, witness, score in zip((left, middle), witnesses, (SCORES[0], SCORES[-1]), strict=True):
        shares = witness.correlations / witness.penalty
        columns = np.arange(1, len(shares) + 1)
        ax.axhspan(-1, 1, color=style.SKY, alpha=0.2, lw=0)
        for label, which, look, colour in (
            ("true columns", slice(DECOY), "s", style.BLUE),
            ("decoy", DECOY, "D", style.RED),
            ("other columns", slice(DECOY + 1, None), ".", style.GREY),
        ):
            ax.plot(columns[which], shares[which], look, color=colour, ms=5, label=label)
        outcome = "succeeds" if witness.succeeds else "fails"
        ax.set_title(f"score {score:g}: the witness {outcome}", fontsize="medium")
        ax.set_xlabel("column")
    left.set_ylabel("correlation / penalty")
    usual.draw(right, style.RED, "s-")
    half.draw(right, style.PURPLE, "D--")
    right.axvline(1, color=style.GREY, lw=0.6)
    right.set(ylabel="share with the right variables", ylim=(-0.05, 1.05))
    right.legend(frameon=False, fontsize="small")
    style.legend_below(left, columns=3)
