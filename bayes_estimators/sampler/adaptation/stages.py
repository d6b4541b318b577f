"""The rules of warm-up. Each is a pure function from a state and a window of draws to a state."""

import numpy as np

from bayes_estimators.sampler import constants
from bayes_estimators.sampler.chains import State
from bayes_estimators.sampler.group import Window, flat


def adapt_precision(state: State, window: Window) -> State:
    """Switch to float64 if the last log densities stray from its own, or a gradient overflows."""
    if state.target.dtype == np.float64:
        return state
    some = slice(constants.FLOAT32_CHAINS[1])
    exact = state.target.log_density(state.metric.unwhiten(flat(window.last_z[some])))
    error = np.std(window.last_log_density[some] - exact)
    if error < constants.FLOAT32_TOLERANCE and np.isfinite(window.last_gradient).all():
        return state
    return state._replace(target=state.target.in_float64())


def adapt_step(state: State, window: Window) -> State:
    """Take the typical one of the steps that the chains tuned over the window's second half."""
    steps = window.statistic("step_size")[:, window.z.shape[1] // 2 :]
    return state._replace(step=float(np.exp(np.median(np.log(steps).mean(axis=1)))))


def adapt_metric(state: State, window: Window) -> State:
    """Correct the metric from the draws and their gradients, leaving each chain where it is."""
    kept = np.s_[:, int(constants.METRIC_BURN_IN * window.z.shape[1]) :]
    z, gradient = flat(window.z[kept]), flat(window.gradient[kept])
    if len(z) < constants.MIN_METRIC_DRAWS or not np.isfinite(gradient).all():
        return state
    metric = state.metric.refined(z, gradient)
    return state._replace(metric=metric, z=metric.whiten(state.metric.unwhiten(state.z)))


def adapt_centring(state: State, window: Window) -> State:
    """Let the target choose its parameterisation anew, from the window's second half."""
    draws = state.metric.unwhiten(flat(window.z[:, window.z.shape[1] // 2 :]))
    target, metric, positions = state.target.recentred(draws, state.metric.unwhiten(state.z))
    return State(target, metric, metric.whiten(positions), state.step)
