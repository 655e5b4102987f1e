"""The manual's conversion from glmnet's elastic net gives glmnet's coefficients."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import workbench as wb

i = np.arange(1, 13)
X = np.c_[i * 7 % 11, 10 * (i * 5 % 13), i * i % 7 / 4]
y = 3 + X @ [1, -0.05, 2] + i * 3 % 5
EXTRAS = {"weights": 1 + i % 3, "factors": np.array([1, 4, 0])}

# coef(glmnet(X, y, alpha = 0.4, lambda = 0.7, thresh = 1e-26, ...)) from glmnet 5.0, by whether it
# had an intercept, standardised, and had EXTRAS as its weights and penalty.factor.
GLMNET = {
    (True, True, False): [7.846842382, 0.8800513855, -0.06783993586, 0.1022008136],
    (True, True, True): [6.569203193, 0.8690951929, -0.04480362295, -0.6305293311],
    (True, False, False): [8.120905426, 0.9889087561, -0.07982462563, 0],
    (True, False, True): [7.367431963, 1.003224155, -0.08620596932, 1.964872912],
    (False, True, False): [0, 1.453959597, -0.02812321775, 2.665335877],
    (False, True, True): [0, 1.383543267, -0.0273973371, 3.555966502],
    (False, False, False): [0, 1.594653728, -0.02537932895, 0.9747990023],
    (False, False, True): [0, 1.535173481, -0.05586344641, 5.759655832],
}


@pytest.mark.parametrize(("intercept", "standardize", "has_extras"), GLMNET)
def test_the_manuals_conversion(intercept, standardize, has_extras):
    manual = (Path(__file__).parents[2] / "docs" / "other-tools.md").read_text(encoding="utf-8")
    exec(re.search(r"def from_glmnet.*?\n\n", manual, re.DOTALL)[0], scope := {"np": np, "wb": wb})
    extras = EXTRAS if has_extras else {}
    fit = wb.solve(scope["from_glmnet"](X, y, 0.7, 0.4, intercept, standardize, **extras))
    assert_allclose([fit.intercept, *fit.coef], GLMNET[intercept, standardize, has_extras], 1e-8)
