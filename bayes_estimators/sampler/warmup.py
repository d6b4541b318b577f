"""Warm-up: choose the precision, the coordinates, the integrator and the step."""

import numpy as np

from bayes_estimators.sampler.approximation import approximate, mean_point
from bayes_estimators.sampler.chains import Chains, flat
from bayes_estimators.sampler.group import LONGEST_STEP, Plan, Window

_FAST_STEP = 0.85  # from here up, a draw takes three gradients or one


class Warmup:
    """Runs windows of draws, and leaves the chains ready for `plan`.

    With `n_warmup`, the windows are scaled to that length; otherwise the warm-up stops as soon as
    the posterior has proved nearly normal.
    """

    def __init__(self, chains: Chains, plan: Plan, n_warmup: int | None) -> None:
        self.chains, self.plan, self.n_draws = chains, plan, 0
        self._n_warmup = n_warmup

    def run(self) -> None:
        """Warm up from the normal approximation."""
        chains = self.chains
        self._settle_starts()
        if chains.model.parameters.is_hierarchical:
            chains.step[:] = 0.3
            for length in (20, 20):
                window = self._tune(length, rotate=False)
                vectors = chains.metric.unwhiten(flat(window.z[:, -length // 2 :]))
                chains.move_to(*approximate(mean_point(chains.model, vectors)))
            self.learn((30, 60))
        else:
            self._tune(12, rotate=True)
            if chains.step[0] < _FAST_STEP:
                self.learn((25, 50))
        self.finish(max(20, (self._n_warmup or 0) - self.n_draws))

    def try_harder(self, window: Window) -> None:
        """Warm up again after a failed run: learn from its draws, and aim for a smaller step."""
        self.plan = self.plan._replace(target_accept=1 - (1 - self.plan.target_accept) / 3)
        self.refine(window)
        self.chains.step /= 2
        self.learn((50,))
        self.finish(40)

    def learn(self, lengths: tuple[int, ...]) -> None:
        """Refine the metric after each of these windows, then choose the integrator."""
        for length in lengths:
            self.refine(self._tune(length, rotate=False))
        self._tune(10, rotate=False)
        leapfrog_step = self.chains.step[0]
        self._tune(10, rotate=True)
        if self.chains.step[0] < leapfrog_step:
            self.plan, self.chains.step[:] = self.plan._replace(rotate=False), leapfrog_step

    def refine(self, window: Window) -> None:
        """Correct the metric from a window's draws, past the first few."""
        skip = window.z.shape[1] // 5
        chains = self.chains
        z, gradient = flat(window.z[:, skip:]), flat(window.gradient[:, skip:])
        if len(z) > 8 and np.isfinite(gradient).all():
            chains.move_to(chains.model, chains.metric.refined(z, gradient))

    def finish(self, length: int) -> None:
        """Settle the step."""
        self._tune(length, self.plan.rotate, gain=0.5)

    def _settle_starts(self) -> None:
        """Draw in any chain that starts where the approximation is far too generous."""
        chains = self.chains
        chains.run(self.plan._replace(n_draws=0))
        chains.raise_precision()

    def _tune(self, length: int, rotate: bool, gain: float = 1.0) -> Window:
        """Run a window while each chain tunes its step, and give them all the typical one."""
        self.plan = self.plan._replace(rotate=rotate)
        window = self.chains.run(self.plan._replace(n_draws=length, gain=gain))
        self.n_draws += length
        steps = np.c_[window.statistic("step_size")[:, length // 2 :], window.last_step]
        self.chains.step[:] = min(np.exp(np.median(np.log(steps).mean(axis=1))), LONGEST_STEP)
        return window
