"""The page for a bracket on the restricted eigenvalue."""

import numpy as np
from matplotlib.axes import Axes

from workbench.eigenvalue.certificates.certificate import Verdict
from workbench.eigenvalue.certificates.error_bounds import ErrorBounds
from workbench.eigenvalue.result import EigenvalueResult
from workbench.plots import style
from workbench.plots.fits import plot_bars
from workbench.reports.blocks import (
    Blocks,
    bar_axes,
    formula,
    heading,
    new_axes,
    picture,
    prose,
    verbatim,
    verdict,
)

_VERDICTS = {
    Verdict.HOLDS: "Holds: this design cannot hide a sparse error.",
    Verdict.FAILS: "Fails: an error in the cone can leave the fitted values unchanged.",
    Verdict.UNDECIDED: "Undecided: the bracket is valid, but it includes zero.",
}


def page(result: EigenvalueResult) -> Blocks:
    yield verdict(_VERDICTS[result.verdict], result.verdict is Verdict.HOLDS)
    yield verbatim(str(result))

    yield heading("What it measures")
    yield prose(
        r"The lasso's error $\Delta$ lies in a cone: little of it falls outside the support $S$, "
        r"which has $k$ columns. With $\Sigma = X^\top X / n$, the restricted eigenvalue $\kappa$ "
        r"and the compatibility constant $\phi^2$ say how far the design can hide such an error."
    )
    yield formula(
        r"\kappa = \min \frac{\Delta^\top\Sigma\Delta}{\|\Delta\|_2^2}, \qquad "
        r"\phi^2 = \min \frac{k\,\Delta^\top\Sigma\Delta}{\|\Delta_S\|_1^2} \qquad\text{over}\quad "
        r"\|\Delta_{S^c}\|_1 \le \alpha\|\Delta_S\|_1"
    )
    yield prose(
        r"If $\kappa$ is positive, a small prediction error forces a small error in the "
        r"coefficients, because $\|\Delta\|_2^2 \le \Delta^\top\Sigma\Delta / \kappa$. The "
        r"constrained lasso needs $\alpha = 1$ and the penalised one $\alpha = 3$."
    )

    yield heading("The bracket")
    yield picture(
        _plot_bounds(result),
        "Each bar is a lower bound, checked from the data without the solver that proposed it. "
        "The restricted eigenvalue lies between the longest bar and the dashed line.",
    )
    yield heading("The witness")
    inside = result.problem.cone.inside(result.witness)
    names = [name + " (in S)" * int(inside[j]) for j, name in enumerate(result.problem.names)]
    witness = np.where(np.abs(result.witness) > 1e-7, result.witness, 0.0)
    ax = plot_bars(witness, names, bar_axes(witness))
    ax.set_xlabel("entry of the witness")
    yield picture(
        ax,
        "The direction in the cone that the design sees least, among those found. It has unit "
        f"length and changes the fitted values by a mean square of {result.upper:.3g}.",
    )


def bounds_page(bounds: ErrorBounds) -> Blocks:
    yield heading("Error bounds")
    yield verbatim(str(bounds))


def _plot_bounds(result: EigenvalueResult) -> Axes:
    bounds = dict(sorted(result.certificate.bounds.items(), key=lambda item: item[1]))
    ax = style.axes(new_axes(1.5 + 0.35 * len(bounds)))
    bars = ax.barh([str(name) for name in bounds], list(bounds.values()), 0.6, color=style.SKY)
    ax.bar_label(bars, fmt="%.3g", padding=5, fontsize="small")
    ax.axvline(result.upper, color=style.RED, linestyle="--", label="upper bound, from the witness")
    ax.legend(frameon=False, fontsize="small", loc="lower right", bbox_to_anchor=(1, 1))
    ax.set(xlabel="restricted eigenvalue", xlim=(0, 1.15 * result.upper or 1))
    return ax
