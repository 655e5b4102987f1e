"""The latest few solutions, from which the next ones are guessed."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.lanes import WIDTH

REMEMBERED = 3 * WIDTH  # the lambdas between two checks of all columns, and a batch before them
FARTHEST = 2 * WIDTH  # how far a line is followed, in distances between the two points on it


class WarmStarts:
    def __init__(self) -> None:
        self._lams, self._points = np.full(REMEMBERED, np.inf), np.empty((REMEMBERED, 0))
        self._added = 0

    def guess(self, lams: Array, start: Array, has_groups: bool) -> Array:
        """A row for each lambda, on the line through the two solutions nearest to it.

        `start` stands in for columns that are new, and for solutions while there are none.
        """
        old = self._points.shape[1]
        if old < len(start):
            kept, self._points = self._points, np.empty((REMEMBERED, len(start)))
            self._points[:, :old], self._points[:, old:] = kept, start[old:]
        distances = self._lams - lams[:, None]
        nearest = np.abs(distances).argsort(axis=1)[:, :2]
        near, far = distances[np.arange(len(lams))[:, None], nearest].T
        with np.errstate(all="ignore"):
            reach = near / (far - near)
        known = self._points[nearest[:, 0]]
        line = known - self._points[nearest[:, 1]]
        line *= np.where(np.abs(reach) <= FARTHEST, reach, 0.0)[:, None]
        line += known
        line *= known != 0 if has_groups else line * known > 0  # a line ends at a kink
        return line

    def add(self, lams: Array, points: Array) -> None:
        self._lams[(self._lams[:, None] == lams).any(axis=1)] = np.inf
        places = np.arange(self._added, self._added + len(lams)) % REMEMBERED
        self._lams[places], self._points[places] = lams, points
        self._added += len(lams)
