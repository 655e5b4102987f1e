"""Exact restricted eigenvalues of tiny matrices, by visiting every face of the cone."""

from itertools import product

import numpy as np
from scipy.linalg import null_space


def exact(Sigma, support, alpha):
    """kappa and phi2. Each minimiser is a stationary point inside some face."""
    d, k = len(Sigma), len(support)
    inside = np.isin(np.arange(d), support)
    kappa = phi2 = np.inf
    for signs in map(np.array, product((0, 1, -1), repeat=d)):
        if not signs[inside].any() or signs[np.flatnonzero(signs)[0]] < 0:
            continue
        span = np.eye(d)[:, signs != 0]
        normal = signs * np.where(inside, alpha, -1)
        for basis in (span, span @ null_space((normal @ span)[None])):
            if not basis.size:
                continue
            restricted = basis.T @ Sigma @ basis
            lowest = np.linalg.eigh(restricted)[1][:, 0]
            compatible = np.linalg.lstsq(restricted, (signs * inside) @ basis)[0]
            for D in (basis @ lowest, basis @ compatible):
                on, off = np.abs(D[inside]).sum(), np.abs(D[~inside]).sum()
                if on > 1e-9 * off and off <= alpha * on + 1e-13 * (on + off):
                    Q = max(D @ Sigma @ D, 0)
                    kappa, phi2 = min(kappa, Q / (D @ D)), min(phi2, k * Q / on**2)
    return kappa, phi2


def gaussian(rows, columns, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns))
