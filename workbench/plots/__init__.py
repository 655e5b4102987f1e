"""Plots of results. Each draws on the `Axes` that it is given, or on a new one, and returns it."""

from workbench.plots.fits import plot_coefficients, plot_kkt
from workbench.plots.inference import plot_intervals, plot_stability
from workbench.plots.paths import plot_cross_validation, plot_mapping, plot_path
from workbench.plots.predictions import plot_predictions, plot_residuals

__all__ = [
    "plot_coefficients",
    "plot_cross_validation",
    "plot_intervals",
    "plot_kkt",
    "plot_mapping",
    "plot_path",
    "plot_predictions",
    "plot_residuals",
    "plot_stability",
]
