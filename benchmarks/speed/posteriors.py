"""Summaries of draws by ArviZ, and the test of whether two samplers' posteriors agree."""

from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy.stats import norm

from benchmarks.speed.peers import Draws

FALSE_ALARM_RATE = 0.001  # for one pair of samplers, over all their means and deviations


def summarise(draws: Draws) -> dict[str, Any]:
    """Diagnostics over all parameters, and each one's moments with their Monte Carlo errors."""
    parameters = dict(sorted(draws.parameters.items()))
    if parameters["intercept"][0, 0].size > 1:
        # Only differences between classes affect a probability.
        for name in ("coef", "intercept"):
            parameters[name] = parameters[name] - parameters[name].mean(axis=2, keepdims=True)
    parts = [part.reshape(*part.shape[:2], -1) for part in parameters.values()]
    values = np.concatenate(parts, axis=2, dtype=float).transpose(2, 0, 1).copy()

    bulk = array_stats.ess(values, method="bulk")
    tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
    mean, sd = values.mean(axis=(1, 2)), values.std(axis=(1, 2))
    # ArviZ's method="sd" uses the ESS of the mean, which is too high for antithetic chains.
    variance_error = array_stats.mcse((values - mean[:, None, None]) ** 2, method="mean")
    return {
        "ess": float(np.nan_to_num(np.min([bulk, tail]))),
        "rhat": float(np.nan_to_num(np.max(array_stats.rhat(values)), nan=np.inf)),
        "n_divergences": draws.n_divergences,
        "converged": draws.converged,
        "mean": mean.tolist(),
        "sd": sd.tolist(),
        "mean_error": array_stats.mcse(values, method="mean").tolist(),
        "sd_error": (variance_error / (2 * sd)).tolist(),
    }


class Agreement(NamedTuple):
    """The largest differences over the parameters, in Monte Carlo standard errors."""

    mean_gap: float
    sd_gap: float
    allowed_gap: float
    sd_ratios: tuple[float, float]  # the smallest and the largest

    @property
    def holds(self) -> bool:
        return self.mean_gap <= self.allowed_gap and self.sd_gap <= self.allowed_gap


def compare(first: list[dict[str, Any]], second: list[dict[str, Any]]) -> Agreement:
    """Compare two samplers' summaries, each pooled over its seeds."""

    def pooled(summaries: list[dict[str, Any]], moment: str) -> np.ndarray:
        return np.mean([summary[moment] for summary in summaries], axis=0)

    def largest_gap(moment: str) -> float:
        variance = sum(
            np.square(summary[f"{moment}_error"]) / len(summaries) ** 2
            for summaries in (first, second)
            for summary in summaries
        )
        return float(np.max(abs(pooled(first, moment) - pooled(second, moment)) / variance**0.5))

    ratios = pooled(first, "sd") / pooled(second, "sd")
    n_tests = 2 * len(ratios)
    allowed = float(norm.isf(FALSE_ALARM_RATE / n_tests / 2))
    return Agreement(largest_gap("mean"), largest_gap("sd"), allowed, (ratios.min(), ratios.max()))
