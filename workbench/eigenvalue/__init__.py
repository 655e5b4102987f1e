"""Brackets on the restricted eigenvalue.

A `problem` has a `cone`. `solve` shares the time among the stages of a `search`, which branches
over `pieces` of that cone. `backends` propose evidence, and `certificates` say what it proves. So
the backends' constants are heuristics: they set how fast a bracket narrows, never whether it holds.
"""
