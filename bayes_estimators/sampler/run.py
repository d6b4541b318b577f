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

    A run that fails restarts with a smaller step, and one that mixes slowly is lengthened.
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
    window, longest_step, n_warmup, n_restarts, thin = None, math.inf, 0, 0, 1
    while True:
        if window is None:
            progress.start("warm-up")
            state, n_draws = warm_up(chains, state, plan, options.n_warmup)
            strides = n_restarts < constants.STRIDING_RESTARTS
            step, stride = strided(min(state.step, longest_step), longest_stride if strides else 1)
            progress.start("sampling")
            plan, n_warmup, thin = plan._replace(stride=stride), n_warmup + n_draws, 1
            state, window = chains.run(state._replace(step=step), plan)
        else:
            state, later = chains.run(state, plan._replace(n_draws=plan.n_draws * thin, thin=thin))
            window, thin = _every_second(window, later), 2 * thin
        stored = Window._make(part[: options.n_chains] for part in window)
        run = _judge(chains, state, stored, thin, n_warmup, rng)
        progress.judged(run.diagnostics.n_divergences)
        checked = adapt_precision(state, window)
        is_stuck, is_within_reach = _prospects(run.diagnostics, options.n_chains * options.n_draws)
        has_failed = checked is not state or run.diagnostics.n_divergences or is_stuck
        if has_failed and n_restarts < constants.MAX_RESTARTS:
            plan = plan._replace(target_accept=(1 + plan.target_accept) / 2)
            longest_step, n_restarts = constants.RESTART_STEP * state.step, n_restarts + 1
            state, window = adapt_metric(checked, window), None
        elif run.diagnostics.mixed or not is_within_reach:
            return run


def _prospects(diagnostics: Diagnostics, n_stored: int) -> tuple[bool, bool]:
    """Tell whether the chains hardly move, and whether a longer run could be enough."""
    # Thinning can't lift the effective size above the number of draws that are stored.
    if n_stored < constants.ESS_HEADROOM * MIN_ESS:
        return False, False
    ess = np.nan_to_num(np.minimum(diagnostics.ess_bulk_min, diagnostics.ess_tail_min))
    room = constants.MAX_THINNING / diagnostics.thinning
    is_stuck = diagnostics.thinning == 1 and ess < constants.STUCK_SHARE * n_stored
    return bool(is_stuck), bool(room > 1 and ess * room >= MIN_ESS / 2)


def _every_second(earlier: Window, later: Window) -> Window:
    """Join two consecutive windows, and keep every second draw."""
    z, gradient, statistics = map(np.hstack, zip(earlier[:3], later[:3], strict=True))
    return later._replace(z=z[:, 1::2], gradient=gradient[:, 1::2], statistics=statistics)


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
