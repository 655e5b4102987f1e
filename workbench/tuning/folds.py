"""The training and test rows of cross-validation's folds, checked so that nothing leaks."""

from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from problems.data.inputs import Array, as_codes, as_count
from problems.errors import InputError
from problems.estimator import Estimator


def splits_of(
    problem: Estimator, folds: Any, seed: int, groups: Any, least: int = 2
) -> list[tuple[Array, Array]]:
    """(train, test) rows for each fold that has any weight to test on."""
    n, rows = problem.n, np.arange(problem.n)
    folds = list(folds) if isinstance(folds, Iterator) else folds
    strata = problem.loss.strata()
    kinds = np.argmax([*strata.values(), np.ones(n, dtype=bool)], axis=0) if strata else None
    if hasattr(folds, "split") and not isinstance(folds, str):
        try:
            pairs = list(folds.split(problem.X, problem.y if kinds is None else kinds, groups))
        except ValueError as error:
            raise InputError(f"folds could not split the rows: {error}") from error
    elif isinstance(folds, list | tuple) and all(isinstance(pair, list | tuple) for pair in folds):
        pairs = list(folds)
    else:
        labels = _fold_labels(problem, folds, seed, groups, kinds)
        pairs = [(rows[labels != fold], rows[labels == fold]) for fold in range(labels.max() + 1)]
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (IndexError, ValueError) as error:
        raise InputError(f"folds must pair training and test rows below {n}: {error}") from error
    splits = [(train, test) for train, test in splits if problem.weights[test].any()]
    if len(splits) < least or not all(problem.weights[train].any() for train, _ in splits):
        raise InputError(
            f"folds must give {least} or more folds, each with rows to train and test on."
        )
    _require_no_leak(problem, splits, groups)
    for kind, is_of_kind in strata.items():
        _require_in_training(kind, is_of_kind & (problem.weights > 0), splits)
    return splits


def forward_splits(times: Array, weights: Array, count: int) -> list[tuple[Array, Array]]:
    """Folds that each test a stretch of time, and train on all that came before it.

    The `count` + 1 stretches are as even as they can be without parting rows of the same time.
    """
    count, counted = as_count(count, "folds", 2), np.flatnonzero(weights)
    _, place, sizes = np.unique(times[counted], return_inverse=True, return_counts=True)
    if count >= len(sizes):
        raise InputError(
            f"{count} folds in time order need {count + 1} different times, and there are only "
            f"{len(sizes)}. Use fewer folds, or a finer measure of time."
        )
    before, starts = np.r_[0, sizes.cumsum()], [0]
    for left in range(count, 0, -1):
        even = before[starts[-1]] + (len(counted) - before[starts[-1]]) / (left + 1)
        starts.append(np.clip(np.abs(before - even).argmin(), starts[-1] + 1, len(sizes) - left))
    stretch = np.searchsorted(starts, place, side="right") - 1
    return [(counted[stretch < k], counted[stretch == k]) for k in range(1, count + 1)]


def _require_in_training(kind: str, is_of_kind: Array, splits: list[tuple[Array, Array]]) -> None:
    for fold, (train, _) in enumerate(splits):
        if not is_of_kind[train].any():
            raise InputError(
                f"There are too few rows with {kind} for these folds: y has {is_of_kind.sum():,}, "
                f"and fold {fold} has none to train on. Such rows must lie in two folds or more, "
                "so add some, or choose other folds."
            )


def _require_no_leak(problem: Estimator, splits: list[tuple[Array, Array]], groups: Any) -> None:
    """A row of weight zero is neither trained nor tested on, so it cannot leak."""
    counts = problem.weights > 0
    codes = None if groups is None else as_codes(groups, "groups", problem.n, "row")
    for fold, (train, test) in enumerate(splits):
        train, test = train[counts[train]], test[counts[test]]
        if len(shared := test[np.isin(test, train, kind="table")]):
            raise InputError(
                f"folds tests on row {shared[0]} in fold {fold}, and trains on it too, so the "
                "error would look too small. Leave each fold's test rows out of its training rows."
            )
        if codes is not None and len(parted := test[np.isin(codes[test], codes[train])]):
            raise InputError(
                f"folds parts one of the groups: fold {fold} tests on row {parted[0]} and trains "
                "on other rows of its group, so the error would look too small. Give a count of "
                "folds, or labels or a splitter that keep groups whole, such as GroupKFold."
            )


def folds_per_pass(problem: Estimator, splits: list[tuple[Array, Array]]) -> float:
    """How many folds it takes to test each tested row once. Repeats add no rows."""
    times_tested = np.zeros(problem.n, dtype=int)
    for _, test in splits:
        times_tested[test] += 1
    times_tested = times_tested[problem.weights > 0]
    return len(splits) * np.count_nonzero(times_tested) / int(times_tested.sum())


def _fold_labels(
    problem: Estimator, folds: Any, seed: int, groups: Any, kinds: Array | None
) -> Array:
    if isinstance(folds, Sized) and not isinstance(folds, str):
        return as_codes(folds, "folds", problem.n, "row of X")
    count = as_count(folds, "folds", 2)
    units = np.arange(problem.n) if groups is None else as_codes(groups, "groups", problem.n, "row")
    counted = np.unique(units[problem.weights > 0])
    if count > len(counted):
        what = "rows" if groups is None else "groups"
        raise InputError(f"folds is {count}, but there are only {len(counted)} {what}. Use fewer.")
    labels = np.zeros(units.max() + 1, dtype=int)
    order, dealt = np.random.default_rng(seed).permutation(counted), np.arange(len(counted)) % count
    if kinds is not None and groups is None:
        order = order[np.argsort(kinds[order], kind="stable")]
    elif kinds is not None:
        tallies = np.zeros((len(labels), kinds.max() + 1))
        np.add.at(tallies, (units, kinds), problem.weights > 0)
        dealt = _balanced(tallies[order] / tallies.sum(axis=0).clip(1), count)
    labels[order] = dealt
    return labels[units]


def _balanced(shares: Array, count: int) -> Array:
    """A fold for each group, given its share of each kind of row.

    The largest go first, each to the fold that has least of what it brings.
    """
    held, dealt = np.zeros((count, shares.shape[1])), np.zeros(len(shares), dtype=int)
    for group in np.argsort(-shares.max(axis=1), kind="stable"):
        dealt[group] = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[dealt[group]] += shares[group]
    return dealt
