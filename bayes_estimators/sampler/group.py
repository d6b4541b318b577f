"""One group of chains through one window of draws: the task that a thread or a worker runs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.sampler import kernel
from bayes_estimators.sampler.density import Density
from bayes_estimators.sampler.program import flatten, program, unflatten
from bayes_estimators.sampler.walls import Walls

# Just over a quarter period, with room for the jitter. One such step turns a standard normal
# draw into an independent one, and a longer step only loses accuracy.
LONGEST_STEP = 1.7
_MAX_PASSES = 2048


class Plan(NamedTuple):
    """How to run a window."""

    n_draws: int
    rotate: bool
    target_accept: float
    max_depth: int  # a draw takes fewer than 2^max_depth steps
    gain: float = 0.0  # the step's first adjustment per unit of acceptance; 0 holds it fixed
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
    last_log_density: Array
    last_step: Array

    def statistic(self, name: str) -> Array:
        """Return one of `kernel.STATISTICS`, for every transition whether thinned or not."""
        return self.statistics[..., kernel.STATISTICS.index(name)]

    def followed_by(self, later: Window) -> Window:
        """Join two consecutive windows."""
        draws = map(np.hstack, zip(self[:3], later[:3], strict=True))
        return Window._make((*draws, *later[3:]))


def run_group(
    density: Density,
    walls: Walls | None,
    calls: Calls,
    plan: Plan,
    z: Array,
    step: Array,
    seed: np.random.SeedSequence,
    report: Callable[[int], None] | None,
) -> Window:
    """Run chains from `z`. `report` is told of new draws after every call, and may raise."""
    dtype, (n_chains, size) = density.data.weight.dtype.type, z.shape
    rng = np.random.default_rng(seed)
    capacity = int(np.clip(2**17 // z.size, 32, 500))
    affordable = int(np.clip(calls.n_steps // plan.stride, 1, _MAX_PASSES))
    max_depth = ((2**plan.max_depth - 1) // plan.stride + 1).bit_length() - 1
    momenta = np.zeros((capacity + 1, n_chains, size), dtype)
    uniforms = np.zeros((_MAX_PASSES, kernel.N_UNIFORMS, n_chains), dtype)
    model: list[Array] = []
    structure = flatten(density, model, dtype)
    state = kernel.initial_state(z.astype(dtype), step.astype(dtype), capacity, plan.max_depth)
    numbers = (float(plan.rotate), LONGEST_STEP, float(plan.target_accept))
    records = []
    for first in range(0, max(1, plan.n_draws), capacity):
        n_draws = min(capacity, plan.n_draws - first)
        n_passes = min(affordable, 16 * n_draws + 1)
        limits = [
            np.array(limit, np.int32) for limit in (n_draws, n_passes, max_depth, plan.stride)
        ]
        gains = plan.gain * (1 + first + np.arange(capacity + 1)) ** -0.6
        settings = kernel.Settings._make([*limits, *numbers, gains, momenta, uniforms, walls])
        rng.standard_normal(out=momenta[:n_draws], dtype=dtype)
        while state.count.min() < n_draws:
            rng.random(out=uniforms[:n_passes], dtype=dtype)
            leaves = model.copy()
            structures = (structure, flatten(settings, leaves, dtype), flatten(state, leaves))
            before = state.count.clip(0).sum()
            state = unflatten(structures[2], iter(program(structures)(leaves, calls.n_threads)))
            if report:
                report(int(state.count.clip(0).sum() - before))
        kept = slice((-first - 1) % plan.thin, n_draws, plan.thin)
        draws, gradients, statistics = state.record
        records.append((draws[kept], gradients[kept], statistics[:n_draws]))
        # Chains that finished early have idled in trajectories that lead nowhere.
        zeros = np.zeros_like(state.count)
        state = state._replace(count=zeros, tree=state.tree._replace(n_points=zeros, depth=zeros))
    draws, gradients, statistics = (
        np.concatenate(parts).swapaxes(0, 1) for parts in zip(*records, strict=True)
    )
    last = (state.sample.z, state.sample.log_density, state.step)
    return Window(draws, gradients, statistics, *last)
