"""The primal-dual witness on the true support, and the proof of part 8."""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array
from workbench.teaching.draws import Sample
from workbench.teaching.proof import Line, Proof


@dataclass(frozen=True, eq=False)
class Witness:
    penalty: float
    gamma: float  # the largest score, as `diagnose` found it
    keeps_signs: bool
    correlations: Array  # of all columns with the witness's residual
    largest: float  # of them in size, off the support
    scores: Array  # these two are off the support
    leftover: Array  # the correlations with the noise that the true columns cannot fit

    @classmethod
    def of(cls, sample: Sample, penalty: float, gamma: float) -> "Witness":
        on, n = sample.truth != 0, len(sample.noise)
        true, signs = sample.X[:, on], np.sign(sample.truth[on])
        Sigma = true.T @ sample.X / n
        error = np.linalg.solve(Sigma[:, on], sample.z[on] - penalty * signs)
        correlations = sample.X.T @ (sample.noise - true @ error) / n
        slopes = np.linalg.solve(Sigma[:, on], Sigma[:, ~on])
        return cls(
            penalty,
            gamma,
            keeps_signs=np.array_equal(np.sign(sample.truth[on] + error), signs),
            correlations=correlations,
            largest=float(np.abs(correlations[~on]).max()),
            scores=signs @ slopes,
            leftover=sample.z[~on] - sample.z[on] @ slopes,
        )

    @property
    def keeps_others_out(self) -> bool:
        return self.largest <= self.penalty

    @property
    def succeeds(self) -> bool:
        return self.keeps_signs and self.keeps_others_out


CORRELATIONS: Proof[Witness] = Proof(
    "Lemma 7",
    r"Let $\tilde{z}_j = z_j - \Sigma_{jS}\Sigma_{SS}^{-1}z_S$. If $\gamma < 1$ and "
    r"$\lambda > \max_{j \notin S}|\tilde{z}_j|/(1 - \gamma)$, then $|g_j| < \lambda$ off $S$.",
    (
        Line("", r"\max_{j \notin S}|g_j|", "", lambda w: w.largest),
        Line(
            "=",
            r"\max_{j \notin S}|\lambda\gamma_j + \tilde{z}_j|",
            r"Put $\tilde\theta_S$ into $g_j = z_j - \Sigma_{jS}(\tilde\theta_S - \theta^*_S)$.",
            lambda w: np.abs(w.penalty * w.scores + w.leftover).max(),
        ),
        Line(
            r"\le",
            r"\lambda\gamma + \max_{j \notin S}|\tilde{z}_j|",
            "The triangle inequality.",
            lambda w: w.penalty * w.gamma + np.abs(w.leftover).max(),
        ),
    ),
    r"By the hypothesis, line 3 is below $\lambda$. Conversely, if $|\gamma_j| > 1$, line 2 "
    r"exceeds $\lambda$ whenever $\tilde{z}_j$ is zero or has the sign of $\gamma_j$. So with "
    "symmetric noise, however faint, at least half of the draws have no penalty that works.",
)
