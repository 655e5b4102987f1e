"""Draw the pictures in docs/images again."""

from pathlib import Path

import workbench as wb
from workbench.comparison import experiments
from workbench.plots.solvers import plot_convergence, plot_units
from workbench.plots.style import legend_below
from workbench.reports.blocks import new_figure

FOLDER = Path(__file__).parents[1] / "docs" / "images"
SOLVERS = ("native", "highs", "clarabel", "ecos", "scs", "osqp", "fista")


def main() -> None:
    comparison = wb.compare(experiments.synthetic_problem(), SOLVERS)
    figure = new_figure(4.6)
    left, right = figure.subplots(1, 2, sharey=True)
    plot_convergence(experiments.convergence(comparison), left)
    plot_units(experiments.in_other_units(comparison), right)
    left.set_title("Each method converges in its own way")
    right.set(title="In small units, “optimal” can be wrong", ylabel="")
    legend_below(right, columns=4)
    figure.savefig(FOLDER / "solvers.png", dpi=130)
    wb.run_lecture(3).parts[3].plot(new_figure(4.2)).savefig(FOLDER / "rate.png", dpi=130)


if __name__ == "__main__":
    main()
