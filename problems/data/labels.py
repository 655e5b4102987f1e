"""Arguments that carry labels: columns are matched by name, and rows in another order refused."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from problems.data.inputs import as_frame, is_pandas
from problems.errors import InputError, listed


@dataclass(frozen=True)
class Names:
    """The names of `count` columns or rows, each of which is a `per`. None if they have none."""

    names: Sequence[str] | None
    count: int
    per: str = "column of X"

    @classmethod
    def of_rows(cls, matrix: Any, count: int, per: str) -> "Names":
        index = row_index(matrix)
        is_labelled = index is not None and len(matrix.shape) == 2
        return cls(_texts(index) if is_labelled else None, count, per)

    def vector(self, value: Any, name: str, absent: float | None = None) -> Any:
        """A dict, a series, or a table of one row or column, in the order of these names.

        A name that a dict leaves out takes the value `absent`, if there is one.
        """
        if isinstance(value, Mapping):
            order = self._order(_texts(value), name, absent, is_dict=True)
            values: list[Any] = [*value.values(), absent]
            if not all(np.ndim(each) == 0 for each in values):
                raise InputError(f"{name} must give each name a single value.")
            return [values[k] for k in order]
        value = as_frame(value, name)
        if is_pandas(value) and value.ndim == 2:
            is_row = len(value) == 1 and (value.size > 1 or _texts(value.columns) == self.names)
            value = value.iloc[0] if is_row else value.squeeze("columns")
        return self.along(value, name, 0, absent)

    def along(self, value: Any, name: str, axis: int, absent: float | None = None) -> Any:
        """A pandas object with one axis in the order of these names. Anything else is as given."""
        if not is_pandas(value) or self._leaves_to_position(labels := _texts(value.axes[axis])):
            return value
        return value.take(self._order(labels, name, absent, is_dict=False), axis=axis)

    @property
    def _known(self) -> Sequence[str]:
        return self.names or tuple(f"x{j}" for j in range(self.count))

    def _leaves_to_position(self, labels: Sequence[str]) -> bool:
        """Whether the labels are in order already, or one side has no names to match."""
        given, known = set(labels), set(self._known)
        if given == known:
            return labels == self._known
        if _is_count(labels):
            return True
        is_unnamed = self.names is None or _is_count(self.names)
        # Numbers beside names are the row numbers of the table that the values were taken from.
        are_row_numbers = all(map(str.isdigit, given)) and not any(map(str.isdigit, known))
        return given.isdisjoint(known) and (is_unnamed or are_row_numbers)

    def _order(
        self, labels: Sequence[str], name: str, absent: float | None, is_dict: bool
    ) -> list[int]:
        """Where each of these names is among the labels, or -1."""
        known = self._known
        if self.names is None:  # positions will do for names
            labels = [f"x{label}" if label.isdigit() else label for label in labels]
        for texts in (labels, known):
            if repeated := [text for text, times in Counter(texts).items() if times > 1]:
                twice = listed(map(repr, repeated))
                raise InputError(f"{name} cannot be matched by name, as {twice} is used twice.")
        if unknown := sorted(set(labels).difference(known)):
            nearest = listed(map(repr, get_close_matches(unknown[0], known, cutoff=0)))
            raise InputError(
                f"{name} names {listed(map(repr, unknown))}, but no {self.per} is called that. "
                f"Nearest: {nearest}. Correct or drop the name, or pass an array to go by position."
            )
        places = {label: k for k, label in enumerate(labels)}
        missing = [text for text in known if text not in places]
        if missing and (absent is None or not is_dict):
            lacking = listed(map(repr, missing))
            raise InputError(
                f"{name} must have one value per {self.per}, but it lacks {lacking}."
                + ("" if absent is None else f" To let those count as {absent:g}, pass a dict.")
            )
        return [places.get(text, -1) for text in known]


@dataclass(frozen=True, eq=False)
class RowLabels:
    """The pandas index of the rows, if they have one, and the argument that it came from."""

    index: Any
    owner: str

    @classmethod
    def shared_by(cls, **arguments: Any) -> "RowLabels":
        """Those of the first argument that has any. The others must not contradict them."""
        labels = UNLABELLED
        for name, value in arguments.items():
            if value is None or type(value) is np.ndarray:
                continue
            if labels.index is None:
                labels = cls(row_index(value), name)
            else:
                labels.require_same_order(**{name: value})
        return labels

    def require_same_order(self, **arguments: Any) -> None:
        """Refuse what has these labels in another order: either pairing could be the one meant."""
        if self.index is None:
            return
        for name, value in arguments.items():
            if (index := row_index(value)) is not None and _is_reordered(self.index, index):
                raise InputError(
                    f"{name} has the row labels of {self.owner} in another order. To pair the "
                    f"rows by label, pass {name}.loc[{self.owner}.index]. To pair them by "
                    f"position, pass {name}.to_numpy()."
                )


UNLABELLED = RowLabels(None, "")


def with_rows_as_columns(square: Any, name: str) -> Any:
    """A square data frame with its rows in the order of its columns. Anything else is as given."""
    if not (is_pandas(square) and square.shape == (len(square),) * 2):
        return square
    return Names(_texts(square.columns), len(square), f"column of {name}").along(square, name, 0)


def row_index(value: Any) -> Any:
    """The index of a pandas object, or the one stored in an Arrow table. Otherwise None."""
    if is_pandas(value):
        return value.index
    if not (hasattr(value, "column_names") and hasattr(value, "schema")):
        return None
    columns = (value.schema.pandas_metadata or {}).get("index_columns", [])
    # A range is stored as a description, which does not follow the rows when they are moved.
    kept = [name for name in columns if isinstance(name, str) and name in value.column_names]
    return value.select(kept).to_pandas().index if kept else None


def _is_reordered(ours: Any, theirs: Any) -> bool:
    if len(ours) != len(theirs) or ours.equals(theirs):
        return False
    both = ours.to_flat_index().append(theirs.to_flat_index())
    first, second = np.split(both.factorize(use_na_sentinel=False)[0], 2)
    if np.array_equal(np.sort(first), np.sort(second)):
        return not np.array_equal(first, second)
    # Other labels say nothing if one side only counts its rows, or is shifted, as lags are.
    if any(np.array_equal(index, np.arange(len(index))) for index in (ours, theirs)):
        return False
    shared = dict.fromkeys(second[np.isin(second, first)].tolist())
    return list(shared) != sorted(shared)  # the codes rise in the order of `ours`


def _texts(labels: Iterable[Any]) -> tuple[str, ...]:
    return tuple(map(str, labels))


def _is_count(labels: Sequence[str]) -> bool:
    """Whether these are the labels that pandas gives to what has none."""
    return all(label == str(k) for k, label in enumerate(labels))
