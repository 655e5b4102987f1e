"""Many sparse columns are fitted without their Gram matrix."""

import numpy as np
from scipy import sparse

import workbench as wb
from workbench.backends.native.descent.engine import Descent
from workbench.backends.native.working_set import WorkingSet


def test_descent_returns_once_the_gram_matrix_would_dwarf_the_columns(monkeypatch):
    random, rows, levels = np.random.default_rng(0), 2_400, 800
    codes = np.arange(rows) % levels
    X = sparse.csc_array((np.ones(rows), (np.arange(rows), codes)))
    y = random.normal(size=levels)[codes] + random.normal(size=rows)
    problem = wb.Lasso(X, y, intercept=False)
    solve, gram, sizes = Descent.solve, WorkingSet.gram, []
    monkeypatch.setattr(
        Descent, "solve", lambda self, *task: solve(self, *task) if len(task[1]) > 200 else None
    )
    monkeypatch.setattr(WorkingSet, "gram", lambda self: sizes.append(len(self)) or gram(self))
    path = wb.path(problem, np.geomspace(0.01, 1e-4, 40))
    assert 0 < max(sizes) <= levels / 2
    means = np.bincount(codes, y) / 3
    expected = np.sign(means) * (abs(means) - 1e-4 * levels).clip(0)
    np.testing.assert_allclose(path.coef(39), expected, atol=1e-6)
