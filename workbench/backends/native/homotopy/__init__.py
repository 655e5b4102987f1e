"""The lasso path followed exactly, from knot to knot, as the level falls to zero."""
