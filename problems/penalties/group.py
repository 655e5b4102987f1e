"""The sum of the l2 norms of groups of coefficients (Yuan and Lin 2006)."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.derived import cached_property
from problems.patterns import Kind, NoMatch, Terms
from problems.penalties.penalty import Penalty

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class GroupPenalty(Penalty):
    """The sum over groups of l2(weights * x). `groups` holds integer labels."""

    groups: Array

    is_polyhedral = False

    def norm_expression(self, x: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        weighted, sizes, total = cp.multiply(self.weights, x), np.bincount(self.blocks), 0
        in_order = self._layout[0]
        for size in np.unique(sizes):  # groups of one size stack into one matrix, a row each
            members = in_order[sizes[self.blocks[in_order]] == size]
            stacked = cp.reshape(weighted[members], (len(members) // size, size), order="C")
            total += cp.sum(cp.norm(stacked, 2, axis=1))
        return total

    @classmethod
    def recognise(cls, terms: Terms) -> Penalty:
        weights, groups, l1 = take_groups(terms)
        if l1.any():
            raise NoMatch
        return cls(weights, groups)

    def norm(self, x: Array) -> Array:
        return self._by_group(self.weights * x).sum(axis=-1)

    @property
    def blocks(self) -> Array:
        return self._layout[2]

    def block_norms(self, x: Array) -> Array:
        return self._by_group(x).take(self.blocks, axis=-1)

    def is_active(self, x: Array) -> Array:
        order, starts, blocks = self._layout
        is_used = x.astype(bool, copy=False).take(order, axis=-1)
        return np.logical_or.reduceat(is_used, starts, axis=-1).take(blocks, axis=-1)

    def norm_gradient(self, x: Array) -> Array:
        weighted = self.weights * x
        lengths = self._by_group(weighted)
        weighted *= self.weights
        weighted /= np.where(lengths > 0, lengths, 1.0).take(self.blocks, axis=-1)
        return weighted

    def norm_hessian(self, x: Array) -> Matrix:
        """(diag(weights^2) - gradient gradient') / length, on each group."""
        lengths, gradient = self.block_norms(self.weights * x), self.norm_gradient(x)
        lengths[lengths == 0] = np.inf
        left, right, starts = self._pairs
        entries = (left == right) * self.weights[left] ** 2 - gradient[left] * gradient[right]
        return sparse.csr_array((entries / lengths[left], right, starts), shape=(len(x), len(x)))

    def project(self, q: Array, lam: Array | float) -> Array:
        dual = self._by_group(q * self._reciprocals)
        shares = np.minimum(lam, dual) / np.where(dual > 0, dual, 1.0)
        return q * shares.take(self.blocks, axis=-1)

    def extended(self, count: int) -> Self:
        labels = self.groups.max() + 1 + np.arange(count)
        return replace(super().extended(count), groups=np.r_[self.groups, labels])

    def _by_group(self, x: Array) -> Array:
        """The l2 norm of each group."""
        order, starts, _ = self._layout
        squares = x.take(order, axis=-1)
        return np.sqrt(np.add.reduceat(np.square(squares, out=squares), starts, axis=-1))

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """The coordinates by group, where each group starts among them, and each one's group."""
        order, is_first = self.groups.argsort(kind="stable"), np.ones(len(self.groups), bool)
        labels, blocks = self.groups[order], np.empty_like(order)
        is_first[1:] = labels[1:] != labels[:-1]
        blocks[order] = is_first.cumsum() - 1
        return order, is_first.nonzero()[0], blocks

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        """Every two coordinates of one group, and where the pairs of each coordinate start."""
        order, firsts, blocks = self._layout
        counts = np.bincount(blocks)[blocks]
        left, starts = np.arange(len(blocks)).repeat(counts), np.append(0, counts.cumsum())
        return left, order[np.arange(len(left)) + (firsts[blocks] - starts[:-1])[left]], starts


def take_groups(terms: Terms) -> tuple[Array, Array, Array]:
    """Each variable's weight in its group, its group, and its weight in an l1 norm beside them.

    CVXPY writes the norm of one entry as its absolute value, which is a group of one here.
    """
    taken = terms.take(Kind.LENGTH, lambda term: term.is_on_variables)
    if not taken:
        raise NoMatch
    parts, ends = [t.function.leading for t in taken], np.cumsum([len(t.groups) for t in taken])
    sizes = np.concatenate([t.weights * p.scale for t, p in zip(taken, parts, strict=True)])
    labels = np.concatenate([end - 1 - t.groups for t, end in zip(taken, ends, strict=True)])
    members, labels = np.concatenate([part.rows for part in parts])[sizes != 0], labels[sizes != 0]
    groups = ends[-1] + np.arange(terms.width)
    groups[members] = labels
    if (groups[members] != labels).any():  # the groups overlap
        raise NoMatch
    weights = np.sqrt(np.bincount(members, sizes[sizes != 0] ** 2, terms.width))
    l1 = terms.take_by_variable(Kind.ABS, 1)
    return np.where(weights > 0, weights, l1), groups, l1 * (weights > 0)
