"""What `native` asks of a solver of loss + lam * penalty."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from problems.data.inputs import Array
from workbench.backends.candidate import Candidates
from workbench.backends.native.calibration import Solution


class PenalisedSolver(ABC):
    """Each solve starts from the last answer."""

    has_used_pieces = False  # for some answer, which `Rows.INTERIOR` might then improve on

    @abstractmethod
    def solve(self, lam: float, check: bool = True) -> Solution:
        """Without `check`, the columns outside a working set may stay out."""

    def sweep(self, lams: Array) -> Candidates:
        """The solution at each lambda, for a problem with no coupling."""
        return Candidates(np.array([self.solve(lam).x for lam in lams.tolist()]))

    def approach(self, radius: float, floor: float) -> Solution | None:
        """A solution whose l1 norm is the radius unless that needs a lambda under `floor`.

        None if the solver has no quicker way there than a search for lambda.
        """
        return None

    def from_starting_face(self, lam: float) -> Iterator[Solution]:
        """Points that keep the start's zeros and active constraints as far as they can."""
        return iter(())
