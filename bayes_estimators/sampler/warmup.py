"""Warm-up: choose the precision, the coordinates, the integrator and the step."""

import math

import numpy as np

from bayes_estimators.sampler.approximation import approximate, mean_point
from bayes_estimators.sampler.chains import Chains, flat
from bayes_estimators.sampler.group import LONGEST_STEP, Plan, Window
from bayes_estimators.sampler.metric import Dense
from bayes_estimators.sampler.pace import NORMAL_STEP, Pace, safe_step, whole_stride
from bayes_estimators.sampler.sites import draws_needed, fit_sites
from bayes_estimators.sampler.walls import find_walls

# Below this step the posterior is far enough from normal for longer windows to pay.
_SLOW_STEP = 0.35
# A rise in energy this large shows a region where the step is unstable, and is more common than a
# divergence.
_UNSTABLE = 100.0
_MAX_TRIALS = 4
_STUCK = 10.0  # a chain whose step is this many times shorter than the others' is restarted
_USUAL_LENGTH = 200  # a shorter `n_warmup` shrinks every window in proportion


class Warmup:
    """Runs windows of draws, as many as the posterior needs, and leaves `plan` ready to sample."""

    def __init__(self, chains: Chains, plan: Plan, n_warmup: int | None) -> None:
        self.chains, self.plan, self.n_draws, self.n_restarts = chains, plan, 0, 0
        # A call must end in time for Ctrl-C, and a tree must have room for a few doublings.
        self._longest_stride = min(chains.calls.n_steps, 2**plan.max_depth // 8)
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
            stable = _worst_error(window) < _UNSTABLE
            fits = chains.step[0] < NORMAL_STEP or self._is_normal(window)
            if (stable and fits) or not attempts_left:
                break
            self.n_draws += n_draws
            if stable:
                self._fix_step(0.8 * chains.step[0])
            else:
                self._start_over(window)
        return window

    def try_harder(self, window: Window) -> None:
        """Warm up again after a failed run: learn from its draws, and aim for a smaller step."""
        self.plan = self.plan._replace(target_accept=1 - (1 - self.plan.target_accept) / 2)
        self.n_restarts += 1
        self._start_over(window)

    def _start_over(self, window: Window) -> None:
        had_walls = self.chains.walls is not None
        self._refine(window)
        found_walls = self.chains.walls is not None and not had_walls
        self._settle(LONGEST_STEP if found_walls else 0.8 * self.chains.step[0])

    def _settle(self, longest: float = LONGEST_STEP) -> None:
        """Learn the metric while the step is short, then fix the integrator and the step."""
        chains = self.chains
        window = self._tune(20, depth=5)
        # A wall can hide while the metric is too narrow to reach it, and then the draws drift away.
        may_have_walls = _worst_error(window) > _UNSTABLE and _is_off_centre(window)
        if chains.step[0] < _SLOW_STEP or chains.walls or may_have_walls:
            window = self._learn_metric(window)
        if self.n_draws < self._least - 60:
            self._refine(self._tune(self._least - 30 - self.n_draws))
        if self.n_draws < self._least:
            window = self._tune(math.ceil((self._least - self.n_draws) / self._share), gain=0.5)
        step = chains.step[0]
        if self._can_stride(step):
            step = safe_step(step, _worst_error(window))
        self._fix_step(min(step, longest))

    def _learn_metric(self, window: Window) -> Window:
        """Refine the metric a few times, and return a last window that tuned the step to it."""
        length = max(20, 2 * draws_needed(self.chains.model) / self.chains.n_chains)
        by_sites = isinstance(self.chains.metric, Dense) and length < 100
        for each in [round(length)] if by_sites else [30, 60]:
            self._refine(window)
            window = self._tune(each)
        self._refine(window, pool=by_sites)
        return self._tune(12, gain=0.5) if by_sites else self._choose_integrator()

    def _choose_integrator(self) -> Window:
        """Keep the one that allows the longer step, since a trajectory lasts as long in both."""
        steps, windows = [], []
        for rotate in (False, True):
            self.plan = self.plan._replace(rotate=rotate)
            windows.append(self._tune(12, gain=0.5, depth=4))
            steps.append(self.chains.step[0])
        self.plan = self.plan._replace(rotate=bool(steps[1] >= steps[0]))
        self.chains.step[:] = max(steps)
        return windows[self.plan.rotate]

    def _can_stride(self, step: float) -> bool:
        """Funnels, and whatever has failed twice, need a tree with a point at every step."""
        parameters = self.chains.model.parameters
        has_local_scales = any(t.n_hyper > len(t.prior.scale_names) for t in parameters.terms)
        has_funnel = has_local_scales or (parameters.is_hierarchical and step < _SLOW_STEP)
        return not has_funnel and self.n_restarts < 2 and self._longest_stride > 1

    def _pace(self, step: float) -> Pace:
        return whole_stride(step, self._longest_stride) if self._can_stride(step) else Pace(step, 1)

    def _fix_step(self, step: float) -> None:
        self.chains.step[:], stride = self._pace(step)
        self.plan = self.plan._replace(stride=stride)

    def _is_normal(self, window: Window) -> bool:
        """Tell whether one step per draw will do. A refused draw then repeats, so ask for more."""
        wanted = 1 - 0.7 * (1 - self.plan.target_accept)
        return bool(
            self.chains.step[0] > NORMAL_STEP
            and window.statistic("acceptance_rate").mean() > wanted
        )

    def _refine(self, window: Window, pool: bool = False) -> None:
        """Correct the metric from a window's draws, past the first few, and look for walls.

        Sites keep nothing of the old metric. With `pool`, it is as good a guess, and counts half.
        """
        chains, skip = self.chains, window.z.shape[1] // 5
        model, metric = chains.model, chains.metric
        z, gradient = flat(window.z[:, skip:]), flat(window.gradient[:, skip:])
        if len(z) < 32 or not np.isfinite(gradient).all():
            return
        if isinstance(metric, Dense) and len(z) >= draws_needed(model):
            fitted = fit_sites(model, metric, z, gradient, chains.n_threads)
            metric = fitted.averaged(metric) if pool else fitted
        else:
            metric = metric.refined(z, gradient)
        had_walls, step = chains.walls is not None, chains.step[0]
        if had_walls or step < _SLOW_STEP or _worst_error(window) > _UNSTABLE:
            metric, chains.walls = find_walls(model, metric, always=had_walls)
        if chains.walls and not had_walls:  # they had held the step down
            chains.step[:] = np.clip(_SLOW_STEP, step, 2 * step)
        chains.move_to(model, metric)

    def _tune(self, length: int, gain: float = 1.0, depth: int = 20) -> Window:
        """Run a window while each chain tunes its step, and give them all the typical one.

        Shallow trees, or single strides, are enough to find the step and to correct the metric.
        """
        length, depth = max(2, round(length * self._share)), min(depth, self.plan.max_depth)
        self.n_draws += length
        step = self.chains.step[0]
        is_slow = step < _SLOW_STEP or self.chains.walls is not None
        stride = min(self._pace(step).stride, 2**depth - 1) if is_slow else 1
        depth = stride.bit_length() if stride > 1 else depth
        window = self.chains.run(
            self.plan._replace(n_draws=length, gain=gain, max_depth=depth, stride=stride)
        )
        steps = np.c_[window.statistic("step_size")[:, length // 2 :], window.last_step]
        log_steps = np.log(steps).mean(axis=1)
        self.chains.step[:] = np.exp(np.median(log_steps))
        # A chain that was thrown into a stiff corner at the start would spoil the metric.
        moving = log_steps > np.median(log_steps) - np.log(_STUCK)
        stuck = np.flatnonzero(~moving)
        self.chains.z[stuck] = window.z[moving][np.arange(len(stuck)) % moving.sum(), length // 2]
        return Window._make(part[moving] for part in window)


def _worst_error(window: Window) -> float:
    return window.statistic("max_energy_error").max()


def _is_off_centre(window: Window) -> bool:
    """Tell whether the draws' mean is over a standard deviation out, beyond what chance gives."""
    z = flat(window.z)
    return bool(np.square(z.mean(axis=0)).sum() > 1 + z.shape[1] / len(z))
