"""Sparse regression: write the maths, get a certified answer."""
