"""All the chains of one fit, and the threads or workers that move them."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import joblib
import numpy as np
from joblib.parallel import ThreadingBackend, get_active_backend

from bayes_estimators.arrays import Array
from bayes_estimators.sampler import constants
from bayes_estimators.sampler.adaptation.metric import Metric
from bayes_estimators.sampler.group import Calls, Plan, Whitened, Window, run_group
from bayes_estimators.sampler.options import Options
from bayes_estimators.sampler.progress import Tracker
from bayes_estimators.sampler.target import Target


class State(NamedTuple):
    """Where the chains are, and everything that warm-up adapts."""

    target: Target
    metric: Metric
    z: Array  # (chains, size), in the metric's coordinates
    step: float


class Chains:
    """Runs chains in fixed groups, so that neither `n_jobs` nor the backend alters a draw."""

    def __init__(
        self,
        work: int,
        size: int,
        options: Options,
        seed: np.random.SeedSequence,
        progress: Tracker,
    ) -> None:
        self._seed, self._progress, self.n_gradients = seed, progress, 0
        backend, default = get_active_backend(prefer="threads")
        self._n_jobs = backend.effective_n_jobs(options.n_jobs or default or 1)
        self.n_threads = self._n_jobs if isinstance(backend, ThreadingBackend) else 1
        n_chains, (small, large) = options.n_chains, constants.GROUP_SIZES
        self._n_groups = -(-n_chains // (large if n_chains >= 2 * large else small))
        group_size = -(-n_chains // self._n_groups)
        self.n_running = self._n_groups * group_size  # any beyond `n_chains` aren't stored
        work = group_size * (work + constants.PARAMETER_WORK * size)
        n_sharing = min(self._n_groups, self.n_threads) if work < constants.INDIVISIBLE_WORK else 1
        self.calls = Calls(constants.WORK_PER_CALL // work, n_sharing)

    def run(self, state: State, plan: Plan) -> tuple[State, Window]:
        """Move every chain through a window."""
        density = Whitened(state.target.density(), state.metric)
        starts = np.split(state.z.astype(state.target.dtype), self._n_groups)
        tasks = [
            functools.partial(run_group, density, self.calls, plan, state.step, *start)
            for start in zip(starts, self._seed.spawn(self._n_groups), strict=True)
        ]
        self._progress.expect(plan.n_draws * self.n_running)
        window = Window._make(map(np.concatenate, zip(*self._run_tasks(tasks), strict=True)))
        self.n_gradients += int(window.statistic("n_steps").sum()) + self.n_running
        return state._replace(z=window.last_z.astype(np.float64)), window

    def _run_tasks(self, tasks: Sequence[Callable[..., Window]]) -> list[Window]:
        n_jobs, stop = min(len(tasks), self._n_jobs), threading.Event()
        report = self._reporter(stop)
        if n_jobs == 1:
            return [task(report) for task in tasks]
        if self.n_threads == 1:
            # Dask would scatter separate arguments to one worker, and lose them with it.
            windows = joblib.Parallel(n_jobs)(joblib.delayed(task)(None) for task in tasks)
            report(sum(window.statistic("lp").size for window in windows))
            return windows
        # joblib's own threads are polled every 10 ms, which is longer than many a window.
        with ThreadPoolExecutor(n_jobs) as pool:
            try:
                return list(pool.map(lambda task: task(report), tasks))
            finally:
                stop.set()

    def _reporter(self, stop: threading.Event) -> Callable[[int], None]:
        def report(n_draws: int) -> None:
            if stop.is_set():
                raise InterruptedError("The fit was stopped.")
            self._progress.advance(n_draws)

        return report
