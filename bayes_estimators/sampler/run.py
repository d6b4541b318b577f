"""One fit from start to finish: approximate, warm up, sample, and try harder if need be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, chunks
from bayes_estimators.model.mode import Point, climb
from bayes_estimators.model.start import named_values
from bayes_estimators.posterior.convergence import convergence
from bayes_estimators.posterior.diagnostics import MIN_ESS, Diagnostics
from bayes_estimators.posterior.draws import Draws, Labels, Posterior
from bayes_estimators.sampler.approximation import approximate
from bayes_estimators.sampler.chains import Chains, flat
from bayes_estimators.sampler.group import Plan, Window
from bayes_estimators.sampler.kernel import STATISTICS
from bayes_estimators.sampler.options import Options
from bayes_estimators.sampler.progress import Listener, Tracker
from bayes_estimators.sampler.warmup import Warmup
from bayes_estimators.threads import map_in_threads

MAX_RESTARTS = 3
MAX_THINNING = 8


def sample_posterior(
    start: Point,
    labels: Labels,
    options: Options,
    seed: np.random.SeedSequence,
    listeners: Sequence[Listener] = (),
) -> tuple[Posterior, Diagnostics]:
    """Draw from the posterior of which `start` is a typical point."""
    progress = Tracker(listeners, options.n_chains * options.n_draws)
    # Trial steps and starting points may overflow; each is judged by its result.
    with np.errstate(all="ignore"):
        mode = None if start.objective.model.parameters.is_hierarchical else _named_mode(start)
        chains = Chains(*approximate(start), options.n_chains, seed, options.n_jobs, progress)
        run = _Run(chains, labels, options, np.random.default_rng(seed.spawn(1)[0]), progress)
        run.until_converged()
    return Posterior(run.draws, run.statistics, mode), run.diagnostics


def _named_mode(start: Point) -> Draws:
    """Return the mode, in the user's units, of the basin that holds `start`."""
    objective = replace(start.objective, typical=False, tolerance=1e-10)
    return named_values(climb(objective, start.u, start))


class _Run:
    """Samples, and judges the draws so far."""

    draws: Draws
    statistics: dict[str, Array]
    diagnostics: Diagnostics

    def __init__(
        self,
        chains: Chains,
        labels: Labels,
        options: Options,
        rng: np.random.Generator,
        progress: Tracker,
    ) -> None:
        self._chains, self._labels, self._options = chains, labels, options
        self._rng, self._progress = rng, progress
        plan = Plan(options.n_draws, True, options.target_accept, options.max_tree_depth)
        self._warmup = Warmup(chains, plan, options.n_warmup)

    def until_converged(self) -> None:
        """Restart with a better metric and a smaller step, or run on, within the budget."""
        options, warmup = self._options, self._warmup
        warmup.run()
        window = self._sample()
        # Thinning can't lift the effective size above the number of draws that are stored.
        total = options.n_chains * options.n_draws
        attainable = total >= 1.25 * MIN_ESS
        while True:
            diagnostics, thin = self.diagnostics, self.diagnostics.thinning
            ess = np.nan_to_num(np.minimum(diagnostics.ess_bulk_min, diagnostics.ess_tail_min))
            stuck = attainable and thin == 1 and ess < 0.05 * total
            failed = self._chains.raise_precision() or diagnostics.n_divergences or stuck
            within_reach = attainable and ess * MAX_THINNING / thin >= MIN_ESS / 2
            if failed and warmup.n_restarts < MAX_RESTARTS:
                self._progress.start("warm-up")
                warmup.try_harder(window)
                window = self._sample()
            elif within_reach and thin < MAX_THINNING and not diagnostics.mixed:
                window = self._double(window, thin)
            else:
                return

    def _sample(self) -> Window:
        """Run afresh."""
        self._progress.start("sampling")
        n_draws = self._options.n_draws
        head = self._warmup.trial(-(-n_draws // 6))
        rest = self._warmup.plan._replace(n_draws=n_draws - head.z.shape[1])
        return self._judge(head.followed_by(self._chains.run(rest)), thin=1)

    def _double(self, earlier: Window, thin: int) -> Window:
        """Run for as long again, and keep every second draw."""
        plan = self._warmup.plan._replace(n_draws=self._options.n_draws * thin, thin=thin)
        window = earlier.followed_by(self._chains.run(plan))
        window = window._replace(z=window.z[:, 1::2], gradient=window.gradient[:, 1::2])
        return self._judge(window, 2 * thin)

    def _named(self, z: Array) -> tuple[Draws, Array]:
        """Bring whitened draws to the user's units, a few chains at a time to bound the memory."""
        chains = self._chains
        model, metric = chains.model, chains.metric

        def restore(task: tuple[slice, np.random.Generator]) -> tuple[Draws, Array]:
            unpacked = model.parameters.unpack(NUMPY, metric.unwhiten(flat(z[task[0]])))
            return model.readout.named(model.parameters, unpacked, task[1])

        pieces = list(chunks(len(z), z[0].size, 2**19))
        tasks = list(zip(pieces, self._rng.spawn(len(pieces)), strict=True))
        parts, log_priors = zip(*map_in_threads(restore, tasks, chains.n_threads), strict=True)
        draws = {
            name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])
        }
        return draws, np.concatenate(log_priors)

    def _judge(self, window: Window, thin: int) -> Window:
        chains, n_chains = self._chains, self._options.n_chains
        self.draws, log_prior = self._named(window.z)
        stored = flat(window.statistics[:, thin - 1 :: thin])
        self.statistics = {**dict(zip(STATISTICS, stored.T, strict=True)), "log_prior": log_prior}
        self.statistics["diverging"] = window.statistic("diverging").reshape(-1, thin).max(1) > 0
        matrices = (values.reshape(len(values), -1) for values in self.draws.values())
        figures = [convergence(part, n_chains, chains.n_threads) for part in matrices]
        rhat, ess_bulk, ess_tail = np.hstack(figures)
        self.diagnostics = Diagnostics(
            n_chains,
            self._labels.parameter_names(self.draws),
            rhat,
            ess_bulk,
            ess_tail,
            n_divergences=int(window.statistic("diverging").sum()),
            n_gradients=chains.n_gradients,
            n_warmup=self._warmup.n_draws,
            thinning=thin,
            step_size=float(chains.step[0]),
            integrator="rotation" if self._warmup.plan.rotate else "leapfrog",
            precision=chains.dtype.name,
        )
        self._progress.judged(self.diagnostics.n_divergences)
        return window
