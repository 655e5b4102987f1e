"""The losses other than least squares, written again to score every contender's answer alike.

An answer has a row for each penalty, which holds each predictor's intercept and coefficients.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import kl_div, logsumexp

from benchmarks.task import Task

THRESHOLD = 0.5  # Huber's, for a response of unit variance
LEAST_PROBABILITY = 1e-5  # of a held-out row, as in glmnet


def cox(y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """With Breslow's rule for ties, and counted from the saturated model."""
    time, event = y.T
    latest_first = np.argsort(-time)
    at_risk = np.searchsorted(-time[latest_first], -time, side="right") - 1
    tied = np.bincount(at_risk, event)[at_risk].clip(1)
    return event * (np.logaddexp.accumulate(eta[0, latest_first])[at_risk] - eta[0] - np.log(tied))


def huber(y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    clipped = (y - eta[0]).clip(-THRESHOLD, THRESHOLD)
    return clipped * (y - eta[0] - clipped / 2)


# Each row's loss, from y and the K by n predictors.
TERMS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "logistic": lambda y, eta: np.logaddexp(0, eta[0]) - y * eta[0],
    "poisson": lambda y, eta: kl_div(y, np.exp(eta[0])),
    "multinomial": lambda y, eta: logsumexp(eta, axis=0) - eta[y.astype(int), np.arange(len(y))],
    "cox": cox,
    "responses": lambda y, eta: ((y.T - eta) ** 2).sum(axis=0) / 2,
    "huber": huber,
    "quantile": lambda y, eta: np.abs(y - eta[0]) / 2,
}


def width(task: Task) -> int:
    """Of a row of the answer."""
    predictors = {"multinomial": int(task.y.max()) + 1, "responses": task.y.shape[-1]}
    return predictors.get(task.loss, 1) * (task.X.shape[1] + 1)


def deviances(task: Task, answer: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The held-out rows' total at each penalty. For Cox it is what they add to the others'."""
    rows = answer.reshape(-1, task.X.shape[1] + 1)

    def total(chosen: np.ndarray | slice) -> np.ndarray:
        etas, y = rows[:, :1] + rows[:, 1:] @ task.X[chosen].T, task.y[chosen]
        terms = np.array([TERMS[task.loss](y, eta) for eta in np.split(etas, len(answer))])
        if task.loss in ("logistic", "multinomial"):
            terms = terms.clip(LEAST_PROBABILITY, -np.log(LEAST_PROBABILITY))
        return 2 * terms.sum(axis=1)

    return total(slice(None)) - total(~held) if task.loss == "cox" else total(held)


def objectives(task: Task, answer: np.ndarray) -> np.ndarray:
    found = []
    for penalty, row in zip(task.penalties, answer, strict=True):
        intercepts, coefs = np.hsplit(row.reshape(-1, task.X.shape[1] + 1), [1])
        sizes = np.linalg.norm(coefs, axis=0) if task.loss == "responses" else np.abs(coefs)
        loss = TERMS[task.loss](task.y, intercepts + coefs @ task.X.T).mean()
        found.append(loss + penalty * sizes.sum())
    return np.array(found)
