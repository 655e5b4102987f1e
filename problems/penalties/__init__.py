"""The penalties, one file each."""

from problems.penalties.group import GroupPenalty
from problems.penalties.l1 import L1Penalty
from problems.penalties.penalty import Penalty

__all__ = ["GroupPenalty", "L1Penalty", "Penalty"]
