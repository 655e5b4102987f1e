"""A sequence of certified solutions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from problems.estimator import Estimator
from problems.form import Role
from workbench.certificates.certificate import Certificate
from workbench.certificates.findings import Finding
from workbench.display import Displayed
from workbench.fit import matching_rows, predicted, statement, support_of

if TYPE_CHECKING:
    import pandas as pd

MOST_PRINTED = 20  # points, which fit on one screen


@dataclass(frozen=True, eq=False, repr=False)
class Path(Displayed):
    """A certified solution for each value of `grid`."""

    problem: Estimator
    backend: str
    grid: Array
    thetas: Matrix
    intercepts: Array
    _findings: Sequence[Finding | Certificate]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.grid)

    @cached_property
    def certificates(self) -> tuple[Certificate, ...]:
        return tuple(
            each.certificate() if isinstance(each, Finding) else each for each in self._findings
        )

    def __getstate__(self) -> dict[str, Any]:
        kept = tuple(each.beside_data() for each in self.certificates)
        return {**vars(self), "_findings": kept, "certificates": kept}  # not the checker's working

    @cached_property
    def penalties(self) -> Array:
        return np.array([certificate.penalty for certificate in self.certificates])

    @cached_property
    def radii(self) -> Array:
        if self.problem.role is Role.RADIUS:
            return self.grid
        return np.array([certificate.radius for certificate in self.certificates])

    @property
    def tunings(self) -> dict[str, Array]:
        """The penalties, the radii and any noises, by name."""
        matched = {"penalty": self.penalties, "radius": self.radii}
        name = self.problem.tuning_name
        return matched if name in matched else matched | {name: self.grid}

    @property
    def coefs(self) -> Matrix:
        """Each point's coefficients. Past 10,000 of them it is a CSR array, with a row for each."""
        return self.thetas if sparse.issparse(self.thetas) else self.problem.coef_of(self.thetas)

    @property
    def support_sizes(self) -> Array:
        if not self.problem.loss.outputs:
            return (self.thetas != 0).sum(axis=1)
        return np.array([len(support_of(self.coef(k))) for k in range(len(self))])

    @property
    def names(self) -> list[str]:
        return self.problem.names()

    def coef(self, point: int) -> Array:
        """The coefficients at one point, dense."""
        return self.problem.coef_of(dense(self.thetas[[point]])[0])

    def changes(self, points: Iterable[int]) -> Iterator[tuple[list[int], list[int]]]:
        """The columns that have entered and left at each of these points, since the one before."""
        before: set[int] = set()
        for point in points:
            now = set(self._columns_from(point).tolist())
            yield sorted(now - before), sorted(before - now)
            before = now

    def _columns_from(self, point: int) -> Array:
        """Those in the model from this point on."""
        return support_of(self.coef(point))

    def predict(self, X: Any, kind: str = "mean", *, offset: Any = None) -> Array:
        """As a fit's, with a last axis that runs over the points."""
        fitted = self.fitted(matching_rows(self.problem.by_name, X))
        return predicted(self.problem.loss, fitted, kind, X, offset).T

    def fitted(self, rows: Matrix) -> Array:
        """intercept + X theta for valid rows, laid out as a loss's eta."""
        coefs = self.thetas.reshape(-1, self.problem.d)
        if sparse.issparse(coefs):
            coefs = coefs.tocsr()
            used = np.unique(coefs.indices)
            coefs, rows = dense(coefs[:, used]), rows[:, used]
        return (coefs @ rows.T).reshape(*self.intercepts.shape, -1) + self.intercepts[..., None]

    def to_frame(self) -> "pd.DataFrame":
        """The coefficients by name, indexed by penalty and radius, and by any noise."""
        import pandas as pd

        index = pd.MultiIndex.from_frame(pd.DataFrame(self.tunings))
        columns: Any = self.names
        if outputs := self.problem.loss.outputs:
            columns = pd.MultiIndex.from_product([outputs, columns])
        if not sparse.issparse(self.thetas):
            return pd.DataFrame(self.thetas, index=index, columns=columns)
        frame = pd.DataFrame.sparse.from_spmatrix(self.thetas, index=index, columns=columns)
        return frame.fillna(0.0).astype(pd.SparseDtype(float, 0.0))

    def __str__(self) -> str:
        shown = np.unique(np.linspace(0, len(self) - 1, MOST_PRINTED).round().astype(int))
        sizes, name_of = self.support_sizes, self.problem.design.name
        table = ["".join(f"{name:>12} " for name in self.tunings) + f"{'not zero':>9}  changes"]
        for point, (entered, left) in zip(shown, self.changes(shown), strict=True):
            changed = sorted(entered + left)
            changes = [f"{'+' if j in entered else '-'}{name_of(j)}" for j in changed[:6]]
            changes += [f"and {len(changed) - 6} more"] * (len(changed) > 6)
            numbers = "".join(f"{values[point]:>12.6g} " for values in self.tunings.values())
            table.append(f"{numbers}{sizes[point]:>9}  {' '.join(changes)}".rstrip())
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
                *statement(self.problem),
                "",
                *table,
                "",
                verdict,
                *self.notes,
            ]
        )
