"""The mode of one Gaussian kernel density estimate over all parameters."""

import numpy as np
from scipy import linalg, special

from bayes_estimators.arrays import Array


def auto_bandwidth(n_dimensions: int) -> float:
    """Return the bandwidth at which a quarter of normal draws carry weight at their centre.

    With a = 1 / bandwidth^2, Kish's effective share is ((1 + 2a) / (1 + a)^2)^(d / 2).
    """
    root = np.sqrt(1 - 0.25 ** (2 / n_dimensions))
    return float(np.sqrt((1 - root) / root))


def whiten(draws: Array) -> Array:
    """Return the draws with mean 0 and unit covariance, less directions in which none varies."""
    centred = draws[:, np.ptp(draws, axis=0) > 0]
    centred -= centred.mean(axis=0)
    centred /= centred.std(axis=0)
    left, values, _ = linalg.svd(centred, full_matrices=False, check_finite=False)
    return left[:, values >= 1e-10 * values[0]] * np.sqrt(len(draws) - 1)


def mode_weights(draws: Array, bandwidth: float | str) -> Array:
    """Climb the estimate by mean shift; the mode is the mean of the draws under these weights."""
    z = whiten(draws)
    width = auto_bandwidth(z.shape[1]) if isinstance(bandwidth, str) else bandwidth
    half_norms = 0.5 * np.einsum("sd,sd->s", z, z)

    def log_kernels(points: Array) -> Array:
        own = 0.5 * np.sum(points**2, axis=-1, keepdims=True)
        return (points @ z.T - half_norms - own) / width**2

    starts = np.vstack([np.zeros(z.shape[1]), z[:: max(1, len(z) // 128)]])
    point = starts[special.logsumexp(log_kernels(starts), axis=1).argmax()]
    if isinstance(bandwidth, str) and z.shape[1] > 10:
        point = starts[0]  # there a draw's own kernel outweighs all the others around it
    for _ in range(2000):
        weights = special.softmax(log_kernels(point))
        point, previous = weights @ z, point
        if np.abs(point - previous).max() < 1e-7:
            break
    return weights
