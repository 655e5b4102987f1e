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
from workbench.backends.textbook import project_on_l1_ball, soft_threshold
from workbench.parallel import run_all
from workbench.teaching.settings import TAILS, Settings

Result = TypeVar("Result")
Random = np.random.Generator

SMALL_D, SMALL_K, WIDE_D = 40, 3, 150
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


def wide(settings: Settings) -> Settings:
    """At least three columns to two rows, and few enough for a dozen tight eigenvalue brackets."""
    d = min(max(settings.d, 6), WIDE_D)  # six columns go with the fewest rows, which is four
    return replace(settings, n=min(settings.n, 2 * d // 3), d=d, k=min(settings.k, SMALL_K))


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
    return 2 * settings.standard_error * math.sqrt(2 * math.log(2 * settings.d))


def practical_penalty(y: Array, settings: Settings) -> float:
    """The threshold, up to the universal one, with the least of Stein's unbiased estimates of the
    risk (Donoho and Johnstone 1995). It sees only the observations and the size of the noise.
    """
    tau, d = settings.standard_error, len(y)
    # Between two observations the estimate rises, so the least is at one of them or at zero.
    thresholds, zeros = np.r_[0, np.sort(np.abs(y))], np.arange(d + 1)
    risks = np.cumsum(thresholds**2) + (d - zeros) * thresholds**2 + (d - 2 * zeros) * tau**2
    return float(thresholds[risks[thresholds <= tau * math.sqrt(2 * math.log(d))].argmin()])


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
    radius: float  # the l1 norm of the estimate
    radius_on: float  # and of its entries on the true support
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
        return cls.direct(truth, settings.standard_error * w)

    @staticmethod
    def direct(truth: Array, z: Array) -> "Sample":
        """The observation truth + z as a regression: with X = sqrt(d) I the losses are the same."""
        root = math.sqrt(len(truth))
        return DirectSample(root * sparse.eye_array(len(truth), format="csc"), truth, root * z)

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
        return self._error(self._in_ball(radius), radius)

    def _in_ball(self, radius: float) -> Array:
        return wb.solve(self.constrained_lasso(radius)).coef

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
            radius=float(np.abs(estimate).sum()),
            radius_on=float(np.abs(estimate[support]).sum()),
            tuning=tuning,
        )


class DirectSample(Sample):
    """The sequence model. Its estimates come from the closed forms, which part 1 tests."""

    def penalised(self, penalty: float) -> Error:
        return self._error(soft_threshold(self.truth + self.z, penalty), penalty)

    def _in_ball(self, radius: float) -> Array:
        return project_on_l1_ball(self.truth + self.z, radius, np.ones(len(self.truth)))
