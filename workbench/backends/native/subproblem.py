"""What the working-set method asks of the problem on its working set."""

from abc import ABC, abstractmethod

import numpy as np

from problems.data.inputs import Array, constant
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.lanes import WIDTH
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty


class Subproblem(ABC):
    """Its point `x` has an entry for each of `members`. The others rest at the point nearest zero.

    `loss` gives the correlations of any column with its `residuals`.
    """

    def __init__(self, loss: LeastSquares, penalty: BoundedPenalty, deadline: Deadline) -> None:
        self.loss, self.whole, self.deadline = loss, penalty, deadline
        self.members, self.x = np.empty(0, np.int64), np.empty(0)
        self.penalty = penalty.take(self.members)
        self._rest = penalty.within_bounds(constant(len(loss.norms), 0.0))
        self.left_out = int(np.count_nonzero(loss.norms))

    @abstractmethod
    def solve(self, lams: Array, precision: float) -> Array:
        """The solution at each lambda, a row each."""

    @abstractmethod
    def residuals(self, x: Array) -> Array:
        """Times the roots of the rows' weights, at `self.x` or at what `solve` last returned."""

    @abstractmethod
    def _extend(self, new: Array) -> None:
        """Take in the columns of these new members."""

    @property
    def is_exact(self) -> bool:
        """Whether a solve ignores `precision`, and `solve_within` works."""
        return False

    @property
    def grows_cheaply(self) -> bool:
        """Whether a member costs little while it is zero, as it does with no Gram matrix."""
        return self.loss.is_sparse

    @property
    def batches(self) -> bool:
        """Whether it has room for several lambdas at once."""
        return True

    @property
    def lams_at_once(self) -> int:
        """How many it solves for the price of fewer."""
        return WIDTH

    def loss_value(self) -> float:
        """At `self.x`, as a `Solution` has it."""
        return np.nan

    def intercepts_at(self, lams: Array) -> Array | None:
        """Those of the latest solutions at these lambdas, if they would take a search to find."""
        return None

    def solve_within(self, radius: float, least: float) -> float:
        """Move to the lowest lambda from `least` up that keeps the l1 norm within the radius."""
        raise NotImplementedError

    def admit(self, new: Array, start: Array | None = None) -> Array:
        """Take in these columns and any that must come with them, and return them all."""
        if len(new):
            new = self._completed(new)
            self.members = np.concatenate([self.members, new])
            self.x = np.concatenate([self.x, (self._rest if start is None else start)[new]])
            self.left_out -= len(new)
            self.penalty = self.whole.take(self.members)
            self._extend(new)
        return new

    def answers(self, blocks: list[Array], count: int) -> Candidates:
        """`count` rows from blocks of solutions that were found as the working set grew."""
        chosen, done = self.members, 0
        coefs = np.empty((count, len(chosen)))
        coefs[:] = self._rest[chosen]
        for block in blocks:
            coefs[done : done + len(block), : block.shape[1]] = block
            done += len(block)
        coefs = self.penalty.snapped(coefs, self._resolution())
        if not (self.whole.is_bounded and self._rest.any()):
            return Candidates(coefs, columns=chosen)
        whole = np.tile(self._rest, (count, 1))
        whole[:, chosen] = coefs
        return Candidates(whole)

    def _resolution(self) -> Array:
        return self.loss.resolution(self.members)

    def _begin(self, start: Array | None, takes_all: bool) -> None:
        """Admit the columns that are unpenalised or not zero at the start."""
        start = self._rest if start is None else self.whole.within_bounds(start)
        is_needed = takes_all | (start != 0) | (self.whole.weights == 0)
        self.admit((is_needed & (self.loss.norms > 0)).nonzero()[0], start)

    def _completed(self, new: Array) -> Array:
        """With the rest of their groups, in the order that sweeps read fastest."""
        if self.whole.is_polyhedral:
            if not self.loss.is_sparse:
                return new
            starts, columns = self.loss.matrix.indptr, new % self.loss.matrix.shape[1]
            # Loops of equal length in a row are predicted.
            return new[np.argsort(starts[columns + 1] - starts[columns], kind="stable")]
        groups = self.whole.blocks
        is_chosen = np.bincount(groups[new], minlength=groups.max() + 1) > 0
        new = (is_chosen[groups] & (self.loss.norms > 0)).nonzero()[0]
        return new[np.argsort(groups[new], kind="stable")]
