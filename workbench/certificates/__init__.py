"""Checks that decide whether an answer is a solution. They share no code with the solvers."""
