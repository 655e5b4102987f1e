"""The exact optimum of a small problem, to 50 digits, from the user's arguments alone."""

from decimal import Context, Decimal, localcontext
from itertools import product

import numpy as np

exact = np.vectorize(lambda number: Decimal(float(number)), otypes=[object])
DIGITS, NUDGE, SOLVED = 90, Decimal("1e-35"), Decimal("1e-50")


def residual(case, eta, w):
    """Minus the gradient in eta, which is n by K."""
    y, loss = case.y, case.loss
    if loss in ("squares", "responses", "huber"):
        r, t = exact(y).reshape(eta.shape) - eta, Decimal(case.threshold)
        return w[:, None] * (r.clip(-t, t) if loss == "huber" else r)
    risks = np.exp(eta - eta[0, 0] if loss in ("efron", "breslow") else eta)
    if loss in ("logistic", "poisson"):
        return w[:, None] * (exact(y)[:, None] - risks / (1 + risks * (loss == "logistic")))
    if loss == "multinomial":
        is_own = exact(y[:, None] == np.unique(y))
        return w[:, None] * (is_own - risks / risks.sum(axis=1, keepdims=True))
    is_event = (y[:, 1] > 0) & (w > 0)
    r = w * is_event
    for time in np.unique(y[is_event, 0]):
        tied = is_event & (y[:, 0] == time)
        m = int(tied.sum())
        for place in range(m):
            shares = exact(y[:, 0] >= time) - exact(tied) * place * (loss == "efron") / m
            terms = shares * w * risks[:, 0]
            r = r - w[tied].sum() / m * terms / terms.sum()
    return r[:, None]


def solve(matrix, vector):
    rows = np.column_stack([matrix, vector])
    for j in range(len(rows)):
        pivot = j + np.abs(rows[j:, j]).argmax()
        rows[[j, pivot]] = rows[[pivot, j]]
        rows -= np.outer(rows[:, j], rows[j] / rows[j, j]) * (np.arange(len(rows)) != j)[:, None]
    return rows[:, -1] / rows.diagonal()


def optimum_on(case, value, start, signs, binds):
    """Newton's method, with signless entries held. None unless the KKT conditions hold strictly."""
    w = exact(case.weights) / exact(case.weights).sum()
    X = exact(case.X)
    centred = X - w @ X
    scales = np.sqrt(w @ centred**2) if case.standardize else 1
    X = centred if case.intercept else X
    shape, free = start.shape, signs != 0
    share, factors = Decimal(case.l1_ratio), exact(case.factors)
    weights, ridge = (
        (share * factors * scales)[:, None],
        ((1 - share) * factors * scales**2)[:, None],
    )
    count = (shape[1] - (case.loss == "multinomial")) * case.intercept
    fixed = 1e30 * (value == 0) if case.is_constrained else value  # any large one gives radius 0

    def unpack(v):
        x, b = exact(start), exact(np.zeros(shape[1]))
        x[free], b[:count] = v[: free.sum()], v[free.sum() :][:count]
        lam = v[-1] if binds else Decimal(fixed)
        r = residual(case, X @ x + b + exact(case.offset)[:, None], w)
        return x, lam, X.T @ r - lam * ridge * x, r.sum(axis=0)[:count]

    def equations(v):
        x, lam, q, of_intercepts = unpack(v)
        on_radius = [(weights * abs(x)).sum() - Decimal(value)] * binds
        return np.array([*(q - lam * weights * exact(signs))[free], *of_intercepts, *on_radius])

    fit = case.solved(value)
    b = exact(np.ravel(fit.intercept)) + w @ exact(case.X) @ exact(fit.coef.reshape(shape))
    b = b - b[-1] * (case.loss == "multinomial")
    v = np.array([*exact(start)[free], *b[:count], *[Decimal(fit.penalty)] * binds], object)
    v[: free.sum()] = [x or NUDGE.sqrt() * int(s) for x, s in zip(v, signs[free], strict=False)]
    for _ in range(12 if len(v) else 0):
        at = equations(v)
        slopes = [(equations(v + NUDGE * unit) - at) / NUDGE for unit in exact(np.eye(len(v)))]
        step = solve(np.array(slopes).T, at)
        v = v - step
        if (abs(step) <= SOLVED * (1 + abs(v))).all():
            break
    else:
        if len(v):
            return None
    x, lam, q, _ = unpack(v)
    lower, upper, t = exact(case.lower)[:, None], exact(case.upper)[:, None], lam * weights
    stays = ((x == upper) | (q < np.where(x >= 0, t, -t))) & (
        (x == lower) | (q > np.where(x > 0, t, -t))
    )
    holds = np.where(free, (x * exact(signs) > 0) & (lower <= x) & (x <= upper), stays).all()
    is_within = binds or not case.is_constrained or (weights * abs(x)).sum() <= value
    return x if holds and lam >= 0 and is_within else None


def is_true(case, value, coef, errors):
    """Whether the one optimum has the zeros of `coef`, and lies within `errors` of it."""
    coef, errors = (each.reshape(len(coef), -1) for each in (coef, errors))
    near, choices = case.solved(value).coef.reshape(coef.shape), []
    near = near.clip(coef - errors, coef + errors)  # a solver may split a near tie another way
    for j, k in np.ndindex(coef.shape):
        c, e = coef[j, k], errors[j, k]
        signs = sorted({np.sign(c - e), np.sign(c + e)} - {0}, key=lambda s: -s * near[j, k])
        options = [(near[j, k], sign) for sign in signs]
        options += [(b, 0) for b in (case.lower[j], case.upper[j]) if b and abs(b - c) <= e]
        options.sort(key=lambda option: option != (near[j, k], 0))
        choices.append(options if c else [(0.0, 0)])
    with localcontext(Context(prec=DIGITS)):
        for chosen, binds in product(product(*choices), [True, False][not case.is_constrained :]):
            start, signs = np.array(chosen).T.reshape(2, *coef.shape)
            try:
                x = optimum_on(case, value, start, signs, binds)
            except ArithmeticError:  # a singular face is not that of a unique optimum
                continue
            if x is not None:
                return bool((abs(x - exact(coef)) <= exact(errors)).all())
    return False
