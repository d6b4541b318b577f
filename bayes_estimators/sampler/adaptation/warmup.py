"""Warm-up as a list of stages, and the stride that follows from the step that it tunes."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bayes_estimators.sampler import constants
from bayes_estimators.sampler.adaptation import stages
from bayes_estimators.sampler.chains import Chains, State
from bayes_estimators.sampler.group import Plan, Window


class Stage(NamedTuple):
    """A window of draws, and the rules that learn from it."""

    n_draws: int
    rules: tuple[Callable[[State, Window], State], ...]


_STEP = Stage(constants.STEP_WINDOW, (stages.adapt_step,))
_METRIC_RULES = (stages.adapt_step, stages.adapt_metric)
_CENTRING_RULES = (stages.adapt_step, stages.adapt_centring)
PRECISION = (Stage(0, (stages.adapt_precision,)),)
CENTRING = tuple(Stage(n, _CENTRING_RULES) for n in constants.CENTRING_WINDOWS)
SHORT = (Stage(constants.METRIC_WINDOW, _METRIC_RULES), _STEP)
LONG = (*(Stage(n, _METRIC_RULES) for n in constants.LONG_METRIC_WINDOWS), _STEP)


def warm_up(chains: Chains, state: State, plan: Plan, n_warmup: int | None) -> tuple[State, int]:
    """Return a state to sample from, and the number of draws that each chain took to reach it.

    A given `n_warmup` is shared between all the stages. Otherwise the long ones run only if needed.
    """
    first = PRECISION + CENTRING * state.target.is_hierarchical + SHORT
    if n_warmup is not None:
        return _run(chains, state, plan, scaled(first + LONG, n_warmup))
    state, n_first = _run(chains, state, plan, first)
    state, n_long = _run(chains, state, plan, LONG * (state.step < constants.SLOW_STEP))
    return state, n_first + n_long


def scaled(schedule: Sequence[Stage], n_draws: int) -> list[Stage]:
    """Stretch or shrink every window alike, to at least this many draws in all."""
    factor = n_draws / sum(stage.n_draws for stage in schedule)
    return [stage._replace(n_draws=math.ceil(factor * stage.n_draws)) for stage in schedule]


def _run(chains: Chains, state: State, plan: Plan, schedule: Sequence[Stage]) -> tuple[State, int]:
    plan = Plan(0, plan.target_accept, min(plan.max_depth, constants.WARMUP_DEPTH), adapts=True)
    for n_draws, rules in schedule:
        state, window = chains.run(state, plan._replace(n_draws=n_draws))
        for rule in rules:
            state = rule(state, window)
    return state, sum(stage.n_draws for stage in schedule)


def strided(tuned: float, longest_stride: int) -> tuple[float, int]:
    """Return the step to sample with, and how many of them lie between the tree's points.

    NUTS computes about twice as much of a trajectory as a draw moves along. It wastes least when
    the first stride is the whole move, so a stride spans a quarter period, or a half of that, ...
    """
    if longest_stride <= 1:
        return tuned, 1
    if tuned >= constants.NORMAL_STEP:
        return constants.LONGEST_STEP, 1
    step, time = constants.STRIDE_MARGIN * tuned, constants.STRIDE_TIME
    while time > step * longest_stride:
        time /= 2
    stride = math.ceil(time / step)
    return time / stride, stride
