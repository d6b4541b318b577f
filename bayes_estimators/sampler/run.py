"""One fit from start to finish: warm up, sample, and try harder if need be."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, chunks
from bayes_estimators.diagnostics.convergence import convergence
from bayes_estimators.diagnostics.verdict import MIN_ESS, Diagnostics
from bayes_estimators.runtime.threads import map_in_threads
from bayes_estimators.sampler import constants
from bayes_estimators.sampler.adaptation.metric import Metric
from bayes_estimators.sampler.adaptation.stages import adapt_metric, adapt_precision
from bayes_estimators.sampler.adaptation.warmup import strided, warm_up
from bayes_estimators.sampler.chains import Chains, State
from bayes_estimators.sampler.group import Plan, Window, flat
from bayes_estimators.sampler.nuts.kernel import STATISTICS
from bayes_estimators.sampler.options import Options
from bayes_estimators.sampler.progress import Listener, Tracker
from bayes_estimators.sampler.target import Target


class Run(NamedTuple):
    """What the target reports of each draw, the sampler's statistics for each, and the verdict."""

    draws: dict[str, Array]
    statistics: dict[str, Array]
    diagnostics: Diagnostics


@np.errstate(all="ignore")  # starting points may overflow; each is judged by its result
def sample(
    target: Target,
    metric: Metric,
    options: Options,
    seed: np.random.SeedSequence,
    listeners: Sequence[Listener] = (),
) -> Run:
    """Draw from a target, of which `metric` gives a normal approximation.

    A run that fails starts again with a smaller step, early if its first draws show the trouble.
    One that mixes slowly is lengthened.
    """
    progress, size = Tracker(listeners, options.n_chains * options.n_draws), len(metric.centre)
    chains = Chains(target.work, size, options, seed, progress)
    rng = np.random.default_rng(seed.spawn(1)[0])
    target = target if options.n_chains >= constants.FLOAT32_CHAINS[0] else target.in_float64()
    z = rng.standard_normal((chains.n_running, size))
    state = State(target, metric, z, constants.LONGEST_STEP)
    plan = Plan(options.n_draws, options.target_accept, options.max_tree_depth)
    # A call must end in time for Ctrl-C, and a tree must have room for a few doublings.
    longest_stride = min(chains.calls.n_steps, 2**plan.max_depth // constants.MIN_STRIDES)
    longest_step, n_warmup, n_restarts, n_failures, thin = math.inf, 0, 0, 0, 1
    window = None  # the run so far; None calls for a warm-up
    while True:
        if window is None:
            progress.start("warm-up")
            state, n_draws = warm_up(chains, state, plan, options.n_warmup)
            step, stride = strided(min(state.step, longest_step), longest_stride)
            progress.start("sampling")
            plan, n_warmup, thin = plan._replace(stride=stride), n_warmup + n_draws, 1
            may_stop = n_restarts < constants.MAX_EARLY_RESTARTS
            state, window = _first_run(chains, state._replace(step=step), plan, may_stop)
        else:
            state, later = chains.run(state, plan._replace(n_draws=plan.n_draws * thin, thin=thin))
            window, thin = _joined(window, later, every=2), 2 * thin
        if window.z.shape[1] == plan.n_draws:  # or else it stopped early
            stored = Window._make(part[: options.n_chains] for part in window)
            run = _judge(chains, state, stored, thin, n_warmup, rng)
            progress.judged(run.diagnostics.n_divergences)
            is_stuck, is_worth_lengthening = _prospects(run.diagnostics, stored.z[..., 0].size)
            checked = adapt_precision(state, window)
            has_failed = run.diagnostics.n_divergences or is_stuck
            needs_restart = has_failed and n_failures < constants.MAX_FAILURES
            if checked is state and not needs_restart:
                if not is_worth_lengthening:
                    return run
                continue
            plan = plan._replace(target_accept=(1 + plan.target_accept) / 2)
            state, n_failures = checked, n_failures + 1
        longest_step, n_restarts = constants.RESTART_STEP * state.step, n_restarts + 1
        state, window = adapt_metric(state, window), None


def _first_run(chains: Chains, state: State, plan: Plan, may_stop: bool) -> tuple[State, Window]:
    """Take the planned draws, or only the first few if they show that the step is unstable."""
    n_first = math.ceil(constants.TRIAL_SHARE * plan.n_draws)
    state, first = chains.run(state, plan._replace(n_draws=n_first))
    if may_stop and first.statistic("max_energy_error").max() > constants.UNSTABLE_ENERGY:
        return state, first
    state, rest = chains.run(state, plan._replace(n_draws=plan.n_draws - n_first))
    return state, _joined(first, rest, every=1)


def _prospects(diagnostics: Diagnostics, n_stored: int) -> tuple[bool, bool]:
    """Tell whether the chains hardly move, and whether a longer run is needed and could do."""
    # Thinning can't lift the effective size above the number of draws that are stored.
    if n_stored < constants.ESS_HEADROOM * MIN_ESS:
        return False, False
    ess = np.nan_to_num(np.minimum(diagnostics.ess_bulk_min, diagnostics.ess_tail_min))
    room = constants.MAX_THINNING / diagnostics.thinning
    is_stuck = diagnostics.thinning == 1 and ess < constants.STUCK_SHARE * n_stored
    return bool(is_stuck), bool(not diagnostics.mixed and room > 1 and ess * room >= MIN_ESS / 2)


def _joined(earlier: Window, later: Window, every: int) -> Window:
    """Join two consecutive windows, and thin their draws."""
    z, gradient, statistics = map(np.hstack, zip(earlier[:3], later[:3], strict=True))
    kept = np.s_[:, every - 1 :: every]
    return later._replace(z=z[kept], gradient=gradient[kept], statistics=statistics)


def _judge(
    chains: Chains, state: State, window: Window, thin: int, n_warmup: int, rng: np.random.Generator
) -> Run:
    """Report the draws, a few chains at a time to bound the memory, and assess them."""
    target, z = state.target, window.z

    def report(task: tuple[slice, np.random.Generator]) -> tuple[dict[str, Array], Array]:
        return target.report(state.metric.unwhiten(flat(z[task[0]])), task[1])

    pieces = list(chunks(len(z), z[0].size, constants.REPORT_CELLS))
    tasks = list(zip(pieces, rng.spawn(len(pieces)), strict=True))
    parts, log_priors = zip(*map_in_threads(report, tasks, chains.n_threads), strict=True)
    draws = {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}
    statistics = dict(zip(STATISTICS, flat(window.statistics[:, thin - 1 :: thin]).T, strict=True))
    diverging = window.statistic("diverging").reshape(-1, thin) > 0
    statistics.update(diverging=diverging.any(axis=1), log_prior=np.concatenate(log_priors))
    matrices = (values.reshape(len(values), -1) for values in draws.values())
    rhat, bulk, tail = np.hstack([convergence(m, len(z), chains.n_threads) for m in matrices])
    diagnostics = Diagnostics(
        *(len(z), target.reported_names(), rhat, bulk, tail),
        n_divergences=int(diverging.sum()),
        n_gradients=chains.n_gradients,
        n_warmup=n_warmup,
        thinning=thin,
        step_size=state.step,
        integrator="rotation",
        precision=np.dtype(target.dtype).name,
    )
    return Run(draws, statistics, diagnostics)
