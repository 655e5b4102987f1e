"""Survival times: how they are read, and who is at risk when."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from problems.data.inputs import Array, as_array, as_plain, is_pandas, require_finite
from problems.derived import cached_property
from problems.errors import InputError


def as_survival(y: Any, n: int) -> Array:
    """Two rows: the times, and 1 for an event or 0 for a time that was censored."""
    y = as_plain(y, "y")
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        # A structured array goes by type, since scikit-survival's has the event first.
        y = np.column_stack([y[f] for f in sorted(fields, key=lambda f: y.dtype[f].kind == "b")])
    if is_pandas(y) and y.ndim == 2 and all(dtype.kind in "biuf" for dtype in y.dtypes):
        y = y.to_numpy(dtype=float, na_value=np.nan)
    columns = as_array(y, "y")
    if isinstance(y, tuple) and n != 2 and columns.shape == (2, n):
        columns = columns.T
    if columns.shape != (n, 2):
        raise InputError(
            f"For the cox loss, y must have the two columns (time, event) and a row per row of X "
            f"({n}), but its shape is {columns.shape}."
        )
    require_finite(columns, "y")
    time, event = columns.T
    if (odd := ((event != 0) & (event != 1)).nonzero()[0]).size:
        is_swapped = ((time == 0) | (time == 1)).all()
        raise InputError(
            "The second column of y must be 1 or True for an event, and 0 or False for a censored "
            f"time, but it has {event[odd[0]]:g} at row {odd[0]} (counted from 0). "
            + ("Put the time first and the event second." if is_swapped else "Recode it.")
        )
    if time.min() < 0:
        raise InputError(
            f"y has the negative time {time.min():g} at row {time.argmin()} (counted from 0). "
            "Count each time from the start of its row's follow-up."
        )
    return columns.T.copy()


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The rows that have weight and see an event, from the last time to the first.

    Among equal times the censored come first, so every risk set is a run from the start. A place is
    a position in this order. A tie is all the events of one time, even if there is only one.
    """

    rows: Array  # of each place
    places: Array  # of each row, or -1
    weights: Array  # of each place
    tie_at: Array  # for each place, the last tie in time at which it is at risk
    events: Array  # their places
    tie_of: Array  # for each event
    times: Array  # this and the rest are for each tie
    firsts: Array  # the place of its first event
    lasts: Array
    counts: Array

    @classmethod
    def of(cls, time: Array, event: Array, weights: Array) -> "RiskSets":
        start = time[(event > 0) & (weights > 0)].min(initial=np.inf)
        rows = ((weights > 0) & (time >= start)).nonzero()[0]
        rows = rows[np.lexsort((event[rows], -time[rows]))]
        events = event[rows].nonzero()[0]
        starts = np.diff(time[rows[events]], prepend=np.inf).nonzero()[0]
        counts, firsts = np.diff(starts, append=len(events)), events[starts]
        lasts = firsts + counts - 1
        ties = np.arange(len(starts))
        tie_at, tie_of = ties.repeat(np.diff(lasts, prepend=-1)), ties.repeat(counts)
        places = np.full(len(time), -1)
        places[rows] = np.arange(len(rows))
        by_tie = time[rows[firsts]], firsts, lasts, counts
        return cls(rows, places, weights[rows], tie_at, events, tie_of, *by_tie)

    @cached_property
    def events_seen(self) -> Array:
        """For each place, how many events it is at risk of."""
        return self.counts[::-1].cumsum()[::-1][self.tie_at]

    def by_row(self, by_place: Array) -> Array:
        """In the rows' own order, with zero for those that have no place."""
        if not len(self.rows):
            return np.zeros((*by_place.shape[:-1], len(self.places)))
        by_row = by_place.take(self.places, -1)
        by_row[..., self.unplaced] = 0.0
        return by_row

    @cached_property
    def unplaced(self) -> Array:
        return (self.places < 0).nonzero()[0]

    def by_tie(self, terms: Array) -> Array:
        """The sum over each tie of a term for each event."""
        if len(self.counts) == len(self.events):
            return terms
        return np.add.reduceat(terms, self.counts.cumsum() - self.counts, axis=-1)


@dataclass(frozen=True, eq=False)
class Baseline:
    """The cumulative hazard of a row whose eta is zero, just after each event time.

    It is kept as a logarithm, since eta = 0 can lie far from all the data. It is all that a
    survival curve needs of the training rows.
    """

    times: Array  # in rising order
    log_hazards: Array

    def survival(self, eta: Array, times: Any = None) -> Array:
        """The chance of lasting past each time, which by default are the event times.

        There is a row for each entry of eta. A curve falls in a step at each event time.
        """
        times = np.atleast_1d(as_array(self.times if times is None else times, "times"))
        if times.ndim > 1 or not (times >= 0).all():
            raise InputError("times must be a number or a list of numbers, each zero or more.")
        steps = np.r_[-np.inf, self.log_hazards][np.searchsorted(self.times, times, side="right")]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(np.add.outer(eta, steps)))
