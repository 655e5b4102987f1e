"""`save` and `load`, and predictions from a fit that was saved."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from problems.data.inputs import Array
from problems.data.labels import Names
from problems.errors import InputError
from workbench.display import Displayed, Grid
from workbench.fit import MOST_PRINTED, Fit, matching_rows, predicted, support_of
from workbench.saving.record import Record, SavedCertificate
from workbench.saving.recording import not_its_table, record_of
from workbench.saving.storage import read_record, write_record
from workbench.tables.cells import Format
from workbench.tables.design import design_times
from workbench.tables.frames import collected, frame_names, is_frame
from workbench.tables.new_rows import NewRows, read_new_rows, require_unseen_choice
from workbench.tables.sources import is_path
from workbench.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class SavedFit(Displayed):
    """A fit without its rows. It loads no solver."""

    record: Record

    @cached_property
    def coef(self) -> Array:
        coef = self.record.array(self.record.coef)
        coef.flags.writeable = False  # the record is what would be saved
        return coef

    @property
    def intercept(self) -> Any:
        return np.array(self.record.intercept) if self.record.outputs else self.record.intercept

    @property
    def names(self) -> list[str]:
        return self.record.encoding.features

    @property
    def support(self) -> Array:
        return support_of(self.coef)

    @property
    def certificate(self) -> SavedCertificate | None:
        """What was found when the fit was made, if the file says. `workbench verify` checks it."""
        return self.record.certificate

    def predict(
        self, X: Any, kind: str = "mean", offset: Any = None, unseen: str = "error", **written: Any
    ) -> Array:
        """For a raw frame or file, or a matrix, the expected response, `"link"` or `"class"`.

        A raw row that lacks a cell which the fit uses gets NaN, or None for its class. `offset`
        takes the place of the offset and exposure columns. The rest is as in `Table.transform`.
        """
        require_unseen_choice(unseen)
        if self.record.loss is None and kind != "link":
            raise InputError('A loss of your own is not saved, so ask for kind="link".')
        X, loss, form = collected(X), self.record.bare_loss(), Format(**written)
        if not self._is_raw(X):
            names = Names(self.names if self.record.named else None, len(self.coef))
            fitted = matching_rows(names, X) @ self.coef + self.intercept
            return predicted(loss, fitted.T, kind, X, offset).T
        new = read_new_rows(X, self.record.encoding, form, unseen)
        eta = self.link(new, offset, X)
        is_known, rows = ~np.isnan(np.atleast_2d(eta)).any(axis=0), new.rows
        loss.offset = None  # it is in eta
        values = predicted(loss, eta[..., is_known], kind, None, None).T
        # A file's empty rows keep their places too.
        places = np.asarray(rows - rows[0]) if is_path(X) else np.arange(len(rows))
        if len(values) > places[-1]:
            return values
        whole = np.full((places[-1] + 1, *values.shape[1:]), None if kind == "class" else np.nan)
        whole[places[is_known]] = values
        return whole

    def survival(self, X: Any, times: Any = None, **options: Any) -> Array:
        """A Cox fit's chance for each row of lasting past each time, with `predict`'s options."""
        if self.record.baseline is None:
            raise InputError('This fit has no survival curves. They need loss="cox".')
        return self.record.baseline.survival(self.predict(X, "link", **options), times)

    def link(self, new: NewRows, offset: Any = None, X: Any = None) -> Array:
        """The linear predictor of rows read from X, laid out as a loss's eta, with NaN for gaps."""
        eta = (self.intercept + design_times(new.columns, self.coef)).T
        eta[..., new.skipped] = np.nan
        if offset is not None:
            return predicted(self.record.bare_loss(), eta, "link", X, offset)
        return eta if (shift := new.offset()) is None else eta + shift

    def to_frame(self) -> pd.DataFrame:
        columns = list(self.record.outputs) or ["coef"]
        return pd.DataFrame(self.coef, pd.Index(self.names, name="column"), columns, copy=True)

    def blocks(self) -> list[str | Grid]:
        record, used = self.record, self.to_frame().iloc[self.support[:MOST_PRINTED]]
        rows = [("(intercept)", *np.ravel(self.intercept)), *used.itertuples()]
        count = f"{len(self.support):,} of {len(self.coef):,} columns are used"
        return [
            f"Saved {record.estimator or 'own'} fit, {record.loss or 'own'} loss, made from "
            f"{record.rows:,} rows at the tuning value {record.tuning:.6g}",
            Grid(["", *used], [[name, *(f"{x:.6g}" for x in row)] for name, *row in rows]),
            count
            + f", and the first {len(used)} are shown" * (len(used) < len(self.support))
            + ".",
            *([f"When it was saved: {self.certificate.verdict()}"] if self.certificate else []),
        ]

    def _is_raw(self, X: Any) -> bool:
        """A frame is raw unless it has the design's own columns, such as a factor's indicators."""
        if not is_frame(X):
            return is_path(X)
        given, encoding = set(frame_names(X)), self.record.encoding
        if not given.issuperset(self.names):
            return self.record.named
        is_sparse = isinstance(X, pd.DataFrame) and isinstance(X.dtypes.iloc[0], pd.SparseDtype)
        return given.issuperset(column.name for column in encoding.predictors) and not is_sparse


def save(fit: Fit | SavedFit, path: str | os.PathLike[str], table: Table | None = None) -> None:
    """Write a fit as `workbench fit --save` does. With its `table` it can predict raw rows."""
    if not isinstance(fit, Fit | SavedFit):
        raise InputError(
            f"save takes a fit, not a {type(fit).__name__}. Give it the result of solve, or the "
            "`best` or `one_se` of a cross-validation."
        )
    if not isinstance(table, Table | None):
        raise InputError(f"table must come from read_table, but it is a {type(table).__name__}.")
    record = record_of(fit, table) if isinstance(fit, Fit) else fit.record
    if table is not None and table.encoding.predictors != record.encoding.predictors:
        raise not_its_table("columns")
    if table is not None and table.rows_used != record.rows:
        raise not_its_table("rows")
    write_record(record, _name(path))


def load(path: str | os.PathLike[str]) -> SavedFit:
    """A fit that `save` or `workbench fit --save` wrote, in this release or an earlier one."""
    return SavedFit(read_record(_name(path)))


def _name(path: Any) -> str:
    if not is_path(path):
        raise InputError(f"path must name a file, but it is a {type(path).__name__}.")
    return os.fspath(path)
