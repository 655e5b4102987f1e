"""How an estimator or a loss writes itself in LaTeX, for reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Formula:
    """A loss's formula is in terms of eta, and defines the residual r: minus its derivative."""

    expression: str
    definitions: tuple[str, ...] = ()  # equations for its symbols
    meanings: tuple[str, ...] = ()  # clauses for the others, with maths between dollar signs
    constraints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Symbols:
    """A symbol is empty unless its option is in use, so a plain lasso reads as in a textbook."""

    w: str  # the weight of row i
    f: str  # the penalty factor of column j
    s: str  # the scale of column j
    k: str  # the index of a row's predictors, if it has several

    @property
    def mean(self) -> str:
        """Over the rows."""
        return rf"\sum_i {self.w}" if self.w else r"\frac{1}{n}\sum_i "

    @property
    def theta(self) -> str:
        return r"\theta_{jk}" if self.k else r"\theta_j"

    @property
    def sum(self) -> str:
        """Over the coefficients."""
        return r"\sum_{j,k} " if self.k else r"\sum_j "

    @property
    def weight(self) -> str:
        """How much a coefficient counts in the penalty."""
        return self.f + self.s

    @property
    def l1(self) -> str:
        is_plain = not (self.weight or self.k)
        return r"\|\theta\|_1" if is_plain else f"{self.sum}{self.weight}|{self.theta}|"

    @property
    def correlation(self) -> str:
        """Of a column with the residual."""
        return f"{self.mean}X_{{ij}} {self.of_row('r')}"

    def of_row(self, letter: str) -> str:
        return f"{letter}_{{ik}}" if self.k else f"{letter}_i"
