"""Every backend keeps the one interface, and `Solver` knows them by it alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from regression_truth import Case, draw
from teaching_support import Huber

import workbench as wb
from workbench.backends import choice
from workbench.backends.backend import Backend, Method, Proposal
from workbench.backends.candidate import Candidates, Deadline
from workbench.solving.regression import Solver

X, y = draw(0)
BEST = Case("lasso", X, y, 0.2).solution().coef


@pytest.mark.parametrize("name", ["native", "clarabel", "scs", "fista", "coordinate descent"])
def test_each_proposes_an_answer_from_a_warm_start(name):
    backend = choice.backend_named(name, wb.Lasso(X, y), 1e-8, Deadline(None))
    assert backend.refusal() is None
    found = next(backend.propose(0.2, 0.9 * BEST)).candidate
    assert_allclose(found.scattered(len(BEST))[0], BEST, atol=1e-4)


class Guess(Backend):
    """It ignores the problem, and claims success."""

    method = Method.OTHER

    def refusal(self):
        return None

    def propose(self, value, start=None, rough=False):
        yield Proposal(Candidates(np.ones((1, self.problem.d))), "optimal", 1, 0.0, 0.0)

    as_given = iterates = propose


def test_a_new_backend_is_certified_and_refined_like_the_others(monkeypatch):
    monkeypatch.setitem(choice.KINDS, "guess", Guess)
    settings = wb.Lasso(X, y), "guess", 1e-8, Deadline(None)
    fit = Solver(*settings).fit(0.2)
    assert (fit.backend, fit.raw.certificate.optimal) == ("guess", False)
    assert_allclose(fit.coef, BEST, atol=1e-8)
    with pytest.raises(wb.NotCertified, match="guess"):
        Solver(*settings, refine=False).fit(0.2)


@pytest.mark.parametrize("kind", [wb.Lasso, Huber])
@pytest.mark.parametrize("verb", [wb.solve, wb.path, wb.cross_validate, wb.compare])
def test_every_verb_refuses_an_edited_design(kind, verb):
    edited = np.asfortranarray(X)
    problem = kind(edited, y, 0.2)
    edited[3, 1] += 1
    with pytest.raises(wb.InputError, match="X has changed"):
        verb(problem)
