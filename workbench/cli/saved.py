"""The saved-fit file: what `predict` and `verify` need, and nothing of the training rows."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from problems import ESTIMATORS
from problems.data.inputs import Array
from problems.errors import InputError
from problems.estimator import StandardEstimator
from workbench.cli.options import declare
from workbench.cli.output import write_file
from workbench.fit import Fit
from workbench.tables.encoding import Encoding
from workbench.tables.limits import MAX_COLUMNS
from workbench.tables.names import level_key
from workbench.tables.table import Table

MAX_BYTES = 2**26
MAX_ENTRIES = 7 * MAX_COLUMNS  # a column takes six
_MOST_FAULTS = 10_000  # more take seconds to list


class SavedFit(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal["lasso-workbench fit"]
    version: Literal[1]
    estimator: str
    settings: dict[str, bool | int | float | str]
    tuning: NonNegativeFloat
    standardize: bool
    fit_intercept: bool
    rows: PositiveInt
    intercept: float
    coef: dict[str, float]
    encoding: Encoding

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.estimator not in ESTIMATORS:
            raise ValueError(f"this release has no estimator {self.estimator!r}")
        if self.settings.keys() - {setting.name for setting in ESTIMATORS[self.estimator].settings}:
            raise ValueError(f"{self.estimator} does not have these settings")
        if self.encoding.target is None or not self.encoding.predictors:
            raise ValueError("it names no target or no predictors")
        if sorted(self.coef) != sorted(self.encoding.features):
            raise ValueError("the coefficients do not match the columns")
        if self.intercept and not self.fit_intercept:
            raise ValueError("it has an intercept although none was fitted")
        if len({column.name for column in self.encoding.columns}) < len(self.encoding.columns):
            raise ValueError("a column is listed twice")
        for column in self.encoding.columns:
            distinct = len(set(map(level_key, column.levels)))
            is_response = column is self.encoding.target or column is self.encoding.weights
            if column.levels and (is_response or not 1 < distinct == len(column.levels)):
                raise ValueError(f"the levels of {column.name!r} are not valid")
        return self

    @classmethod
    def of(cls, fit: Fit, table: Table, estimator: str, settings: dict[str, Any]) -> Self:
        return cls(
            format="lasso-workbench fit",
            version=1,
            estimator=estimator,
            settings=settings,
            tuning=fit.problem.required_tuning(),
            standardize=fit.problem.standardize,
            fit_intercept=fit.problem.intercept,
            rows=table.rows_used,
            intercept=float(fit.intercept),
            coef=dict(zip(table.encoding.features, fit.coef.tolist(), strict=True)),
            encoding=table.encoding,
        )

    @classmethod
    def load(cls, name: str) -> Self:
        try:
            with Path(name).expanduser().open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read the saved fit {name}: {error.strerror}.") from None
        _require_size(content, name)
        try:
            return cls.model_validate_json(content.decode(json.detect_encoding(content)))
        except UnicodeDecodeError:
            raise InputError(f"{name} is not UTF-8 text, so it is not a saved fit.") from None
        except ValidationError as error:
            raise InputError(f"{name} {_fault(error)}") from None

    def save(self, name: str) -> None:
        text = self.model_dump_json(indent=2) + "\n"
        _require_size(text.encode(), name)
        write_file(name, text)

    def encoding_with(self, missing: list[str]) -> Encoding:
        """The encoding, with further texts that mean a missing cell."""
        return replace(self.encoding, missing=(*self.encoding.missing, *missing))

    @property
    def coef_vector(self) -> Array:
        return np.array([self.coef[feature] for feature in self.encoding.features])

    def problem(self, table: Table) -> StandardEstimator:
        """The problem that was solved, on the rows of `table`."""
        conventions = {"intercept": self.fit_intercept, "standardize": self.standardize}
        return declare(self.estimator, table, **conventions, **self.settings).at(self.tuning)


def _require_size(content: bytes, name: str) -> None:
    # Parsing takes memory for each entry, however few bytes it has.
    if len(content) > MAX_BYTES or sum(map(content.count, b",[{")) > MAX_ENTRIES:
        raise InputError(
            f"{name} is too large: a saved fit is at most {MAX_BYTES >> 20} MiB, with "
            f"{MAX_ENTRIES:,} entries."
        )


def _fault(error: ValidationError) -> str:
    if error.error_count() > _MOST_FAULTS:
        return "is damaged or is not a saved fit. Make one with workbench fit --save."
    faults = {fault["loc"]: fault for fault in error.errors()}
    if ("format",) in faults:
        return "is not a saved fit. Make one with workbench fit --save."
    if (version := faults.get(("version",))) and type(version["input"]) is int:
        return (
            f"has format version {version['input']}, and this release reads version 1. "
            "Upgrade lasso-workbench."
        )
    place, fault = next(iter(faults.items()))
    where = f"{'.'.join(map(str, place))}: " if place else ""
    return (
        f"is damaged or is not a saved fit ({where}{fault['msg'].removeprefix('Value error, ')}). "
        "Save it again with workbench fit --save."
    )
