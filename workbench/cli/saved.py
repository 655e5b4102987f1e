"""The saved-fit file: what `predict` and `verify` need, without the training rows."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_core import from_json

from problems import ESTIMATORS
from problems.data.inputs import Array
from problems.data.survival import Baseline
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.losses import LOSSES, Loss
from workbench.cli.models import LEAST_SQUARES, declare, loss_record
from workbench.cli.output import write_file
from workbench.fit import Fit
from workbench.tables.encoding import Encoding
from workbench.tables.limits import MAX_COLUMNS
from workbench.tables.names import level_key
from workbench.tables.table import Table

MAX_BYTES = 2**26
MAX_ENTRIES = 7 * MAX_COLUMNS  # a column takes six
_MOST_FAULTS = 10_000  # more take seconds to list
_LOOSE_BITS = 32  # of a double, which leaves six digits, far from the 16th that spreadsheets change

_Settings = dict[str, bool | int | float | str]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)


class SavedBaseline(_Strict):
    times: list[NonNegativeFloat]
    log_hazards: list[float]

    @model_validator(mode="after")
    def _is_a_step_function(self) -> Self:
        is_rising = all(each == sorted(each) for each in (self.times, self.log_hazards))
        if not is_rising or len(self.times) != len(self.log_hazards):
            raise ValueError("it must have a hazard for each time, both in rising order")
        return self

    @classmethod
    def of(cls, problem: Estimator, coef: Array) -> Self:
        found = problem.loss.baseline(problem.loss.plus_offset(problem.X @ coef))
        return cls(times=found.times.tolist(), log_hazards=found.log_hazards.tolist())

    def is_of(self, problem: Estimator, coef: Array) -> bool:
        given, found = (np.r_[b.times, b.log_hazards] for b in (self, self.of(problem, coef)))
        return given.shape == found.shape and np.allclose(given, found)

    def survival(self, eta: Array, times: list[float]) -> Array:
        return Baseline(np.array(self.times), np.array(self.log_hazards)).survival(eta, times)


class SavedFit(_Strict):
    format: Literal["lasso-workbench fit"]
    version: Literal[2]
    estimator: str
    settings: _Settings
    loss: str
    loss_settings: _Settings
    tuning: NonNegativeFloat
    standardize: bool
    fit_intercept: bool
    rows: PositiveInt
    digest: str | None
    outputs: tuple[str, ...]  # if there are any, the intercept and each coefficient are lists
    intercept: float | list[float]
    coef: dict[str, float | list[float]]
    baseline: SavedBaseline | None
    encoding: Encoding

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        encoding = self.encoding
        for what, name, registry, settings in (
            ("estimator", self.estimator, ESTIMATORS, self.settings),
            ("loss", self.loss, LOSSES, self.loss_settings),
        ):
            if name not in registry:
                raise ValueError(f"this release has no {what} {name!r}")
            if settings.keys() - {setting.name for setting in registry[name].settings}:
                raise ValueError(f"{name} does not have these settings")
        if not encoding.targets or not encoding.predictors:
            raise ValueError("it names no target or no predictors")
        if len({column.name for column in encoding.columns}) < len(encoding.columns):
            raise ValueError("a column is listed twice")
        takes, responses = LOSSES[self.loss].takes, {column for _, column in encoding.roles}
        for column in encoding.columns:
            is_factor = 1 < len(set(map(level_key, column.levels))) == len(column.levels)
            if takes == "classes" and column in encoding.targets:
                is_valid = is_factor
            else:
                is_valid = not column.levels or (is_factor and column not in responses)
            if not is_valid:
                raise ValueError(f"the levels of {column.name!r} are not valid")
        if {self.baseline is None, encoding.event is None} != {takes != "times"}:
            raise ValueError("the loss, the event and the baseline do not go together")
        shapes = {np.shape(numbers) for numbers in (self.intercept, *self.coef.values())}
        if (
            sorted(self.coef) != sorted(encoding.features)
            or shapes != {np.shape(self.outputs) if self.outputs else ()}
            or self.outputs != self.bare_loss().outputs
        ):
            raise ValueError("the coefficients do not match the columns")
        if np.any(self.intercept) and not self.fit_intercept:
            raise ValueError("it has an intercept although none was fitted")
        return self

    @classmethod
    def of(cls, fit: Fit, table: Table, estimator: str, settings: dict[str, Any]) -> Self:
        problem = fit.problem
        return cls(
            format="lasso-workbench fit",
            version=2,
            estimator=estimator,
            settings=settings,
            **loss_record(problem),
            tuning=problem.required_tuning(),
            standardize=problem.standardize,
            fit_intercept=problem.intercept,
            rows=table.rows_used,
            digest=digest(table),
            outputs=problem.loss.outputs,
            intercept=np.asarray(fit.intercept, float).tolist(),
            coef=dict(zip(table.encoding.features, fit.coef.tolist(), strict=True)),
            baseline=SavedBaseline.of(problem, fit.coef) if table.encoding.event else None,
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
            saved = from_json(content.decode(json.detect_encoding(content)))
            return cls.model_validate_json(json.dumps(_migrated(saved)))
        except UnicodeDecodeError:
            raise InputError(f"{name} is not UTF-8 text, so it is not a saved fit.") from None
        except ValidationError as error:
            raise InputError(f"{name} {_fault(error)}") from None
        except ValueError as error:
            raise InputError(f"{name} is damaged or is not a saved fit ({error}).") from None

    def save(self, name: str) -> None:
        text = self.model_dump_json(indent=2) + "\n"
        _require_size(text.encode(), name)
        write_file(name, text)

    def encoding_with(self, missing: list[str]) -> Encoding:
        """The encoding, with further texts that mean a missing cell."""
        return replace(self.encoding, missing=(*self.encoding.missing, *missing))

    @property
    def coef_array(self) -> Array:
        return np.array([self.coef[feature] for feature in self.encoding.features])

    def bare_loss(self) -> Loss:
        """The loss without any rows, which is enough to predict."""
        loss = LOSSES[self.loss](**self.loss_settings)
        if classes := self.encoding.classes:
            loss.read(pd.Categorical(classes, classes), len(classes))
        elif len(self.encoding.targets) > 1:
            loss.outputs = tuple(column.name for column in self.encoding.targets)
        return loss

    def problem(self, table: Table) -> StandardEstimator:
        """The problem that was solved, on the rows of `table`."""
        keywords = dict(self.settings, intercept=self.fit_intercept, standardize=self.standardize)
        problem = declare(table, self.estimator, self.loss, self.loss_settings, **keywords)
        return problem.at(self.tuning)


def digest(table: Table) -> str:
    """Equal for two tables with the same rows, in any order and any file format."""
    y = table.y.cat.codes if table.y.ndim == 1 and table.y.dtype == "category" else table.y
    parts = [part for part in (table.X, y, table.weights, table.offset) if part is not None]
    rows = np.ascontiguousarray(np.column_stack(parts), "<f8")
    rows += 0.0  # which makes 0 of -0
    bits = rows.view("<u8")
    bits += 2 ** (_LOOSE_BITS - 1)
    bits >>= _LOOSE_BITS
    bits.view(f"V{rows[0].nbytes}").sort(axis=0)
    return hashlib.sha256(bits.data).hexdigest()


def _migrated(saved: Any) -> Any:
    """Version 1 in today's form. It was least squares on one target, blind to Parquet's types."""
    match saved:
        case {"version": 1, "encoding": {"target": target}}:
            encoding = {"parquet_types": False, **saved["encoding"]}
            del encoding["target"]
            encoding["targets"] = [target] if target else []
            added = {"loss": LEAST_SQUARES, "loss_settings": {}, "outputs": [], "version": 2}
            return {**saved, **added, "baseline": None, "digest": None, "encoding": encoding}
    return saved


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
        if version["input"] == 1:
            return "is damaged: it names no target. Save it again with workbench fit --save."
        return (
            f"has format version {version['input']}, and this release reads 1 and 2. "
            "Upgrade lasso-workbench."
        )
    place, fault = next(iter(faults.items()))
    where = f"{'.'.join(map(str, place))}: " if place else ""
    return (
        f"is damaged or is not a saved fit ({where}{fault['msg'].removeprefix('Value error, ')}). "
        "Save it again with workbench fit --save."
    )
