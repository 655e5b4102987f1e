"""The inputs: seeded designs, real data sets, and variants in layout and model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import sparse

from benchmarks.designs import HELD_OUT, TUNING
from benchmarks.formulas import Design
from benchmarks.task import Task

SIGNAL_TO_NOISE = 10
PARTS = ("held-out", "tuning", "synthetic")


@dataclass(frozen=True)
class Input:
    """`depth` is a path's last penalty as a share of its first. X's shape fills in `title`."""

    title: str
    make: Callable[[Generator], Task]
    depth: float = 1e-2
    loss: str = "squares"
    part: str = "synthetic"


def with_response(X: np.ndarray, rng: Generator, signals: int = 20) -> Task:
    n, d = X.shape
    signal = X[:, rng.choice(d, signals, replace=False)] @ rng.standard_normal(signals)
    y = signal + signal.std() / np.sqrt(SIGNAL_TO_NOISE) * rng.standard_normal(n)
    # glmnet's elastic net is everybody else's only when y has unit variance.
    return Task(X, y / y.std())


def autoregressive(n: int, d: int, correlation: float, rng: Generator) -> Task:
    columns = rng.standard_normal((d, n))
    for j in range(1, d):
        columns[j] = correlation * columns[j - 1] + np.sqrt(1 - correlation**2) * columns[j]
    return with_response(columns.T, rng)


def equicorrelated(n: int, d: int, correlation: float, rng: Generator) -> Task:
    shared, own = rng.standard_normal(n), rng.standard_normal((d, n))
    return with_response((np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own).T, rng)


def scattered(n: int, d: int, entries: int, signals: int, rng: Generator) -> Task:
    rows, columns = rng.integers(n, size=entries), rng.integers(d, size=entries)
    X = sparse.csc_matrix((rng.standard_normal(entries), (rows, columns)), shape=(n, d))
    return with_response(X, rng, signals)


def real(name: str, design: Design, part: str) -> Input:
    title = f"{name} ({design.kind}), {'sparse ' * design.is_sparse}{{:,}} x {{:,}}"
    return Input(title, lambda _: design.task(), design.depth, design.loss, part)


medium = partial(autoregressive, 500, 2_000, 0.6)
large = partial(autoregressive, 2_000, 5_000, 0.6)
large_sparse = partial(scattered, 10_000, 50_000, 10**6)


def row_major(rng: Generator) -> Task:
    task = medium(rng)
    return replace(task, X=np.ascontiguousarray(task.X))


def single_precision(rng: Generator) -> Task:
    task = medium(rng)
    return Task(task.X.astype(np.float32), task.y.astype(np.float32))


def in_mixed_units(rng: Generator) -> Task:
    task = medium(rng)
    d = task.X.shape[1]
    X = (task.X + rng.uniform(-3, 3, d)) * 10 ** rng.uniform(-2, 2, d)
    return Task(X, task.y + 5, standardize=True)


def weighted(rng: Generator) -> Task:
    task = medium(rng)
    return replace(task, weights=rng.uniform(0.2, 2, len(task.y)))


def drawn(loss: str, make: Callable[[Generator], Task], rng: Generator) -> Task:
    """The design of a least-squares input, with this loss's kind of response."""
    task = make(rng)
    eta, n = task.y - task.y.mean(), len(task.y)
    responses = {
        "logistic": lambda: 3 * eta + rng.logistic(size=n) > 0,
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "multinomial": lambda: np.argmax(np.outer(eta, [-3, 0, 3]) + rng.gumbel(size=(n, 3)), 1),
        "cox": lambda: np.c_[rng.exponential(np.exp(-eta)), rng.uniform(size=n) < 0.7],
        "responses": lambda: np.outer(eta, rng.normal(size=5)) + rng.normal(size=(n, 5)) / 3,
    }
    y = responses.get(loss, lambda: eta + rng.standard_t(2, n) / 5)()
    return Task(task.X, y.astype(float), loss=loss)


SQUARES_INPUTS = {
    "small": Input("100 x 300, AR 0.5", partial(autoregressive, 100, 300, 0.5)),
    "medium": Input("500 x 2,000, AR 0.6", medium),
    "wide": Input("1,000 x 20,000, AR 0.6", partial(autoregressive, 1_000, 20_000, 0.6)),
    "tall": Input("50,000 x 400, AR 0.6", partial(autoregressive, 50_000, 400, 0.6), depth=1e-3),
    "correlated": Input("400 x 5,000, equicorrelated 0.8", partial(equicorrelated, 400, 5000, 0.8)),
    "sparse": Input("sparse 10,000 x 50,000, 1e6 entries", partial(large_sparse, 20)),
    "crowded": Input(
        "sparse 10,000 x 50,000, thousands active", partial(large_sparse, 20_000), depth=1 / 20
    ),
    "row-major": Input("500 x 2,000, row-major", row_major),
    "float32": Input("500 x 2,000, single precision", single_precision),
    "standardized": Input("500 x 2,000, mixed units, standardising", in_mixed_units),
    "weights": Input("500 x 2,000, row weights", weighted),
    "bounds": Input("500 x 2,000, bounds", lambda rng: replace(medium(rng), bound=0.25)),
    "no-intercept": Input(
        "500 x 2,000, no intercept", lambda rng: replace(medium(rng), intercept=False)
    ),
    "sparse-no-intercept": Input(
        "sparse 10,000 x 50,000, no intercept",
        lambda rng: replace(large_sparse(20, rng), intercept=False),
    ),
}


def with_loss(loss: str, source: Input, depth: float = 1e-2) -> Input:
    return Input(source.title, partial(drawn, loss, source.make), depth, loss)


LOSS_INPUTS = {
    "logistic-medium": with_loss("logistic", SQUARES_INPUTS["medium"]),
    "logistic-sparse": with_loss("logistic", SQUARES_INPUTS["sparse"], 1 / 20),
    "poisson": with_loss("poisson", SQUARES_INPUTS["medium"]),
    "multinomial": with_loss("multinomial", SQUARES_INPUTS["medium"]),
    "cox": with_loss("cox", SQUARES_INPUTS["medium"], 1 / 20),
    "responses": with_loss("responses", SQUARES_INPUTS["medium"]),
    "huber": with_loss("huber", SQUARES_INPUTS["medium"]),
    "quantile": with_loss(
        "quantile", Input("300 x 50, AR 0.6", partial(autoregressive, 300, 50, 0.6))
    ),
}
REAL_INPUTS = {
    name: real(name, design, part)
    for part, designs in (("tuning", TUNING), ("held-out", HELD_OUT))
    for name, design in designs.items()
}
INPUTS = SQUARES_INPUTS | LOSS_INPUTS | REAL_INPUTS

HUGE_INPUTS = {
    "huge-dense": Input("2,000 x 100,000, AR 0.6", partial(autoregressive, 2_000, 100_000, 0.6)),
    "huge-sparse": Input(
        "sparse 100,000 x 1,000,000, 1e7 entries", partial(scattered, 10**5, 10**6, 10**7, 200)
    ),
    **{
        f"huge-{loss}": with_loss(loss, Input(f"{loss.capitalize()}: 2,000 x 5,000", large), 1 / 20)
        for loss in ("logistic", "poisson", "multinomial", "cox", "responses", "huber")
    },
    "huge-quantile": with_loss(
        "quantile", Input("Quantile: 1,500 x 100", partial(autoregressive, 1_500, 100, 0.6))
    ),
}
