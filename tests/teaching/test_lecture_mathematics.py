"""The lecture's proofs and formulas, against quadrature, brute force and published values."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

import workbench as wb
from workbench.teaching import cones, draws, expectations, phase_diagram, selection
from workbench.teaching.proof import Line, Proof
from workbench.teaching.settings import Settings


@pytest.mark.parametrize(
    ("relation", "violated"), [(r"\le", [0, 0, 1]), (r"\ge", [1, 0, 0]), ("=", [1, 0, 1])]
)
def test_a_line_is_checked_in_its_direction(relation, violated):
    lines = Line("", "", "", lambda x: x), Line(relation, "", "", lambda x: 2.0)
    assert [Proof("", "", lines, "").check([x]).violated for x in (1, 2, 3)] == violated


def test_the_penalised_cone_needs_its_hypothesis():
    error = draws.Sample.direct(np.array([1.0, 0]), np.array([0.0, 0.5])).penalised(0.01)
    check = cones.PENALISED_CONE.check([error])
    assert (check.held, check.violated, check.means.size) == (0, 0, 0)
    assert replace(cones.PENALISED_CONE, hypothesis=lambda e: True).check([error]).violated


@pytest.mark.parametrize("t", [0.0, 1.0, 3.5])
def test_gaussian_moments(t):
    def beyond(function):
        return 2 * integrate.quad(lambda w: function(w) * stats.norm.pdf(w), t, 12)[0]

    assert expectations.thresholded_square(t) == pytest.approx(beyond(lambda w: (w - t) ** 2))
    assert expectations.square_beyond(t**2) == pytest.approx(beyond(lambda w: w**2 - t**2))


@pytest.mark.parametrize(("d", "k"), [(2, 1), (30, 29), (1000, 3)])
def test_the_lines_about_expectations_hold_in_the_mean(d, k):
    settings, random = Settings(d=d, k=k), np.random.default_rng(0)
    cases = [expectations.Draw.of(settings, random) for _ in range(300)]
    for proof in expectations.PROOFS:
        check = proof.check(cases)
        assert not check.violated
        assert (np.diff(check.means) >= -1e-12).all()


def test_the_practical_penalty_minimises_steins_estimate():
    settings, random = Settings(d=50, k=10), np.random.default_rng(0)
    y, tau = draws.sparse_truth(settings, random) + 0.05 * random.normal(size=50), 0.05

    def risk(t):
        return np.minimum(y**2, t**2).sum() + 2 * tau**2 * np.sum(np.abs(y) > t)

    grid = np.linspace(0, tau * np.sqrt(2 * np.log(50)), 500)
    assert risk(draws.practical_penalty(y, settings)) <= min(map(risk, grid))


def test_losses_to_least_squares_are_reported_from_the_run():
    dense, sparse = (wb.run_lecture(3, d=d, k=k, draws=4).parts[3] for d, k in ((30, 9), (9000, 1)))
    assert "theory's penalty loses to least squares at k =" in dense.findings[1]
    assert "theory's penalty loses to least squares nowhere" in sparse.findings[1]


def test_the_predicted_transition_is_donoho_and_tanners():
    """With half as many rows as columns, their weak threshold is k / n = 0.385."""
    assert phase_diagram.predicted_rows(0.385 * 500, 1000) == pytest.approx(500, abs=1)


def test_the_measured_transition_is_near_the_predicted_one():
    measured, predicted = phase_diagram.PhaseDiagram.measure(Settings(d=20, draws=6), 7).curves
    assert abs(np.mean(measured.mean - predicted.mean)) < 1


def test_a_decoy_has_its_score():
    X, signs = draws.design(Settings(d=6), np.random.default_rng(0)), np.array([1.0, -1, 1])
    X = selection.with_decoy(X, signs, 1.2)
    assert signs @ np.linalg.lstsq(X[:, :3], X[:, 3])[0] == pytest.approx(1.2)
    assert np.mean(X[:, 3] ** 2) == pytest.approx(1)


@pytest.mark.parametrize(("n", "d"), [(100, 500), (100, 40), (4, 2), (20, 1000)])
def test_the_wide_parts_have_more_columns_than_rows(n, d):
    settings = draws.wide(Settings(n=n, d=d, k=1))
    assert settings.d > settings.n
