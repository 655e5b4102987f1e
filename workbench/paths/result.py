"""A sequence of certified solutions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.estimator import Estimator
from problems.inputs import Array, Matrix
from workbench.certificates.certificate import Certificate
from workbench.certificates.verdicts import Verdict
from workbench.display import Displayed
from workbench.fit import matching_rows
from workbench.paths.storage import dense

if TYPE_CHECKING:
    import pandas as pd

MOST_PRINTED = 20


@dataclass(frozen=True, eq=False)
class Path(Displayed):
    """One row of `coefs` per value of `grid`. Past 10,000 columns it is a SciPy CSR array."""

    problem: Estimator
    backend: str
    grid: Array
    coefs: Matrix
    intercepts: Array
    _verdicts: Sequence[Verdict | Certificate]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.grid)

    @cached_property
    def certificates(self) -> tuple[Certificate, ...]:
        return tuple(
            each.certificate() if isinstance(each, Verdict) else each for each in self._verdicts
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_verdicts": self.certificates}  # not the checker's working

    @cached_property
    def penalties(self) -> Array:
        return np.array([certificate.penalty for certificate in self.certificates])

    @cached_property
    def radii(self) -> Array:
        if self.problem.tuning_name == "radius":
            return self.grid
        return np.array([certificate.radius for certificate in self.certificates])

    @property
    def support_sizes(self) -> Array:
        return (self.coefs != 0).sum(axis=1)

    @property
    def names(self) -> list[str]:
        return self.problem.names()

    def coef(self, point: int) -> Array:
        """The coefficients at one point, dense."""
        return dense(self.coefs[[point]])[0]

    def predict(self, X: Any) -> Array:
        """Fitted values, with a row per row of X and a column per point."""
        return self.fitted(matching_rows(self.problem, X))

    def fitted(self, rows: Matrix) -> Array:
        """`predict`, for rows that are known to be valid."""
        if not sparse.issparse(self.coefs):
            return rows @ self.coefs.T + self.intercepts
        used = np.unique(self.coefs.indices)
        return rows[:, used] @ dense(self.coefs[:, used]).T + self.intercepts

    def to_frame(self) -> "pd.DataFrame":
        """The coefficients by name, indexed by penalty and radius."""
        import pandas as pd

        index = pd.MultiIndex.from_arrays([self.penalties, self.radii], names=["penalty", "radius"])
        if not sparse.issparse(self.coefs):
            return pd.DataFrame(self.coefs, index=index, columns=self.names)
        frame = pd.DataFrame.sparse.from_spmatrix(self.coefs, index=index, columns=self.names)
        return frame.fillna(0.0).astype(pd.SparseDtype(float, 0.0))

    def __str__(self) -> str:
        shown = np.unique(np.linspace(0, len(self) - 1, MOST_PRINTED).round().astype(int))
        sizes, before = self.support_sizes, np.zeros(self.problem.d, dtype=bool)
        table = [f"{'penalty':>12} {'radius':>12} {'not zero':>9}  changes"]
        for point in shown:
            now = self.coef(point) != 0
            changed = np.flatnonzero(now != before)
            changes = [f"{'-+'[int(now[j])]}{self.problem.data.name(j)}" for j in changed[:6]]
            changes += [f"and {len(changed) - 6} more"] * (len(changed) > 6)
            numbers = f"{self.penalties[point]:>12.6g} {self.radii[point]:>12.6g} {sizes[point]:>9}"
            table.append(f"{numbers}  {' '.join(changes)}".rstrip())
            before = now
        worst = max(certificate.gap for certificate in self.certificates)
        verdict = f"Every point is certified optimal: no gap is above {worst:.1e}."
        if not all(certificate.is_bound for certificate in self.certificates):
            verdict = (
                "Every point passed the check of residuals, which is not a bound on its error."
            )
        return "\n".join(
            [
                f"{type(self.problem).__name__} path, solved by {self.backend}: {len(self)} points"
                + (f", of which {len(shown)} are shown" if len(shown) < len(self) else ""),
                self.problem.describe(),
                "",
                *table,
                "",
                verdict,
                *self.notes,
            ]
        )

    __repr__ = __str__
