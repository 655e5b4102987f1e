"""The page for a solver comparison. Writing it runs the further experiments."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from workbench.backends.backend import Method
from workbench.comparison import experiments
from workbench.comparison.experiments import MILESTONES, Convergence
from workbench.comparison.result import WRONG, Comparison, Row
from workbench.display import Grid, with_and
from workbench.plots.solvers import FLOOR, plot_convergence, plot_scaling, plot_units
from workbench.plots.style import legend_below
from workbench.reports.blocks import Blocks, bullets, heading, new_figure, picture, prose, verdict
from workbench.reports.regression import problem_blocks

_METHODS = {
    Method.INTERIOR_POINT: (
        "These take Newton steps along a smooth path inside the constraints. Every step factorises "
        "a matrix, so steps are few and dear. The path never touches the boundary, so their "
        "answers have no exact zeros."
    ),
    Method.SPLITTING: (
        "These factorise once, and then alternate a linear solve with a projection (ADMM). Steps "
        "are cheap and many. The early iterates need not be feasible, so the error can rise, and "
        "how fast it falls depends on the problem's scaling."
    ),
    Method.ACTIVE_SET: (
        "These guess which coefficients are not zero, solve the linear equations of that guess, "
        "and correct it. Once the guess is right, one solve gives the answer, so the work follows "
        "the size of the support."
    ),
    Method.FIRST_ORDER: (
        "The textbook methods need only products with X, and thresholding gives them exact zeros. "
        "A gradient step has one length for all columns, so columns that are correlated or of "
        "unequal sizes slow it down. FISTA adds momentum, which can overshoot. Coordinate descent "
        "gives each column its own step, and visits them all in one iteration."
    ),
}


def page(comparison: Comparison) -> Blocks:
    yield verdict(" ".join(comparison.findings()), any(row.certified for row in comparison))
    problem = comparison.problem
    yield from problem_blocks(problem)
    yield (
        f"The {problem.tuning_name} is {problem.required_tuning():.6g}, and each run had "
        f"{comparison.time_limit:g} s. Times depend on the machine and its load."
    )
    yield heading("What each solver said, and what was found")
    yield (
        "A status only means that the solver's own stopping rule fired. The true gap is the "
        "objective minus the certified optimum, as a share of it, and can be negative only through "
        "rounding or a broken constraint. The next three columns are the KKT residuals: "
        "stationarity, feasibility and complementary slackness. An answer is certified if a dual "
        f"bound proves it within {comparison.tol:g} of the optimum, close if it is within "
        f"{WRONG:g} without proof, and otherwise wrong."
    )
    yield from (heading("As given, at each solver's own defaults", 3), comparison.as_given())
    yield (
        "Stationarity can be large for an accurate answer. A coefficient that should be zero but "
        "is merely tiny still has a sign, and the KKT conditions take that sign literally."
    )
    yield heading("After rescaling and refinement", 3)
    yield (
        "Here the columns and the response are first brought to unit size, and active-set steps "
        "finish the solver's answer. A solver that fails is tried again with other settings. This "
        "is what solve does. The time includes the certificate."
    )
    yield comparison.after_refinement()
    yield from comparison.remarks()
    if curves := experiments.convergence(comparison):
        yield from _convergence(curves)
    yield from _units(experiments.in_other_units(comparison))
    if sizes := experiments.scaling(comparison):
        yield from _sizes(sizes)


def _convergence(curves: Sequence[Convergence]) -> Blocks:
    yield heading("How the methods converge")
    left, right = new_figure(5).subplots(1, 2, sharey=True)
    plot_convergence(curves, left)
    plot_convergence(curves, right, against="seconds").set_ylabel("")
    yield picture(
        legend_below(right, 3),
        "The true gap, or the violation of a constraint if that is larger. These are new runs, on "
        "the rescaled problem with tolerances turned far down and no refinement, unless the table "
        "says otherwise. A solver without a callback is run again for each point, with a higher "
        "limit on its iterations. Compiling is not counted.",
    )
    header = [f"{cost} to {error:g}" for error in MILESTONES for cost in ("iterations", "ms")]
    rows = [
        (curve.row.backend, "rescaled" if curve.is_rescaled else "as given", *_milestones(curve))
        for curve in curves
    ]
    yield Grid(("solver", "problem", *header), rows, words=(0, 1))
    for method, explanation in _METHODS.items():
        if seen := [_course(curve) for curve in curves if curve.row.method == method]:
            yield heading(f"{method.capitalize().replace(' ', '-')} methods", 3)
            yield from (explanation, bullets(seen, are_notes=False))


def _course(curve: Convergence) -> str:
    """What the curve shows, in words."""
    name, counts, errors = curve.row.backend, curve.iterations, np.maximum(curve.errors, FLOOR)
    if np.isnan(counts).any():
        return f"{name} reports no iterations, so it appears only against time."
    best = int(errors.argmin())
    words = f"{name} reaches an error of {errors[best]:.0e} by iteration {counts[best]:,.0f}"
    digits = -np.diff(np.log10(errors[: best + 1]))
    if best > 1 and digits[-1] > max(digits[:-1].sum(), 1):
        words += (
            f", with a cliff: it gains more digits after iteration {counts[best - 1]:,.0f} than "
            "in all those before"
        )
    if not curve.is_rescaled:
        words += ". That is its run as given, since on the rescaled problem it stopped short"
    return f"{words}."


def _milestones(curve: Convergence) -> Iterator[str]:
    """The iterations and the time at the first point measured below each error."""
    for error in MILESTONES:
        if not (below := np.flatnonzero(curve.errors <= error)).size:
            yield from ("not reached", "-")
            continue
        count, seconds = curve.iterations[below[0]], curve.seconds[below[0]]
        yield from ("-" if np.isnan(count) else f"{count:,.0f}", f"{1e3 * seconds:,.1f}")


def _units(comparisons: Mapping[float, Comparison]) -> Blocks:
    yield heading("When “optimal” is wrong")
    example = next(iter(comparisons.values())).problem
    yield prose(
        r"Measure the response in another unit: multiply $y$, and the penalty or radius, by $c$. "
        r"The solution is multiplied by $c$ and the objective by $c^2$, and nothing else changes. "
        r"But a stopping rule with an absolute tolerance is met at once when $c$ is small, by "
        "almost any point. A rule that is relative to the objective does not notice the unit."
    )
    left, right = new_figure(5).subplots(1, 2, sharey=True)
    plot_units(comparisons, left).set_title("as given")
    plot_units(comparisons, right, stage="refined").set(title="rescaled and refined", ylabel="")
    yield picture(
        legend_below(left, 3),
        f"One synthetic least-squares {type(example).__name__} with {example.n} rows and "
        f"{example.d} columns, in {len(comparisons)} units. Answers above the grey line are wrong. "
        "A missing point means that the solver gave none.",
    )
    lies = [
        (f"{unit:g}", row.backend, row.status, f"{row.given.error:.2g}", _found(row))
        for unit, comparison in comparisons.items()
        for row in comparison
        if row.misleads and row.given
    ]
    runs = sum(map(len, comparisons.values()))
    yield f"In {len(lies)} of {runs} runs a solver claimed success for a wrong answer."
    if lies:
        yield Grid(("unit", "solver", "it said", "error", "once refined"), lies, words=(1, 2, 4))


def _found(row: Row) -> str:
    return row.refined.finding if row.refined else "no point"


def _sizes(curves: Sequence[experiments.Scaling]) -> Blocks:
    yield heading("Time against size")
    yield picture(
        legend_below(plot_scaling(curves, new_figure(5, width=9).add_subplot()), 3),
        "Synthetic least-squares problems, each solver at its own defaults and so at its own "
        f"accuracy. A line ends once a run takes more than {experiments.PATIENCE:g} s.",
    )
    shared = min(len(curve.columns) for curve in curves) - 1
    ranked = sorted(curves, key=lambda curve: curve.seconds[shared])
    times = (f"{curve.row.backend} {1e3 * curve.seconds[shared]:,.1f}" for curve in ranked)
    yield (
        f"At {curves[0].columns[shared]} columns, the largest size that all of them ran, the times "
        f"in milliseconds were: {with_and(times)}."
    )
