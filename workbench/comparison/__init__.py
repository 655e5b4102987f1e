"""One problem on every solver: what each claimed, beside what the certificate found."""

from workbench.comparison.result import Comparison, Row, Score
from workbench.comparison.table import compare

__all__ = ["Comparison", "Row", "Score", "compare"]
