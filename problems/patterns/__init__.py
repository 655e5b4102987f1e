"""The words in which each loss and penalty says how it looks in a CVXPY problem.

`workbench.recognition` takes an objective apart into `Terms`. A loss's or a penalty's `recognise`
takes the terms that are its own, and a problem is recognised if none are left.
"""

from problems.patterns.affine import Affine, NoMatch, is_close
from problems.patterns.terms import Kind, LossMatch, Term, Terms, joined, rows_by_class

__all__ = [
    "Affine",
    "Kind",
    "LossMatch",
    "NoMatch",
    "Term",
    "Terms",
    "is_close",
    "joined",
    "rows_by_class",
]
