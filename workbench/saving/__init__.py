"""Saved fits: what predicting and verifying need, without the training rows.

`record` is the format, with `arguments` for an estimator's arrays, and `storage` reads and writes
it. `recording` makes a record of a fit, `saved_fit` predicts from one, and `verification` checks
one against its table.
"""
