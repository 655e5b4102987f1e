"""The penalties, one file each."""

from problems.penalties.group import GroupPenalty
from problems.penalties.l1 import L1Penalty
from problems.penalties.penalty import Penalty
from problems.penalties.sparse_group import SparseGroupPenalty

__all__ = ["GroupPenalty", "L1Penalty", "Penalty", "SparseGroupPenalty"]
