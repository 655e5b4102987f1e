"""The proofs of part 3: the squared error in expectation, in the sequence model."""

from dataclasses import dataclass
from math import log

import numpy as np
from scipy.special import chdtrc, ndtr

from problems.data.inputs import Array
from workbench.teaching.draws import Error, Random, Sample, usual_penalty
from workbench.teaching.proof import Line, Proof
from workbench.teaching.settings import Settings

MEAN = r"\mathbb{E}\,"
RISK = rf"{MEAN}\|\Delta\|_2^2"


@dataclass(frozen=True, eq=False)
class Draw:
    d: int
    k: int
    tau: float  # the standard deviation of each entry of z
    z_on: Array
    z_off: Array
    constrained: Error
    matched: Error  # at the penalty 2 nu
    fixed: Error

    @classmethod
    def of(cls, settings: Settings, random: Random) -> "Draw":
        sample = Sample.sequence(settings, random)
        on, constrained = sample.truth != 0, sample.constrained()
        return cls(
            *(settings.d, settings.k, settings.standard_error, sample.z[on], sample.z[~on]),
            constrained,
            sample.penalised(2 * constrained.nu),
            sample.penalised(usual_penalty(settings)),
        )

    @property
    def rate(self) -> float:
        return self.tau**2 * self.k * (log(self.d) + 1)

    @property
    def on_support(self) -> float:
        return self.k * (self.fixed.tuning + self.tau) ** 2


def square_beyond(u: float) -> float:
    """E (w^2 - u)+ for a standard Gaussian w."""
    return chdtrc(3, u) - u * chdtrc(1, u)


def thresholded_square(t: float) -> float:
    """E (|w| - t)+^2 for a standard Gaussian w."""
    return 2 * ((1 + t**2) * ndtr(-t) - t * np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi))


CONSTRAINED: Proof[Draw] = Proof(
    "Theorem 4",
    rf"With Gaussian noise and the oracle's radius, ${RISK} \le 8\sigma^2 k(\log(d) + 1)/n$.",
    (
        Line("", RISK, "", lambda d: d.constrained.l2**2),
        Line(
            r"\le",
            rf"4k\,{MEAN}\nu^2",
            r"The sharp form of Lemma 2 is $\|\Delta\|_2^2 \le 2\nu\sqrt{k}\,\|\Delta\|_2$. Divide "
            r"by $\|\Delta\|_2$, and square.",
            lambda d: 4 * d.k * d.constrained.nu**2,
        ),
        Line(
            r"\le",
            rf"4k\tau^2(u + d\,{MEAN}(w_1^2 - u)_+)",
            r"$\nu^2 = \tau^2\max_j w_j^2$, and a maximum is at most $u$ plus all the excesses "
            r"over $u$. Take $u = 2\log(d)$.",
            lambda d: 4 * d.k * d.tau**2 * (2 * log(d.d) + d.d * square_beyond(2 * log(d.d))),
            in_mean=True,
        ),
        Line(
            r"\le",
            r"4k\tau^2(2\log(d) + 2)",
            r"Integrate the tail $\mathbb{P}(w_1^2 > s) \le e^{-s/2}$ from $u$ up, to get $2/d$.",
            lambda d: 8 * d.rate,
            in_mean=True,
        ),
    ),
    rf"Lines 2 to 4 show that ${MEAN}\nu^2 \le \tau^2(2\log(d) + 2)$. That is the source of the "
    "logarithm.",
)

MATCHED: Proof[Draw] = Proof(
    "Theorem 5",
    r"With Gaussian noise and the random penalty $\lambda = 2\nu$, we have "
    rf"${RISK} \le 72\sigma^2 k(\log(d) + 1)/n$.",
    (
        Line("", RISK, "", lambda d: d.matched.l2**2),
        Line(
            r"\le",
            rf"9k\,{MEAN}\lambda^2",
            r"Lemma 3 applies on every draw, and gives $\|\Delta\|_2 \le 3\lambda\sqrt{k}$.",
            lambda d: 9 * d.k * d.matched.tuning**2,
        ),
        Line(
            "=",
            rf"36k\,{MEAN}\nu^2",
            "The choice of the penalty.",
            lambda d: 36 * d.k * d.matched.nu**2,
        ),
        Line(
            r"\le",
            r"36k\tau^2(2\log(d) + 2)",
            "As in Theorem 4.",
            lambda d: 72 * d.rate,
            in_mean=True,
        ),
    ),
    "The sharp form of Lemma 3 turns 72 into 18. But this penalty depends on the noise, which "
    r"nobody sees. A fixed penalty has $\lambda < 2\nu$ on some draws, where Lemma 3 says nothing, "
    "so we may not simply take its expectation. Soft thresholding covers those draws too.",
)

FIXED: Proof[Draw] = Proof(
    "Theorem 6",
    r"With Gaussian noise and any fixed penalty $\lambda \ge \tau\sqrt{2\log(d)}$, we have "
    rf"${RISK} \le k(\lambda + \tau)^2 + 2\tau^2$.",
    (
        Line("", RISK, "", lambda d: d.fixed.l2**2),
        Line(
            r"\le",
            rf"\sum_{{j \in S}}{MEAN}(|z_j| + \lambda)^2 + "
            rf"\sum_{{j \notin S}}{MEAN}(|z_j| - \lambda)_+^2",
            r"Thresholding moves $y_j$ by at most $\lambda$, and $y_j = z_j$ off the support.",
            lambda d: (
                np.sum((np.abs(d.z_on) + d.fixed.tuning) ** 2)
                + np.sum(np.maximum(np.abs(d.z_off) - d.fixed.tuning, 0) ** 2)
            ),
        ),
        Line(
            r"\le",
            rf"k(\lambda + \tau)^2 + d\,{MEAN}(|z_1| - \lambda)_+^2",
            rf"${MEAN}z_j^2 = \tau^2$, and so ${MEAN}|z_j| \le \tau$.",
            lambda d: d.on_support + d.d * d.tau**2 * thresholded_square(d.fixed.tuning / d.tau),
            in_mean=True,
        ),
        Line(
            r"\le",
            r"k(\lambda + \tau)^2 + 2d\tau^2 e^{-\lambda^2/(2\tau^2)}",
            r"Integrate $2s\,\mathbb{P}(|z_1| > \lambda + s) \le "
            r"2s\,e^{-(\lambda^2 + s^2)/(2\tau^2)}$ over $s > 0$.",
            lambda d: (
                d.on_support + 2 * d.d * d.tau**2 * np.exp(-((d.fixed.tuning / d.tau) ** 2) / 2)
            ),
            in_mean=True,
        ),
        Line(
            r"\le",
            r"k(\lambda + \tau)^2 + 2\tau^2",
            r"The hypothesis on $\lambda$.",
            lambda d: d.on_support + 2 * d.tau**2,
            in_mean=True,
        ),
    ),
    r"The means are at the theory's penalty $\lambda = 2\tau\sqrt{2\log(2d)}$. It does not involve "
    r"$k$, and yet it gives the rate $\sigma^2 k\log(d)/n$.",
)
PROOFS: tuple[Proof[Draw], ...] = CONSTRAINED, MATCHED, FIXED
