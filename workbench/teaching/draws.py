"""Random data with a known truth, and the errors that the two estimators make on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

import workbench as wb
from problems.data.inputs import Array, Matrix
from workbench.parallel import run_all
from workbench.teaching.settings import TAILS, Settings

Result = TypeVar("Result")
Random = np.random.Generator

SMALL_D, SMALL_K = 40, 3
ROUNDING = 1e-11  # an error this small in a coefficient of size one is none


def repeat(
    experiment: Callable[[Settings, Random], Result], settings: Settings, part: int
) -> list[Result]:
    """`experiment` once per draw. Each has its own seed, so no worker's order can matter."""
    tasks = [(settings, generator(settings, part, draw)) for draw in range(settings.draws)]
    return run_all(experiment, tasks, settings.n_jobs, f"part {part}", is_heavy=False)


def generator(settings: Settings, part: int, draw: int) -> Random:
    return np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(part, draw)))


def small(settings: Settings) -> Settings:
    """The settings cut down to where hundreds of restricted eigenvalues take seconds."""
    return replace(settings, d=min(settings.d, SMALL_D), k=min(settings.k, SMALL_K))


def design(settings: Settings, random: Random) -> Array:
    """A Gaussian design whose columns have mean square one."""
    X, rho = random.standard_normal((settings.n, settings.d)), settings.correlation
    if settings.design == "equicorrelated":
        X = math.sqrt(1 - rho) * X + math.sqrt(rho) * random.standard_normal((settings.n, 1))
    elif settings.design == "toeplitz":
        for j in range(1, settings.d):
            X[:, j] = rho * X[:, j - 1] + math.sqrt(1 - rho**2) * X[:, j]
    return X / np.sqrt(np.mean(X**2, axis=0))


def sparse_truth(settings: Settings, random: Random) -> Array:
    truth, support = np.zeros(settings.d), random.choice(settings.d, settings.k, replace=False)
    truth[support] = random.choice([-1.0, 1.0], settings.k)
    return truth


def usual_penalty(settings: Settings) -> float:
    """Twice the universal threshold (Donoho and Johnstone 1994). It does not involve k."""
    return 2 * settings.noise * math.sqrt(2 * math.log(2 * settings.d) / settings.n)


@dataclass(frozen=True)
class Error:
    """D = estimate - truth, in the measures that the theory speaks of."""

    l2: float
    on: float  # the l1 norm on the true support
    off: float  # and off it
    prediction: float  # l2(X D)^2 / n
    with_noise: float  # z'D, where z = X'noise / n
    nu: float  # max |z|
    k: int
    true_radius: float
    tuning: float  # the penalty or the radius that was used
    kappa: float = 0.0  # certified lower bounds, where a part has them
    phi2: float = 0.0

    @property
    def l1(self) -> float:
        return self.on + self.off


@dataclass(frozen=True, eq=False)
class Sample:
    """y = X truth + noise."""

    X: Matrix
    truth: Array
    noise: Array

    @classmethod
    def regression(cls, settings: Settings, random: Random) -> "Sample":
        return cls.on(design(settings, random), sparse_truth(settings, random), settings, random)

    @classmethod
    def on(cls, X: Array, truth: Array, settings: Settings, random: Random) -> "Sample":
        return cls(X, truth, settings.noise * TAILS[settings.tails](random, len(X)))

    @classmethod
    def sequence(cls, settings: Settings, random: Random) -> "Sample":
        truth, w = sparse_truth(settings, random), TAILS[settings.tails](random, settings.d)
        return cls.direct(truth, settings.noise / math.sqrt(settings.n) * w)

    @classmethod
    def direct(cls, truth: Array, z: Array) -> "Sample":
        """The observation truth + z as a regression: with X = sqrt(d) I the losses are the same."""
        root = math.sqrt(len(truth))
        return cls(root * sparse.eye_array(len(truth), format="csc"), truth, root * z)

    @cached_property
    def z(self) -> Array:
        return self.X.T @ self.noise / len(self.noise)

    @property
    def true_radius(self) -> float:
        return float(np.abs(self.truth).sum())

    def lasso(self, penalty: float | None = None) -> wb.Lasso:
        return wb.Lasso(self.X, self.X @ self.truth + self.noise, penalty, intercept=False)

    def constrained_lasso(self, radius: float) -> wb.ConstrainedLasso:
        y = self.X @ self.truth + self.noise
        return wb.ConstrainedLasso(self.X, y, radius, intercept=False)

    def penalised(self, penalty: float) -> Error:
        return self._error(wb.solve(self.lasso(penalty)).coef, penalty)

    def constrained(self, radius: float | None = None) -> Error:
        """By default at the oracle's radius, the l1 norm of the truth."""
        radius = self.true_radius if radius is None else radius
        return self._error(wb.solve(self.constrained_lasso(radius)).coef, radius)

    def _error(self, estimate: Array, tuning: float) -> Error:
        D, support = estimate - self.truth, self.truth != 0
        D[np.abs(D) < ROUNDING] = 0.0
        return Error(
            l2=float(np.linalg.norm(D)),
            on=float(np.abs(D[support]).sum()),
            off=float(np.abs(D[~support]).sum()),
            prediction=float(np.mean((self.X @ D) ** 2)),
            with_noise=float(self.z @ D),
            nu=float(np.abs(self.z).max()),
            k=int(support.sum()),
            true_radius=self.true_radius,
            tuning=tuning,
        )
