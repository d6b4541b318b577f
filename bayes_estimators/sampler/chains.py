"""All the chains of one fit: their coordinates, their precision and their groups."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from joblib.parallel import ThreadingBackend, get_active_backend

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.build import Model
from bayes_estimators.sampler.density import Density
from bayes_estimators.sampler.group import LONGEST_STEP, Calls, Plan, Window, run_group
from bayes_estimators.sampler.layout import lay_out
from bayes_estimators.sampler.metric import Metric
from bayes_estimators.sampler.progress import Tracker
from bayes_estimators.sampler.walls import Walls

# The standard deviation of float32's error in the log density, over draws, that is let pass. It
# could move a mean by this many posterior standard deviations at most.
FLOAT32_TOLERANCE = 0.01
# The gradient holds the square of an anchored variance, which underflows in a funnel's neck.
_FLOAT32_PRECISION = 1e9
_WORK_PER_CALL = 4 * 10**9  # multiplications; about 0.2 s, which bounds the wait for Ctrl-C
# XLA splits no sum this small between threads, which would change its rounding and so the draws.
_INDIVISIBLE_WORK = 4 * 10**5


class Chains:
    """Chains that move in fixed groups, so that neither `n_jobs` nor the backend alters a draw."""

    def __init__(
        self,
        model: Model,
        metric: Metric,
        n_chains: int,
        seed: np.random.SeedSequence,
        n_jobs: int | None,
        progress: Tracker | None = None,
        dtype: type = np.float32,
    ) -> None:
        self.model, self.metric, self.n_chains, self.n_gradients = model, metric, n_chains, 0
        self._seed, self._progress = seed, progress or Tracker()
        backend, default = get_active_backend(prefer="threads")
        self._n_jobs = backend.effective_n_jobs(n_jobs or default or 1)
        self.n_threads = self._n_jobs if isinstance(backend, ThreadingBackend) else 1
        # The check of float32 compares its errors between chains, so it needs a few.
        anchors = [term.anchor for term in model.parameters.terms if term.anchor]
        suits = n_chains >= 4 and all(a.precision.max() < _FLOAT32_PRECISION for a in anchors)
        self._data = lay_out(model.likelihood, dtype if suits else np.float64)
        self.walls: Walls | None = None
        size = model.parameters.size
        self._n_groups = -(-n_chains // (8 if n_chains >= 16 else 4))
        n_running = self._n_groups * -(-n_chains // self._n_groups)
        work = n_running // self._n_groups * (model.likelihood.work + 200 * size)
        n_sharing = min(self._n_groups, self.n_threads) if work < _INDIVISIBLE_WORK else 1
        self.calls = Calls(_WORK_PER_CALL // work, n_sharing)
        self.z = np.random.default_rng(seed.spawn(1)[0]).standard_normal((n_running, size))
        self.step = np.full(n_running, LONGEST_STEP)
        self.log_density = np.zeros(n_running)

    @property
    def dtype(self) -> np.dtype:
        """The precision of the compiled loop."""
        return self._data.weight.dtype

    def run(self, plan: Plan) -> Window:
        """Move every chain through a window."""
        density = Density(self._data, self.model.parameters, self.metric)
        starts = (np.split(part, self._n_groups) for part in (self.z, self.step))
        tasks = [
            functools.partial(run_group, density, self.walls, self.calls, plan, *start)
            for start in zip(*starts, self._seed.spawn(self._n_groups), strict=True)
        ]
        self._progress.expect(plan.n_draws * len(self.z))
        window = Window(*map(np.concatenate, zip(*self._run_tasks(tasks), strict=True)))
        self.z, self.log_density, self.step = (part.astype(float) for part in window[3:])
        self.n_gradients += int(window.statistic("n_steps").sum()) + len(self.z)
        return Window(*(part[: self.n_chains] for part in window))

    def move_to(self, model: Model, metric: Metric) -> None:
        """Change coordinates, leaving each chain at the same parameter values."""
        vectors = self.metric.unwhiten(self.z)
        if model is not self.model:
            coordinates, hypers, _ = self.model.parameters.unpack(NUMPY, vectors)
            vectors = model.parameters.pack(coordinates, hypers)
        self.model, self.metric, self.z = model, metric, metric.whiten(vectors)

    def raise_precision(self) -> bool:
        """Compare the last log densities with float64's, and switch to it if they stray."""
        if self.dtype == np.float64:
            return False
        errors = self.log_density[:8] - self.model.log_density(self.metric.unwhiten(self.z[:8]))
        if np.std(errors) < FLOAT32_TOLERANCE:
            return False
        del self._data
        self._data = lay_out(self.model.likelihood, np.float64)
        return True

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


def flat(draws: Array) -> Array:
    """Put the draws of all chains on one axis, chain after chain, in float64."""
    return draws.reshape(-1, draws.shape[-1]).astype(np.float64)
