"""The share of pairs that a predictor puts in the right order (Harrell et al. 1982)."""

import numpy as np

from problems.data.inputs import EPS, Array


def concordance(risks: Array, places: Array, leads: Array, weights: Array) -> Array:
    """For each row of `risks`, how often a row that `leads` has more risk than one placed later.

    A pair counts by the product of its weights, and a tie in risk counts half. With two places it
    is the AUC. Pairs are taken by the highest bit in which their places differ, so none is formed.
    """
    ranks = [_ranks(risk) for risk in risks]
    right, pairs = np.zeros(len(risks)), 0.0
    for bit in range(int(places.max()).bit_length()):
        block, is_later = places >> (bit + 1), (places >> bit) & 1
        first, second = weights * leads * (1 - is_later), weights * is_later
        totals = np.bincount(block, second)
        pairs += first @ totals[block]
        right -= first @ (totals.cumsum() - totals)[block]  # the sums below run over earlier blocks
        for point, rank in enumerate(ranks):
            tie = np.unique(block * len(block) + rank, return_inverse=True)[1]
            tied = np.bincount(tie, second)
            right[point] += first @ (tied.cumsum() - tied / 2)[tie]
    return right / pairs


def _ranks(risk: Array) -> Array:
    """Equal rows of X must tie, though BLAS may round their products differently."""
    order, ranks = np.argsort(risk), np.zeros(len(risk), dtype=int)
    rising = risk[order]
    ranks[order[1:]] = np.cumsum(np.diff(rising) > 16 * EPS * (1 + np.abs(rising[1:])))
    return ranks
