"""The process that times one sampler's warm fits of one workload, seed after seed."""

import signal
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import Unavailable
from benchmarks.speed import ours, peers, results
from benchmarks.speed.peers.problem import standardise
from benchmarks.speed.peers.terms import standardise_terms
from benchmarks.speed.posteriors import summarise
from benchmarks.speed.workloads import Workload

_COMPILATION_SEED = 12345
_COMPILATION_SECONDS = 60  # added to the time limit of our first, untimed fit


def _prepare(
    workload: Workload, sampler: str, time_limit: float
) -> tuple[Callable[[int], Any], Callable[[Any], peers.Draws]]:
    """Compile; return the fit to time, and the function that reads draws from its result."""
    X, y = workload.make_data()
    if sampler == ours.NAME:
        signal.setitimer(signal.ITIMER_REAL, time_limit + _COMPILATION_SECONDS)
        ours.make_estimator(workload, _COMPILATION_SEED).fit(X, y)
        read = ours.stored_draws if workload.has_terms else ours.fitted_draws
        return lambda seed: ours.make_estimator(workload, seed).fit(X, y), read
    if workload.has_terms and not sampler.startswith(("numpyro", "nutpie")):
        raise Unavailable("only NumPyro and nutpie have these terms")
    with warnings.catch_warnings(action="ignore"):  # only its priors' scales are wanted
        fitted = ours.make_estimator(workload, 0).set_params(n_draws=4, n_warmup=4).fit(X, y)
    if workload.has_terms:
        problem, units = standardise_terms(X, y, fitted)
    else:
        problem, units = standardise(X, y, workload.estimator, workload.params, fitted)
    sample = peers.prepare(sampler, problem)
    return sample, lambda draws: draws._replace(parameters=units.restore(draws.parameters))


def measure(workload: Workload, sampler: str, n_seeds: int, time_limit: float, path: Path) -> None:
    fit, read_draws = _prepare(workload, sampler, time_limit)
    for seed in range(1, n_seeds + 1):
        # Compiled code can't be interrupted, so the alarm is left to end the process.
        signal.setitimer(signal.ITIMER_REAL, time_limit)
        start = time.perf_counter()
        fitted = fit(seed)
        seconds = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
        summary = summarise(read_draws(fitted))
        results.append(
            path, workload.name, sampler, "finished", seed=seed, seconds=seconds, **summary
        )
