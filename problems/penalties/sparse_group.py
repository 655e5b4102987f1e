"""A mixture of the l1 norm and the norms of groups (Simon et al. 2013)."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from problems.data.inputs import EPS, Array, Matrix
from problems.derived import cached_property
from problems.patterns import NoMatch, Terms, is_close
from problems.penalties.group import GroupPenalty, take_groups
from problems.penalties.l1 import L1Penalty
from problems.penalties.penalty import Penalty

if TYPE_CHECKING:
    import cvxpy as cp

MOST_STEPS = 50  # of Newton's method, which takes about five


@dataclass(frozen=True, eq=False)
class SparseGroupPenalty(GroupPenalty):
    """Of each weight, `shares` goes to the l1 norm and the rest to the group's l2 norm.

    A share is below one, and is the same throughout a group.
    """

    shares: Array

    @property
    def l1_shares(self) -> Array:
        return self.shares

    @cached_property
    def _l1(self) -> L1Penalty:
        return L1Penalty(self.shares * self.weights)

    @cached_property
    def _l2(self) -> GroupPenalty:
        return GroupPenalty((1 - self.shares) * self.weights, self.groups)

    def norm_expression(self, x: "cp.Expression") -> "cp.Expression":
        return self._l1.norm_expression(x) + self._l2.norm_expression(x)

    @classmethod
    def recognise(cls, terms: Terms) -> Penalty:
        l2, groups, l1 = take_groups(terms)
        shares = np.divide(l1, l1 + l2, out=0 * l1, where=l2 > 0)
        by_group = np.zeros(groups.max() + 1)
        by_group[groups] = shares
        if not (is_close(by_group[groups], shares) and shares.max() < 1):
            raise NoMatch
        return cls(l1 + l2, groups, by_group[groups])

    def norm(self, x: Array) -> Array:
        return self._l1.norm(x) + self._l2.norm(x)

    def norm_gradient(self, x: Array) -> Array:
        return self._l1.norm_gradient(x) + self._l2.norm_gradient(x)

    def norm_hessian(self, x: Array) -> Matrix:
        return self._l2.norm_hessian(x)

    def is_differentiable(self, x: Array) -> Array:
        return self.is_active(x) & ((x != 0) | (self.shares == 0))

    def project(self, q: Array, lam: Array | float) -> Array:
        clipped = self._l1.project(q, lam)
        return clipped + self._l2.project(q - clipped, lam)

    def project_at(self, x: Array, q: Array, lam: Array | float) -> Array:
        return np.where(self.is_active(x), self._l1.project(q, lam), self.project(q, lam))

    def keeps_out(self, q: Array, lam: float) -> Array:
        return self._l2.keeps_out(q - self._l1.project(q, lam), lam)

    def dual_norms(self, q: Array) -> Array:
        """From above, the root of l2((sizes - share lam)+) = (1 - share) lam (Burdakov 1988)."""
        order, starts, blocks = self._layout
        sizes, shares = np.abs(q * self._reciprocals).take(order, axis=-1), self.shares[order]
        share, own = shares[starts], blocks[order]
        lam = np.maximum.reduceat(sizes, starts, axis=-1)  # Newton's steps rise from here
        for _ in range(MOST_STEPS):
            beyond = np.maximum(sizes - (share * lam).take(own, axis=-1), 0.0)
            length = np.sqrt(np.add.reduceat(beyond**2, starts, axis=-1))
            slope = np.add.reduceat(beyond, starts, axis=-1) / np.where(length > 0, length, 1.0)
            step = np.maximum(length - (1 - share) * lam, 0.0) / (share * slope + 1 - share)
            lam = lam + step
            if not (step > 4 * EPS * lam).any():
                break
        # The slope is between 1 and sqrt(size) while any size is beyond, which bounds what is left.
        return (lam + step * slope).take(blocks, axis=-1)

    def extended(self, count: int) -> Self:
        return replace(super().extended(count), shares=np.r_[self.shares, np.zeros(count)])
