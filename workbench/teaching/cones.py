"""The proofs of part 2, which hold draw by draw on any design."""

from math import sqrt

from workbench.teaching.draws import Error
from workbench.teaching.proof import Line, Proof
from workbench.teaching.theory import L1, L2, OFF, ON, has_oracle_radius, outweighs_noise

TRUTH, ESTIMATE = r"\|\theta^*\|_1", r"\|\hat\theta\|_1"

CONSTRAINED_CONE: Proof[Error] = Proof(
    "Lemma 1",
    rf"With the oracle's radius $R = {TRUTH}$, the constrained estimate's error lies in the cone "
    rf"${OFF} \le {ON}$.",
    (
        Line("", TRUTH, "", lambda e: e.true_radius),
        Line(r"\ge", ESTIMATE, "The estimate lies in the ball.", lambda e: e.radius),
        Line(
            "=",
            rf"\|\theta^*_S + \Delta_S\|_1 + {OFF}",
            r"The norm splits over $S$ and $S^c$, and the truth is zero on $S^c$.",
            lambda e: e.radius_on + e.off,
        ),
        Line(
            r"\ge",
            rf"{TRUTH} - {ON} + {OFF}",
            r"The reverse triangle inequality, $|a + b| \ge |a| - |b|$, for each entry of $S$.",
            lambda e: e.true_radius - e.on + e.off,
        ),
    ),
    rf"Cancel ${TRUTH}$ from the two ends. Lines 3 and 4 did not use the radius, so every estimate "
    rf"has ${TRUTH} - {ESTIMATE} \le {ON} - {OFF}$.",
    has_oracle_radius,
)

CONSTRAINED_ERROR: Proof[Error] = Proof(
    "Lemma 2",
    rf"With the same radius, $Q \le 4\nu\sqrt{{k}}\,{L2}$.",
    (
        Line("", "Q/2", "", lambda e: e.prediction / 2),
        Line(
            r"\le",
            r"z^\top\Delta",
            r"The basic inequality: the truth is in the ball, so $L(\hat\theta) \le L(\theta^*)$.",
            lambda e: e.with_noise,
        ),
        Line(r"\le", rf"\nu{L1}", "Hölder's inequality.", lambda e: e.nu * e.l1),
        Line(r"\le", rf"2\nu{ON}", "The cone of Lemma 1.", lambda e: 2 * e.nu * e.on),
        Line(
            r"\le",
            rf"2\nu\sqrt{{k}}\,{L2}",
            "The Cauchy-Schwarz inequality, on the $k$ entries of $S$.",
            lambda e: 2 * e.nu * sqrt(e.k) * e.l2,
        ),
    ),
    rf"In general ${L1}$ can be $\sqrt{{d}}$ times ${L2}$. In the cone it is at most "
    r"$2\sqrt{k}$ times, and that is where sparsity pays.",
    has_oracle_radius,
)

PENALISED_CONE: Proof[Error] = Proof(
    "Lemma 3",
    rf"On a draw with $\lambda \ge 2\nu > 0$, the penalised estimate's error lies in the cone "
    rf"${OFF} \le 3{ON}$, and $Q \le 3\lambda\sqrt{{k}}\,{L2}$.",
    (
        Line("", "Q/2", "", lambda e: e.prediction / 2),
        Line(
            r"\le",
            rf"z^\top\Delta + \lambda({TRUTH} - {ESTIMATE})",
            "The basic inequality: the estimate's loss plus penalty is at most the truth's.",
            lambda e: e.with_noise + e.tuning * (e.true_radius - e.radius),
        ),
        Line(
            r"\le",
            rf"z^\top\Delta + \lambda({ON} - {OFF})",
            "The reverse triangle inequality, as in Lemma 1.",
            lambda e: e.with_noise + e.tuning * (e.on - e.off),
        ),
        Line(
            r"\le",
            rf"\nu{L1} + \lambda({ON} - {OFF})",
            "Hölder's inequality.",
            lambda e: e.nu * e.l1 + e.tuning * (e.on - e.off),
        ),
        Line(
            r"\le",
            rf"(\lambda/2)(3{ON} - {OFF})",
            rf"The hypothesis $\nu \le \lambda/2$, and ${L1} = {ON} + {OFF}$.",
            lambda e: e.tuning / 2 * (3 * e.on - e.off),
        ),
        Line(
            r"\le",
            rf"(3\lambda/2)\sqrt{{k}}\,{L2}",
            "Drop the negative term, and use the Cauchy-Schwarz inequality.",
            lambda e: 1.5 * e.tuning * sqrt(e.k) * e.l2,
        ),
    ),
    r"Line 5 is at least $Q/2 \ge 0$, which gives the cone, and line 6 gives the bound. Do not mix "
    rf"up the constants: 3 belongs to the cone, and adding ${ON}$ to both sides gives "
    rf"${L1} \le 4{ON} \le 4\sqrt{{k}}\,{L2}$.",
    outweighs_noise,
)
