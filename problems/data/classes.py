"""A classifier's labels."""

from typing import Any

import numpy as np

from problems.data.inputs import Array, as_codes, as_plain, is_pandas
from problems.errors import InputError

# As in glmnet, a held-out deviance clips probabilities to this, so that no one row decides it.
LEAST_PROBABILITY = 1e-5


def as_classes(y: Any, n: int) -> tuple[Array, Array]:
    """The distinct labels, sorted or in a categorical's own order, and each row's place there."""
    y = as_plain(y, "y")
    is_numeric = type(y) is np.ndarray and y.shape == (n,) and y.dtype.kind in "bf"
    if is_numeric and not np.isnan(y).any():  # with no need to look at each label in Python
        classes, codes = np.unique(y, return_inverse=True)
        return np.array(classes.tolist()), codes
    if getattr(y, "shape", ())[1:] == (1,):
        y = y.iloc[:, 0] if is_pandas(y) else np.ravel(y)
    codes = as_codes(y, "y", n, "row of X")
    labels = np.asarray(y, dtype=None if hasattr(y, "dtype") else object)
    classes = labels[np.unique(codes, return_index=True)[1]]
    # pandas and polars' Enum list their categories. polars' Categorical gives them no order.
    categories: Any = getattr(getattr(y, "dtype", None), "categories", None)
    order = categories.to_list() if hasattr(categories, "to_list") else None
    try:
        ranks = np.argsort(classes if order is None else [order.index(each) for each in classes])
    except TypeError:
        raise InputError(
            "y mixes labels of several types. Use only text or only numbers."
        ) from None
    classes = classes if classes.dtype.kind in "mM" else np.array(classes.tolist())
    return classes[ranks], np.argsort(ranks)[codes]


def require_every_class(classes: Array, totals: Array) -> None:
    """`totals` holds the weight of each class's rows."""
    present = classes[totals[: len(classes)] > 0].tolist()
    if len(present) == 1:
        raise InputError(
            f"y has only one class, {present[0]!r}, in the rows that count, so there is nothing to "
            "tell it from. Add rows of another class."
        )
    if len(present) < len(classes):
        absent = classes[totals == 0].tolist()
        raise InputError(f"No row of class {absent[0]!r} has any weight. Drop that class's rows.")
