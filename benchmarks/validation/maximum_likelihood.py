"""Maximum likelihood with Wald intervals, in SciPy alone, as a reference for the default priors."""

import numpy as np
from scipy import optimize, special, stats


def _terms(kind: str, line: np.ndarray, log_sigma: float, y: np.ndarray, lower: float) -> tuple:
    """Return each row's log likelihood, and its derivatives in the line and in log sigma."""
    if kind == "classifier":
        return special.log_expit((2 * y - 1) * line), y - special.expit(line), -log_sigma
    sigma = np.exp(log_sigma)
    t = (y - line) / sigma
    terms = np.array([-(t**2) / 2 - log_sigma, t / sigma, t**2 - 1])
    if np.isfinite(lower):
        sign = 1 if kind == "truncated" else -1
        a = sign * (line - lower) / sigma
        log_mass = special.log_ndtr(a)
        ratio = np.exp(-(a**2) / 2 - log_mass) / np.sqrt(2 * np.pi)
        tail = np.array([log_mass, sign * ratio / sigma, -a * ratio])
        terms = terms - tail if kind == "truncated" else np.where(y <= lower, tail, terms)
    return tuple(terms)


def wald_intervals(
    kind: str, X: np.ndarray, y: np.ndarray, lower: float = -np.inf, coverage: float = 0.9
) -> np.ndarray:
    """Return each weight's ``(low, high)``; NaN where the search finds no peak.

    `kind` is "classifier", "truncated" or "censored".
    """
    basis, triangle = np.linalg.qr(np.c_[np.ones(len(X)), X - np.median(X, axis=0)])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, d_line, d_log_sigma = _terms(kind, basis @ point[:-1], point[-1], y, lower)
        return -value.sum(), -np.r_[d_line @ basis, np.sum(d_log_sigma)]

    def curvature(point: np.ndarray) -> np.ndarray:
        matrix = optimize.approx_fprime(point, lambda at: loss(at)[1], 1e-5)
        return (matrix + matrix.T) / 2

    start = np.zeros(basis.shape[1] + 1)
    if kind != "classifier":
        start[:-1] = y @ basis
        start[-1] = np.log(np.std(y - basis @ start[:-1]) + 1e-3)
    with np.errstate(all="ignore"):
        try:
            best = optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
            root = np.linalg.inv(np.linalg.cholesky(curvature(best)))
        except ValueError, np.linalg.LinAlgError:
            return np.full((X.shape[1], 2), np.nan)
    back = np.linalg.inv(triangle)[1:]
    half = stats.norm.ppf((1 + coverage) / 2) * np.linalg.norm(root[:, :-1] @ back.T, axis=0)
    return (back @ best[:-1])[:, None] + np.outer(half, [-1, 1])
