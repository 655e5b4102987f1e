"""Choosing the tuning value: paths, cross-validation, and the mapping of penalty to radius."""
