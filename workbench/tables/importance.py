"""A fit's coefficients by the table's own columns, from the most important to the least."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from workbench.display import Grid, apart_from, counted, digits_for, rounded
from workbench.fit import Fit
from workbench.tables.encoding import Column

if TYPE_CHECKING:
    from workbench.inference.intervals import Intervals
    from workbench.inference.stability import Stability

INDENT = "\u2003"  # an em space, which a page keeps


@dataclass(frozen=True)
class Variable:
    """A column of numbers or a whole factor."""

    column: Column
    places: Array  # in X
    importance: float  # the standard deviation of its part of the linear predictor


@dataclass(frozen=True)
class Coefficients:
    fit: Fit
    columns: Sequence[Column]
    intervals: "Intervals | None" = None
    stability: "Stability | None" = None

    @cached_property
    def variables(self) -> list[Variable]:
        design, found, start = self.fit.problem.design, [], 0
        for column in self.columns:
            places = start + np.arange(len(column.features))
            coef, start = self._coef[places], start + len(places)
            if column.levels:  # a row has one level, so the levels' shares give the variance
                shares = np.r_[1 - design.means[places].sum(), design.means[places]].clip(0)
                effects = np.vstack([0 * coef[:1], coef])
                variances = shares @ (effects - shares @ effects) ** 2
            else:
                variances = (design.spreads[places] * coef[0]) ** 2
            found.append(Variable(column, places, float(variances.mean()) ** 0.5))
        return sorted(found, key=lambda variable: -variable.importance)

    @property
    def used(self) -> list[Variable]:
        return [each for each in self.variables if self._coef[each.places].any()]

    @property
    def listed(self) -> list[Variable]:
        """Those in the model, and those that the intervals or the frequencies single out."""
        return [each for each in self.variables if self._is_notable[each.places].any()]

    def grid(self, variables: Sequence[Variable], most_levels: int, intercept: bool = True) -> Grid:
        """A factor's levels stand under its name, those with the largest effects first."""
        loss = self.fit.problem.loss
        ratio = [loss.ratio] * bool(loss.ratio)  # first, or the intervals would seem to be its own
        header = ["predictor", *ratio, *(loss.outputs or ["coefficient"])]
        if self.intervals:
            header += ["unshrunk", f"{100 * self.intervals.level:g}% interval", "adjusted p"]
        header += ["stability"] * bool(self.stability)
        rows = [row for each in variables for row in self._rows(each, most_levels)]
        if intercept and self.fit.problem.intercept:
            rows.append(
                ["(intercept)", *[""] * len(ratio), *map(rounded, np.ravel(self.fit.intercept))]
            )
        return Grid(header, [row + [""] * (len(header) - len(row)) for row in rows])

    @cached_property
    def _coef(self) -> Array:
        return self.fit.coef.reshape(self.fit.problem.d, -1)

    @cached_property
    def _is_notable(self) -> Array:
        is_notable = np.count_nonzero(self._coef, axis=1) > 0
        is_notable[self.intervals.significant if self.intervals else []] = True
        is_notable[self.stability.selected if self.stability else []] = True
        return is_notable

    def _rows(self, variable: Variable, most: int) -> Iterator[list[str]]:
        column, places = variable.column, variable.places
        if not column.levels:
            yield [column.name, *self._cells(places[0])]
            return
        levels = dict(zip(places, column.levels[1:], strict=True))
        if len(places) == 1:
            name = f"{column.name}: {column.levels[1]}, against {column.levels[0]}"
            yield [name, *self._cells(places[0])]
            return
        yield [f"{column.name}, against the level {column.levels[0]}"]
        sizes = np.abs(self._coef[places]).max(axis=1) * self.fit.problem.design.spreads[places]
        order = places[np.argsort(-sizes, kind="stable")]
        shown = order if len(order) <= most + 1 else order[self._is_notable[order]][:most]
        for place in shown:
            yield [INDENT + levels[place], *self._cells(place)]
        if len(others := self._coef[np.setdiff1d(places, shown)]):
            span = "at 0"
            if others.any():
                span = f"from {rounded(others.min())} to {rounded(others.max())}"
            yield [f"{INDENT}{counted(len(others), 'other level')} {span}"]

    def _cells(self, j: int) -> Iterator[str]:
        if self.fit.problem.loss.ratio:
            yield _ratio(self._coef[j, 0])
        yield from map(rounded, self._coef[j])
        if (found := self.intervals) and np.isnan(found.coef[j]):
            yield from ("", "none", "")
        elif found:
            p, lower, upper = found.adjusted_p_values[j], found.lower[j], found.upper[j]
            digits = digits_for(found.coef[j], upper - lower, 3)
            yield rounded(found.coef[j], digits)
            yield f"{rounded(lower, digits)} to {rounded(upper, digits)}"
            yield "<0.001" if p < 0.001 else apart_from([1 - found.level], p, "g", 2)
        if stability := self.stability:
            frequency = apart_from([0, stability.threshold, 1], stability.frequency[j], "%", 0)
            yield frequency if stability.is_candidate[j] else ""


@np.errstate(over="ignore")
def _ratio(coef: float) -> str:
    """With the digits that it takes to tell the ratio from one."""
    nines = int(np.clip(-np.log10(abs(coef) or 1.0), 0, 8))
    return f"{np.exp(coef):.{nines + 2}f}" if abs(coef) < 1 else rounded(np.exp(coef))
