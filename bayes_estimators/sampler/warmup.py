"""Warm-up: choose the precision, the coordinates, the integrator and the step."""

import math

import numpy as np

from bayes_estimators.sampler.approximation import approximate, mean_point
from bayes_estimators.sampler.chains import Chains, flat
from bayes_estimators.sampler.group import LONGEST_STEP, Plan, Window

# Below this step the posterior is far enough from normal for longer windows to pay.
_SLOW_STEP = 0.35
# The shortest steps that span half a period in 1, 3, 7, ... gradients, with a margin for the
# jitter and for the longer periods of the skewed posteriors that need the lower ones. Each
# has the least tuned step that is rounded up to it.
_RUNGS = {LONGEST_STEP: 1.6, 0.87: 0.65, 0.49: 0.39, 0.245: 0.2, 0.13: 0.104, 0.066: 0.053}
# A rise in energy this large shows a region where the step is unstable, and is more common than a
# divergence.
_UNSTABLE = 100.0
_MAX_TRIALS = 4
_STUCK = 10.0  # a chain whose step is this many times shorter than the others' is restarted
_USUAL_LENGTH = 200  # a shorter `n_warmup` shrinks every window in proportion


class Warmup:
    """Runs windows of draws, as many as the posterior needs, and leaves `plan` ready to sample."""

    def __init__(self, chains: Chains, plan: Plan, n_warmup: int | None) -> None:
        self.chains, self.plan, self.n_draws = chains, plan, 0
        self._least = n_warmup or 0
        self._share = min(1.0, (n_warmup or math.inf) / _USUAL_LENGTH)

    def run(self) -> None:
        """Warm up from the normal approximation."""
        chains = self.chains
        chains.run(self.plan._replace(n_draws=0))
        chains.raise_precision()
        if chains.model.parameters.is_hierarchical:
            chains.step[:] = _SLOW_STEP
            for _ in range(2):
                window = self._tune(15)
                vectors = chains.metric.unwhiten(flat(window.z[:, window.z.shape[1] // 2 :]))
                chains.move_to(*approximate(mean_point(chains.model, vectors)))
            self._refine(self._tune(25))
        else:
            window = self._tune(16, depth=4)
            if self.n_draws >= self._least and self._is_normal(window):
                chains.step[:] = LONGEST_STEP
                return
            self._refine(window)
        self._settle()

    def trial(self, n_draws: int) -> Window:
        """Return the run's first draws, from the first step at which they show no trouble."""
        chains = self.chains
        for attempts_left in reversed(range(_MAX_TRIALS)):
            window = chains.run(self.plan._replace(n_draws=n_draws))
            stable = window.statistic("max_energy_error").max() < _UNSTABLE
            fits = chains.step[0] < LONGEST_STEP or self._is_normal(window)
            if (stable and fits) or not attempts_left:
                break
            self.n_draws += n_draws
            chains.step[:] = _efficient_step(0.7 * chains.step[0], 0.7 * chains.step[0])
        return window

    def try_harder(self, window: Window) -> None:
        """Warm up again after a failed run: learn from its draws, and aim for a smaller step."""
        self.plan = self.plan._replace(target_accept=1 - (1 - self.plan.target_accept) / 2)
        self._refine(window)
        self._settle(longest=self.chains.step[0] * 0.7)

    def _settle(self, longest: float = LONGEST_STEP) -> None:
        """Learn the metric while the step is short, then fix the integrator and the step."""
        chains = self.chains
        window = self._tune(20, depth=5)
        if chains.step[0] < _SLOW_STEP:
            for length in (30, 60):
                self._refine(window)
                window = self._tune(length)
            self._refine(window)
            self._choose_integrator()
        if self.n_draws < self._least - 60:
            self._refine(self._tune(self._least - 30 - self.n_draws))
        if self.n_draws < self._least:
            self._tune(math.ceil((self._least - self.n_draws) / self._share), gain=0.5)
        chains.step[:] = _efficient_step(min(chains.step[0], longest), longest)

    def _choose_integrator(self) -> None:
        """Keep the one that allows the longer step, since a trajectory lasts as long in both."""
        steps = []
        for rotate in (False, True):
            self.plan = self.plan._replace(rotate=rotate)
            self._tune(12, gain=0.5, depth=4)
            steps.append(self.chains.step[0])
        self.plan = self.plan._replace(rotate=bool(steps[1] >= steps[0]))
        self.chains.step[:] = max(steps)

    def _is_normal(self, window: Window) -> bool:
        """Tell whether one step per draw will do. A refused draw then repeats, so ask for more."""
        wanted = 1 - 0.7 * (1 - self.plan.target_accept)
        return bool(
            self.chains.step[0] > _RUNGS[LONGEST_STEP]
            and window.statistic("acceptance_rate").mean() > wanted
        )

    def _refine(self, window: Window) -> None:
        """Correct the metric from a window's draws, past the first few."""
        chains, skip = self.chains, window.z.shape[1] // 5
        z, gradient = flat(window.z[:, skip:]), flat(window.gradient[:, skip:])
        if len(z) >= 32 and np.isfinite(gradient).all():
            chains.move_to(chains.model, chains.metric.refined(z, gradient))

    def _tune(self, length: int, gain: float = 1.0, depth: int = 20) -> Window:
        """Run a window while each chain tunes its step, and give them all the typical one.

        Shallow trees are enough to find the step, and to make a first correction of the metric.
        """
        length, depth = max(2, round(length * self._share)), min(depth, self.plan.max_depth)
        self.n_draws += length
        window = self.chains.run(self.plan._replace(n_draws=length, gain=gain, max_depth=depth))
        steps = np.c_[window.statistic("step_size")[:, length // 2 :], window.last_step]
        log_steps = np.log(steps).mean(axis=1)
        self.chains.step[:] = np.exp(np.median(log_steps))
        # A chain that was thrown into a stiff corner at the start would spoil the metric.
        moving = log_steps > np.median(log_steps) - np.log(_STUCK)
        stuck = np.flatnonzero(~moving)
        self.chains.z[stuck] = window.z[moving][np.arange(len(stuck)) % moving.sum(), length // 2]
        return Window._make(part[moving] for part in window)


def _efficient_step(step: float, longest: float) -> float:
    """Round to a rung: a step between two costs as much as the shorter, and is less accurate."""
    for rung, least in _RUNGS.items():
        if rung <= longest and step >= least:
            # Where trees are long, the posterior has slow directions that a longer span helps.
            return rung if rung > _SLOW_STEP else max(rung, step)
    return step
