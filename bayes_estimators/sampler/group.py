"""One group of chains through one window of draws: the task that a thread or a worker runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.runtime.program import flatten, program, unflatten
from bayes_estimators.runtime.tensorflow import project
from bayes_estimators.sampler import constants
from bayes_estimators.sampler.adaptation.metric import Metric
from bayes_estimators.sampler.nuts import kernel
from bayes_estimators.sampler.target import Density


@dataclass(frozen=True)
class Whitened:
    """A density in the coordinates of a metric."""

    density: Density
    metric: Metric

    def __call__(self, z: Tensor) -> tuple[Tensor, Tensor]:
        log_density, gradient = self.density(self.metric.unwhiten(z, project))
        return log_density, self.metric.pull_back(gradient, project)


class Plan(NamedTuple):
    """How to run a window."""

    n_draws: int
    target_accept: float
    max_depth: int  # a draw takes fewer than 2^max_depth steps
    adapts: bool = False  # whether each chain tunes its step to `target_accept`
    thin: int = 1
    stride: int = 1  # steps between the tree's points


class Calls(NamedTuple):
    """How to call the compiled program."""

    n_steps: int  # at most, in one call
    n_threads: int  # of the session; that many groups share one compilation


class Window(NamedTuple):
    """Draws as ``(chains, draws, ...)``, and where each chain ended."""

    z: Array
    gradient: Array
    statistics: Array
    last_z: Array
    last_gradient: Array
    last_log_density: Array

    def statistic(self, name: str) -> Array:
        """Return one of `kernel.STATISTICS`, for every transition whether thinned or not."""
        return self.statistics[..., kernel.STATISTICS.index(name)]


def flat(draws: Array) -> Array:
    """Put the draws of all chains on one axis, chain after chain, in float64."""
    return draws.reshape(-1, draws.shape[-1]).astype(np.float64)


def run_group(
    density: Density,
    calls: Calls,
    plan: Plan,
    step: float,
    z: Array,
    seed: np.random.SeedSequence,
    report: Callable[[int], None] | None,
) -> Window:
    """Run chains from `z`, in its precision. `report` is told of new draws, and may raise."""
    dtype, rng = z.dtype.type, np.random.default_rng(seed)
    capacity = int(np.clip(constants.RECORD_CELLS // z.size, *constants.RECORD_DRAWS))
    affordable = int(np.clip(calls.n_steps // plan.stride, 1, constants.MAX_PASSES))
    max_depth = ((2**plan.max_depth - 1) // plan.stride + 1).bit_length() - 1
    momenta: Any = np.zeros((capacity + 1, *z.shape), dtype)
    uniforms: Any = np.zeros((constants.MAX_PASSES, kernel.N_UNIFORMS, len(z)), dtype)
    model: list[Array] = []
    structure = flatten(density, model, dtype)
    state: Any = kernel.initial_state(z, np.full(len(z), step, dtype), capacity, plan.max_depth)
    records = []
    for first in range(0, max(1, plan.n_draws), capacity):
        n_draws = min(capacity, plan.n_draws - first)
        n_passes = min(affordable, constants.PASSES_PER_DRAW * n_draws + 1)
        limits = [np.array(n, np.int32) for n in (n_draws, n_passes, max_depth, plan.stride)]
        gains = plan.adapts * (1 + first + np.arange(capacity + 1)) ** -constants.GAIN_DECAY
        settings = kernel.Settings._make([*limits, plan.target_accept, gains, momenta, uniforms])
        rng.standard_normal(out=momenta[:n_draws], dtype=momenta.dtype)
        while state.n_recorded.min() < n_draws:
            rng.random(out=uniforms[:n_passes], dtype=uniforms.dtype)
            leaves, before = model.copy(), state.n_recorded.clip(0).sum()
            structures = (structure, flatten(settings, leaves, dtype), flatten(state, leaves))
            results = program(kernel.advance, structures)(leaves, calls.n_threads)
            state = unflatten(structures[2], iter(results))
            if report:
                report(int(state.n_recorded.clip(0).sum() - before))
        kept = slice((-first - 1) % plan.thin, n_draws, plan.thin)
        draws, gradients, statistics = state.record
        records.append((draws[kept], gradients[kept], statistics[:n_draws]))
        # Chains that finished early have idled in trajectories that lead nowhere.
        zeros = np.zeros_like(state.n_recorded)
        state = state._replace(
            n_recorded=zeros, tree=state.tree._replace(n_points=zeros, depth=zeros)
        )
    joined = (np.concatenate(parts).swapaxes(0, 1) for parts in zip(*records, strict=True))
    return Window._make([*joined, *state.sample])
