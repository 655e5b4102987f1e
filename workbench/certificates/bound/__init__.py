"""The trusted part of the checker: it evaluates the bound that a given dual point proves.

Read `points` (the answers), `gap` (a dual point, and weak duality), `conjugate` (the penalty's
share of the gap) and `verdicts`, in that order. `linear_map` and `screening` make their products
with X. Nothing here chooses a dual point, and no choice can make a bound false.
"""
