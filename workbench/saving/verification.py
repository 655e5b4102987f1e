"""A saved fit certified again from its table. The stored verdict plays no part."""

import numpy as np

from problems.data.inputs import TIE
from problems.errors import Unsupported
from problems.estimator import StandardEstimator
from problems.refit import refit_columns, require_relaxable, unpenalised
from workbench.certificates.certificate import Certificate
from workbench.certificates.certify import certify
from workbench.fit import support_of
from workbench.saving.record import Record, SavedRelaxation
from workbench.saving.recording import digest
from workbench.tables.declaring import declare
from workbench.tables.table import Table


def require_verifiable(saved: Record) -> None:
    if saved.estimator is None or saved.loss is None:
        raise Unsupported(
            "The fit was made with a user's own estimator or loss, whose code is not in the file. "
            "Declare the problem in Python, and pass the loaded coefficients to certify."
        )


def declared(saved: Record, table: Table) -> StandardEstimator:
    """The problem that was solved, on the rows of `table`."""
    assert saved.estimator and saved.loss
    keywords = saved.settings | saved.arguments.keywords(saved.encoding.features)
    keywords.update(intercept=saved.fit_intercept, standardize=saved.standardize)
    problem = declare(table, saved.estimator, saved.loss, saved.loss_settings, **keywords)
    return problem.at(saved.tuning)


def verified(
    saved: Record, table: Table, problem: StandardEstimator, tol: float
) -> tuple[Certificate, str | None]:
    """The certificate, and whatever else is wrong."""
    coef = saved.array(saved.coef)
    if saved.relaxation:
        certificate, fault = _relaxed(saved, saved.relaxation, problem, tol)
    else:
        certificate, fault = certify(problem, coef, saved.intercept, tol=tol), None
    if saved.digest and saved.digest != digest(table, problem):
        return certificate, "this is not the table that it was made from"
    if saved.baseline and certificate.optimal and not saved.baseline.is_of(problem, coef):
        return certificate, "its baseline hazard is not the one that the table gives"
    return certificate, fault


def _relaxed(
    saved: Record, parts: SavedRelaxation, problem: StandardEstimator, tol: float
) -> tuple[Certificate, str | None]:
    """A blend minimises nothing, so each of its two parts is certified."""
    require_relaxable(problem)
    penalised, refit = saved.array(parts.penalised.coef), saved.array(parts.refit.coef)
    certificate = certify(problem, penalised, parts.penalised.intercept, tol=tol)
    if not certificate.optimal:
        return certificate, "the penalised fit that it relaxes is not optimal"
    support = support_of(penalised)
    columns = refit_columns(support)
    on_support = unpenalised(problem, support)
    certificate = certify(on_support, refit[columns], parts.refit.intercept, tol=tol)
    is_blend = not np.delete(refit, columns, axis=0).any()
    for blend, first, second in [
        (saved.array(saved.coef), penalised, refit),
        map(np.array, (saved.intercept, parts.penalised.intercept, parts.refit.intercept)),
    ]:
        error = blend - parts.gamma * first - (1 - parts.gamma) * second
        is_blend &= bool(np.all(abs(error) <= TIE * (abs(first) + abs(second))))
    return certificate, None if is_blend else "it is not the blend of its two parts"
