"""Solvers. They propose answers and never judge them."""
