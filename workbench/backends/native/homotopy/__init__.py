"""The lasso path followed exactly, from knot to knot, as lambda falls to zero.

The method is that of Osborne, Presnell and Turlach (2000) and of Efron et al. (2004).
"""
