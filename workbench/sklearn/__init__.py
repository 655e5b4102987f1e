"""Certified estimators with scikit-learn's interface."""

from workbench.sklearn.least_squares import ConstrainedLasso, ElasticNet, Lasso, MultiTaskLasso
from workbench.sklearn.least_squares_cv import ElasticNetCV, LassoCV, MultiTaskLassoCV
from workbench.sklearn.logistic import LogisticRegression
from workbench.sklearn.logistic_cv import LogisticRegressionCV
from workbench.sklearn.poisson import PoissonRegressor
from workbench.sklearn.quantile import QuantileRegressor

__all__ = [
    "ConstrainedLasso",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "PoissonRegressor",
    "QuantileRegressor",
]
