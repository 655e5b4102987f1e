"""The penalties, one file each."""

from problems.penalties.group import GroupPenalty
from problems.penalties.l1 import L1Penalty
from problems.penalties.penalty import Penalty
from problems.penalties.sparse_group import SparseGroupPenalty

# Those that are looked for in a CVXPY problem, the simplest first.
PENALTIES: tuple[type[Penalty], ...] = (L1Penalty, GroupPenalty, SparseGroupPenalty)

__all__ = ["PENALTIES", "GroupPenalty", "L1Penalty", "Penalty", "SparseGroupPenalty"]
