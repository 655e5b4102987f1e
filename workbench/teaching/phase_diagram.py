"""Where basis pursuit recovers a sparse vector from Gaussian rows, measured and predicted."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log, sqrt
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize_scalar

import workbench as wb
from problems.data.inputs import Array
from workbench.plots import style
from workbench.teaching.checks import ALLOWANCE
from workbench.teaching.draws import Random, repeat, sparse_truth
from workbench.teaching.expectations import thresholded_square
from workbench.teaching.result import Curve
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SPARSITIES, MOST_DRAWS = 10, 25  # with these the diagram takes a few seconds


def predicted_rows(k: float, d: int) -> float:
    """The transition of Amelunxen, Lotz, McCoy and Tropp (2014), for k of d coefficients."""

    def dimension(t: float) -> float:
        return k * (1 + t**2) + (d - k) * thresholded_square(t)

    return minimize_scalar(dimension, bounds=(0, 1 + sqrt(2 * log(d)))).fun


def fewest_rows(succeeds: Callable[[Array], bool], X: Array) -> int:
    """A further row only shrinks the null space, so success lasts and bisection finds its start."""
    return 1 + bisect_left(range(1, X.shape[1] + 1), True, key=lambda n: succeeds(X[:n]))


def recovers(truth: Array, X: Array) -> bool:
    fit = wb.solve(wb.BasisPursuit(X, X @ truth, intercept=False))
    return bool(np.abs(fit.coef - truth).max() <= ALLOWANCE)


@dataclass(frozen=True, eq=False)
class PhaseDiagram:
    d: int
    sparsities: Array
    rows: Array  # the fewest that recover the truth, for each draw and sparsity

    @classmethod
    def measure(cls, settings: Settings, part: int) -> "PhaseDiagram":
        step = -(-settings.d // SPARSITIES)
        sparsities = np.arange(-(-step // 2), settings.d, step)
        settings = replace(settings, draws=min(settings.draws, MOST_DRAWS))
        rows = repeat(partial(_experiment, sparsities.tolist()), settings, part)
        return cls(settings.d, sparsities, np.array(rows))

    @property
    def curves(self) -> tuple[Curve, Curve]:
        predicted = np.array([predicted_rows(k, self.d) for k in self.sparsities])
        return (
            Curve.of("rows for recovery", "k", self.sparsities, self.rows),
            Curve("predicted rows", "k", self.sparsities, predicted, 0 * predicted),
        )

    @property
    def finding(self) -> str:
        measured, predicted = self.curves
        return (
            f"In the phase diagram, over {len(self.rows)} draws at each sparsity, the mean number "
            f"of rows that recovery needs is within "
            f"{np.abs(measured.mean - predicted.mean).max():.1f} of the predicted curve."
        )

    def draw(self, ax: "Axes") -> None:
        counts, sparsities = np.arange(1, self.d + 1), np.linspace(0.05, self.d, 80)
        shares = (self.rows <= counts[:, None, None]).mean(axis=1)
        cells = ax.pcolormesh(
            self.sparsities, counts, shares, cmap="Blues", vmin=0, vmax=1, rasterized=True
        )
        ax.figure.colorbar(cells, ax=ax, label="share of draws recovered")
        predicted = [predicted_rows(k, self.d) for k in sparsities]
        ax.plot(sparsities, predicted, color=style.ORANGE, lw=2.5, label="predicted")
        ax.set(xlabel="non-zeros k", ylabel="rows n", xlim=(0, self.d), ylim=(0.5, self.d + 0.5))
        ax.legend(frameon=False, loc="lower right")


def _experiment(sparsities: list[int], settings: Settings, random: Random) -> list[int]:
    truths = [sparse_truth(replace(settings, k=k), random) for k in sparsities]
    shape = settings.d, settings.d
    return [fewest_rows(partial(recovers, each), random.standard_normal(shape)) for each in truths]
