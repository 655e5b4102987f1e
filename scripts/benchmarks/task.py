"""One problem as every contender receives it, and the objective that scores their answers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

Work = Literal["penalties", "radius", "knots", "folds"]
FOLDS = 10


@dataclass(frozen=True)
class Task:
    """Data, model and the work asked for.

    The answer is one row of coefficients per penalty (one row for a radius), except that the
    answer to "folds" is the mean held-out deviance per penalty.
    """

    X: Any
    y: np.ndarray
    work: Work = "penalties"
    penalties: tuple[float, ...] = (0.0,)
    radius: float | None = None
    intercept: bool = True
    standardize: bool = False
    weights: np.ndarray | None = None
    bound: float | None = None
    l1_ratio: float = 1.0
    group_size: int = 1
    loss: str = "squares"  # or a key of `losses.TERMS`

    @property
    def folds(self) -> np.ndarray:
        return np.arange(len(self.y)) % FOLDS

    def save(self, folder: Path) -> None:
        """Write raw arrays and a JSON description, which both Python and R can read."""
        fields = dict(vars(self))
        X = fields.pop("X")
        arrays = {name: fields.pop(name) for name in ("y", "weights")}
        if sparse.issparse(X):
            layout = "sparse"
            arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr}
        else:
            layout = "F" if X.flags.f_contiguous else "C"
            arrays["data"] = X.ravel(order=layout)
        types = {}
        for name, array in arrays.items():
            if array is not None:
                array.tofile(folder / name)
                types[name] = array.dtype.name
        fields |= {"shape": X.shape, "layout": layout, "types": types, "folds": FOLDS}
        (folder / "task.json").write_text(json.dumps(fields))

    @classmethod
    def load(cls, folder: Path) -> Self:
        fields = json.loads((folder / "task.json").read_text())
        shape, layout, types, _ = map(fields.pop, ("shape", "layout", "types", "folds"))
        arrays = {name: np.fromfile(folder / name, dtype) for name, dtype in types.items()}
        if layout == "sparse":
            X = sparse.csc_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
        else:
            X = arrays["data"].reshape(shape, order=layout)
        y = arrays["y"] if len(arrays["y"]) == shape[0] else arrays["y"].reshape(shape[0], -1)
        return cls(X, y, weights=arrays.get("weights"), **fields)


def objectives(task: Task, coefs: np.ndarray) -> np.ndarray:
    """The objective of each row of coefs in double precision, at its best intercept.

    Coefficients are made feasible first, so that overstepping a constraint gains nothing.
    """
    if task.bound is not None:
        coefs = coefs.clip(-task.bound, task.bound)
    if task.radius is not None:
        coefs = coefs * task.radius / max(task.radius, np.abs(coefs).sum())
    used = np.flatnonzero(coefs.any(axis=0))
    residuals = task.y[:, None] - task.X[:, used].astype(float) @ coefs[:, used].T
    if task.intercept:
        residuals -= np.average(residuals, axis=0, weights=task.weights)
    loss = np.average(residuals**2, axis=0, weights=task.weights) / 2
    if task.standardize:
        coefs = coefs * task.X.std(axis=0)
    group_norms = np.linalg.norm(coefs.reshape(len(coefs), -1, task.group_size), axis=2)
    l1 = np.sqrt(task.group_size) * group_norms.sum(axis=1)
    ridge = (coefs**2).sum(axis=1) / 2
    return loss + np.array(task.penalties) * (task.l1_ratio * l1 + (1 - task.l1_ratio) * ridge)


def largest_penalty(task: Task) -> float:
    """The least penalty at which every coefficient is zero."""
    y = task.y.astype(float)
    if task.intercept:
        y -= np.average(y, weights=task.weights)
    weights = np.ones(len(y)) if task.weights is None else task.weights
    correlations = task.X.T @ (weights * y) / weights.sum()
    if task.standardize:
        correlations /= task.X.std(axis=0)
    group_norms = np.linalg.norm(correlations.reshape(-1, task.group_size), axis=1)
    return float(group_norms.max() / np.sqrt(task.group_size) / task.l1_ratio)
