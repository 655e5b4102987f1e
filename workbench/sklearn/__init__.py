"""Certified estimators with scikit-learn's interface."""

from workbench.sklearn.regressors import ConstrainedLasso, ElasticNet, ElasticNetCV, Lasso, LassoCV

__all__ = ["ConstrainedLasso", "ElasticNet", "ElasticNetCV", "Lasso", "LassoCV"]
