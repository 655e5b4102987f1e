"""The format of a saved fit."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from problems import ESTIMATORS
from problems.data.inputs import Array
from problems.data.survival import Baseline
from problems.estimator import Estimator
from problems.losses import LOSSES, Loss
from workbench.certificates.certificate import Certificate
from workbench.saving.arguments import Arguments, Strict
from workbench.tables.declaring import LEAST_SQUARES
from workbench.tables.encoding import Encoding
from workbench.tables.names import level_key

_Numbers = float | list[float]  # a list if the fit has `outputs`
_Scalar = bool | int | float | str


class SavedCertificate(Strict):
    optimal: bool
    gap: float
    objective: float
    tol: float
    statement: str

    @classmethod
    def of(cls, found: Certificate) -> Self:
        numbers = {name: float(getattr(found, name)) for name in ("gap", "objective", "tol")}
        return cls(optimal=bool(found.optimal), statement=found.verdict(), **numbers)

    def verdict(self) -> str:
        return self.statement


class SavedBaseline(Strict):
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

    def survival(self, eta: Array, times: Any) -> Array:
        return Baseline(np.array(self.times), np.array(self.log_hazards)).survival(eta, times)


class SavedAnswer(Strict):
    intercept: _Numbers
    coef: dict[str, _Numbers]  # a column that is not named has zeros


class SavedRelaxation(Strict):
    """The two certified answers of which a relaxed fit is a blend."""

    gamma: Annotated[float, Field(ge=0, le=1)]
    penalised: SavedAnswer
    refit: SavedAnswer


class Record(Strict):
    format: Literal["lasso-workbench fit"]
    version: Literal[2]
    estimator: str | None  # None for a user's own, as for the loss
    settings: dict[str, _Scalar]
    arguments: Arguments = Arguments()
    loss: str | None
    loss_settings: dict[str, _Scalar]
    tuning: NonNegativeFloat
    standardize: bool
    fit_intercept: bool
    rows: PositiveInt
    digest: str | None
    certificate: SavedCertificate | None = None
    outputs: tuple[str, ...]
    classes: tuple[_Scalar, ...] = ()  # the target's levels, in the types that the fit had
    intercept: _Numbers
    coef: dict[str, _Numbers]
    relaxation: SavedRelaxation | None = None
    baseline: SavedBaseline | None
    named: bool = True  # whether the names of the columns were the user's
    encoding: Encoding

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        encoding = self.encoding
        for what, name, registry, settings in (
            ("estimator", self.estimator, ESTIMATORS, self.settings),
            ("loss", self.loss, LOSSES, self.loss_settings),
        ):
            if name is None:
                continue
            if name not in registry:
                raise ValueError(f"this release has no {what} {name!r}")
            if settings.keys() - {setting.name for setting in registry[name].settings}:
                raise ValueError(f"{name} does not have these settings")
        if not encoding.targets or not encoding.predictors:
            raise ValueError("it names no target or no predictors")
        if len({column.name for column in encoding.columns}) < len(encoding.columns):
            raise ValueError("a column is listed twice")
        responses = {column for _, column in encoding.roles}
        unknown = "classes" if encoding.classes else "times" if encoding.event else "numbers"
        takes = LOSSES[self.loss].takes if self.loss else unknown
        for column in encoding.columns:
            is_factor = 1 < len(set(map(level_key, column.levels))) == len(column.levels)
            if takes == "classes" and column in encoding.targets:
                is_valid = (
                    tuple(map(str, self.classes)) == column.levels if self.classes else is_factor
                )
            else:
                is_valid = not column.levels or (is_factor and column not in responses)
            if not is_valid:
                raise ValueError(f"the levels of {column.name!r} are not valid")
        if {self.baseline is None, encoding.event is None} != {takes != "times"}:
            raise ValueError("the loss, the event and the baseline do not go together")
        parts = (self.relaxation.penalised, self.relaxation.refit) if self.relaxation else ()
        answers: list[Any] = [self, *parts]
        shapes = {np.shape(x) for each in answers for x in (each.intercept, *each.coef.values())}
        if (
            sorted(self.coef) != sorted(encoding.features)
            or shapes != {np.shape(self.outputs) if self.outputs else ()}
            or self.outputs != self.bare_loss().outputs
            or len(encoding.targets) not in (1, len(self.outputs))
            or not self.arguments.columns().union(*(each.coef for each in parts))
            <= self.coef.keys()
        ):
            raise ValueError("the coefficients do not match the columns")
        if np.any(self.intercept) and not self.fit_intercept:
            raise ValueError("it has an intercept although none was fitted")
        return self

    def encoding_with(self, missing: list[str]) -> Encoding:
        """The encoding, with further texts that mean a missing cell."""
        return replace(self.encoding, missing=(*self.encoding.missing, *missing))

    def array(self, coef: dict[str, _Numbers]) -> Array:
        zero = np.zeros_like(self.intercept)
        return np.array([coef.get(feature, zero) for feature in self.encoding.features])

    def bare_loss(self) -> Loss:
        """The loss without any rows, which is enough to predict."""
        encoding, loss = self.encoding, LOSSES[self.loss or LEAST_SQUARES](**self.loss_settings)
        if self.loss and (classes := self.classes or encoding.classes):
            twice = pd.Categorical(classes * 2, classes)  # a class for each row looks like a name
            loss.read(twice, len(twice))
        elif len(encoding.targets) > 1 or not self.loss:
            loss.outputs = self.outputs
        loss.offset = np.empty(0) if encoding.offset or encoding.exposure else None
        return loss
