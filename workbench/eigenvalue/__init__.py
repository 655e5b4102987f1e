"""Brackets on the restricted eigenvalue.

`solve` shares the time among the stages of a `search`, which branches over `pieces` of the cone.
"""
