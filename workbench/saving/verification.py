"""A saved fit certified again from its table. The stored verdict plays no part."""

from problems.errors import Unsupported
from problems.estimator import StandardEstimator
from workbench.certificates.certificate import Certificate
from workbench.certificates.certify import certify
from workbench.saving.record import Record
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
    certificate = certify(problem, coef, saved.intercept, tol=tol)
    if saved.digest and saved.digest != digest(table, problem):
        return certificate, "this is not the table that it was made from"
    if saved.baseline and certificate.optimal and not saved.baseline.is_of(problem, coef):
        return certificate, "its baseline hazard is not the one that the table gives"
    return certificate, None
