"""The pages for a diagnosis of a design, and for a bracket on its restricted eigenvalue."""

import numpy as np
from matplotlib.axes import Axes

from problems.errors import listed
from workbench.display import Grid
from workbench.eigenvalue.certificates.certificate import Verdict
from workbench.eigenvalue.certificates.error_bounds import ErrorBounds
from workbench.eigenvalue.diagnosis import Diagnosis
from workbench.eigenvalue.result import EigenvalueResult, interval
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
    verdict,
)

_DEFINITIONS = (
    r"Coherence is the largest cosine between two columns. With $k$ columns in the support $S$, "
    r"and all of one length, its limit is $1/(2k-1)$.",
    r"The irrepresentable condition asks that no column $j$ outside $S$ be imitated too well by "
    r"those inside. With $\Sigma = X^\top X / n$, it is "
    r"$|\Sigma_{jS}\Sigma_{SS}^{-1}s| < 1$, for the signs $s$ of the coefficients.",
    r"The restricted nullspace property asks that no $\Delta \ne 0$ with $X\Delta = 0$ have half "
    r"or more of its $\ell_1$ norm on $S$. Its value here is the compatibility constant with "
    r"$\alpha = 1$, which is positive exactly when it holds.",
    r"The restricted eigenvalue says how little the fitted values can change when the coefficients "
    r"err in the way that the lasso's do. The next section defines it.",
)


def diagnosis_page(diagnosis: Diagnosis) -> Blocks:
    yield heading(diagnosis.question)
    needed = (diagnosis.irrepresentable, diagnosis.restricted_eigenvalue)
    yield verdict(diagnosis.answer, all(each.verdict is Verdict.HOLDS for each in needed))
    yield diagnosis.table()
    for condition, definition in zip(diagnosis.conditions, _DEFINITIONS, strict=True):
        yield heading(f"{condition.name.capitalize()}: {condition.verdict}", 3)
        yield prose(definition)
        yield condition.finding
    yield heading("The restricted eigenvalue")
    yield from page(diagnosis.bracket)


def page(result: EigenvalueResult) -> Blocks:
    yield verdict(_finding(result), result.verdict is Verdict.HOLDS)
    brackets = {
        "restricted eigenvalue": result.certificate.eigenvalue,
        "compatibility constant": result.compatibility,
    }
    rows = [(name, interval(each.lower, each.upper)) for name, each in brackets.items()]
    yield Grid(("constant", "proven to lie"), rows, words=(0, 1))

    yield heading("What it measures", 3)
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

    if result.verdict is Verdict.HOLDS:
        yield heading("The bracket", 3)
        yield picture(
            _plot_bounds(result),
            "Each bar is a lower bound, checked from the data without the solver that proposed it. "
            "The restricted eigenvalue lies between the longest bar and the dashed line.",
        )
    yield heading("The witness", 3)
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
    yield f"{bounds.claim} these bounds. They are worst cases, and it is often far smaller."
    yield Grid(("size of the error", "bound"), list(bounds.shown.items()), words=(0, 1))
    yield Grid(("provided that",), [(hypothesis,) for hypothesis in bounds.hypotheses])


def _finding(result: EigenvalueResult) -> str:
    """The verdict, which speaks only of the supports that were asked about."""
    problem = result.problem
    support = listed(problem.names[j] for j in result.support)
    cone = f"with alpha {problem.alpha:g}"
    if result.verdict is Verdict.FAILS:
        return (
            f"Fails for the support {support}, {cone}: an error in its cone, on the columns "
            f"{listed(result.witness_columns)}, leaves the fitted values unchanged."
        )
    every = f"every support of {problem.sparsity} columns"
    where = f"the support {support}" if problem.support else every
    if result.verdict is Verdict.UNDECIDED:
        return f"Undecided for {where}, {cone}: the bracket is valid, but it includes zero."
    scope = "Other supports may fail." if problem.support else f"The worst found is {support}."
    return f"Holds for {where}, {cone}: every error in the cone moves the fitted values. {scope}"


def _plot_bounds(result: EigenvalueResult) -> Axes:
    bounds = dict(sorted(result.certificate.bounds.items(), key=lambda item: item[1]))
    ax = style.axes(new_axes(1.5 + 0.35 * len(bounds)))
    bars = ax.barh([str(name) for name in bounds], list(bounds.values()), 0.6, color=style.SKY)
    ax.bar_label(bars, fmt="%.3g", padding=5, fontsize="small")
    ax.axvline(result.upper, color=style.RED, linestyle="--", label="upper bound, from the witness")
    ax.legend(frameon=False, fontsize="small", loc="lower right", bbox_to_anchor=(1, 1))
    ax.set(xlabel="restricted eigenvalue", xlim=(0, 1.15 * result.upper or 1))
    return ax
