"""Multinomial NUTS (Hoffman and Gelman 2014; Betancourt 2017) for a batch of chains.

Each pass of the one loop adds one point to every chain's trajectory, a stride of the integrator
beyond the last. A chain that finishes a draw starts its next on the following pass, so none waits
for another's longer tree, and the loop can stop and resume between any two points. Points are
weighted by the true density, whatever the integrator assumes.

A trajectory has turned when its ends, carried on for half a stride by their own momenta and forces,
approach each other. Measured there, a doubling doubles the span, so the first span past half a
period is short of a whole one and the turn is not missed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.sampler.integrator import Phase, integrate
from bayes_estimators.sampler.selection import Halves, Sample, choose
from bayes_estimators.sampler.walls import Walls
from bayes_estimators.tensors import materialise, tf

STATISTICS = (
    "lp",
    "energy",
    "max_energy_error",
    "acceptance_rate",
    "n_steps",
    "tree_depth",
    "diverging",
    "step_size",
)
DIVERGENCE = 1000.0  # the rise in energy that counts as one, as in Stan
JITTER = 0.12  # each trajectory's step is within this share of the chain's
N_UNIFORMS = 5  # for each pass of each chain
_LEAD = 0.575  # half a stride, with room for the jitter
_LONGEST_LEAD = 1.1


class Settings(NamedTuple):
    """What stays fixed during one call."""

    n_draws: Tensor  # stop when every chain has this many
    n_passes: Tensor  # or after this many points
    max_depth: Tensor
    stride: Tensor  # steps of the integrator from one point to the next
    frequency: Tensor
    longest_step: Tensor
    target_accept: Tensor
    gains: Tensor  # (capacity + 1,): how far each draw's acceptance moves the log step
    momenta: Tensor  # (capacity + 1, chains, size), standard normal
    uniforms: Tensor  # (passes, N_UNIFORMS, chains)
    walls: Walls | None


class End(NamedTuple):
    """A position half a stride beyond the trajectory, and the momentum that leads outwards."""

    z: Tensor
    momentum: Tensor


class Tree(NamedTuple):
    """The trajectory under construction: whole doublings, and the subtree that is being added."""

    front: Phase
    back: Phase
    starts: End  # (levels, chains, size): where the last run of 2^(level + 1) points began
    halves: Halves
    n_points: Tensor  # 0 between trajectories
    depth: Tensor
    weight: Tensor
    home: Tensor  # the starting half's share of `weight`; negative if it is the half at the back
    acceptance: Tensor  # summed over the points
    worst: Tensor  # the largest rise in energy
    energy: Tensor  # at the start
    step: Tensor


class Record(NamedTuple):
    """The finished draws, ``(capacity + 1, chains, ...)``; the last row is scratch space."""

    z: Tensor
    gradient: Tensor
    statistics: Tensor


class State(NamedTuple):
    """Everything that passes from one call to the next."""

    sample: Sample
    tree: Tree
    record: Record
    step: Tensor
    count: Tensor  # draws recorded; -1 until the starting point has been evaluated


def initial_state(z: Array, step: Array, capacity: int, max_depth: int) -> State:
    """Return the state of chains that start at `z`, in its precision."""
    n_chains = len(z)
    zeros, counts = np.zeros(n_chains), np.zeros(n_chains, np.int32)
    sample, end = Sample(z, 0 * z, zeros), Phase(z, z, z)
    starts = np.zeros((max(9, max_depth - 1), *z.shape), z.dtype)
    points = (end, end, End(starts, starts), Halves(sample, sample, zeros, zeros))
    tree = Tree._make([*points, counts, counts, *[zeros] * 5, step])
    rows = np.zeros((capacity + 1, *z.shape), z.dtype)
    record = Record(rows, rows, np.zeros((capacity + 1, n_chains, len(STATISTICS))))
    return State(sample, tree, record, step, counts - 1)


def advance(
    density: Callable[[Tensor], tuple[Tensor, Tensor]],
    settings: Settings,
    state: State,
) -> State:
    """Run the chains until they have their draws or the passes are spent."""

    def unfinished(index: Tensor, state: State) -> Tensor:
        return (index < settings.n_passes) & (tf.reduce_min(state.count) < settings.n_draws)

    def one_pass(index: Tensor, state: State) -> tuple[Tensor, State]:
        jitter, *choices = tf.unstack(settings.uniforms[index])
        tree = _begin(settings, state, jitter)
        return index + 1, _extend(density, settings, state._replace(tree=tree), choices)

    return tf.while_loop(unfinished, one_pass, (0, state))[1]


def _energy(log_density: Tensor, momentum: Tensor) -> Tensor:
    return tf.cast(0.5 * tf.reduce_sum(momentum * momentum, -1), tf.float64) - log_density


def _slots(count: Tensor) -> Tensor:
    return tf.stack([tf.maximum(count, 0), tf.range(count.shape[0])], axis=1)


def _begin(settings: Settings, state: State, jitter: Tensor) -> Tree:
    """Start a trajectory on each chain that has none. A step of 0 evaluates a starting point."""
    tree, (z, gradient, log_density) = state.tree, state.sample
    fresh = tf.equal(tree.n_points, 0)
    step = tf.where(state.count < 0, 0.0 * jitter, state.step * (1 + JITTER * (2 * jitter - 1)))
    step = tf.where(fresh, step, tree.step)
    momentum = tf.gather_nd(settings.momenta, _slots(state.count))
    ends = (Phase(z, momentum, gradient), Phase(z, -momentum, gradient))
    front, back = choose(fresh, ends, (tree.front, tree.back))
    return tree._replace(
        front=front,
        back=back,
        weight=tf.where(fresh, tf.ones_like(tree.weight), tree.weight),
        energy=tf.where(fresh, _energy(log_density, momentum), tree.energy),
        step=step,
    )


def _extend(
    density: Callable[[Tensor], tuple[Tensor, Tensor]],
    settings: Settings,
    state: State,
    choices: list[Tensor],
) -> State:
    """Add one point at the front, and close any subtree or trajectory that it completes."""
    tree = state.tree
    within, side, between, direction = (tf.cast(choice, tf.float64) for choice in choices)
    front, log_density = integrate(
        density, settings.walls, settings.frequency, tree.step, settings.stride, tree.front
    )
    point, dtype = Sample(front.z, front.gradient, log_density), front.z.dtype

    fall = tree.energy - _energy(log_density, front.momentum)
    fall = tf.where(fall > -np.inf, fall, -np.inf)  # NaN too
    diverged = fall < -DIVERGENCE
    weight = tf.exp(tf.minimum(fall, 500))
    n_points = tree.n_points + 1
    length = tf.bitwise.left_shift(1, tree.depth)
    place = n_points - length  # in the subtree, from 0
    halves = tree.halves.including(point, weight, place, length, within)

    masks = (2 << np.arange(tree.starts.z.shape[0], dtype=np.int32))[:, None] - 1
    begins, ends = (tf.equal(tf.bitwise.bitwise_and(at, masks), 0) for at in (place, place + 1))
    lead = tf.minimum(_LEAD * tf.cast(settings.stride, dtype) * state.step, _LONGEST_LEAD)
    # Going straight for this long turns a normal's phase by `lead`.
    reach = materialise(tf.tan(lead))[:, None]
    ahead, behind = _beyond(front, reach), _beyond(front._replace(momentum=-front.momentum), reach)
    starts = choose(begins, behind, tree.starts)
    # Each of these verdicts would otherwise be worked out again for every array that it selects.
    abandoned = materialise(diverged | tf.reduce_any(ends & _approaching(ahead, starts), axis=0))
    doubled = materialise(tf.equal(place + 1, length) & ~abandoned)
    depth = tree.depth + tf.cast(doubled, tf.int32)
    starting, wanted = state.count < 0, state.count < settings.n_draws
    turned = _approaching(ahead, _beyond(tree.back, reach)) | (depth >= settings.max_depth)
    done = materialise(starting | abandoned | (doubled & turned))
    # Favouring the new subtree over the old points moves the draw further (Betancourt, A.3.2).
    moves = doubled & wanted & (between * tree.weight < halves.weight)
    sample = choose(starting, point, choose(moves, halves.pick(tree.home, side), state.sample))
    total, reverses = tree.weight + halves.weight, direction < 0.5
    front, back = choose(doubled & reverses, (tree.back, front), (front, tree.back))

    chance = tf.minimum(weight, 1)
    acceptance = tf.where(n_points > 1, tree.acceptance + chance, chance)
    worst = tf.where((n_points > 1) & (-fall < tree.worst), tree.worst, -fall)
    rate = acceptance / tf.cast(n_points, tf.float64)
    statistics = (
        sample.log_density,
        tree.energy,
        worst,
        rate,
        n_points * settings.stride,
        depth,
        diverged,
        state.step,
    )
    row = (*sample[:2], tf.stack([tf.cast(value, tf.float64) for value in statistics], 1))
    slots = _slots(state.count)
    error = tf.cast(rate, dtype) - settings.target_accept
    tuned = state.step * tf.exp(tf.gather(settings.gains, slots[:, 0]) * error)
    return State(
        sample,
        Tree(
            front,
            back,
            starts,
            halves,
            tf.where(done, 0, n_points),
            tf.where(done, 0, depth),
            tf.where(doubled, total, tree.weight),
            tf.where(doubled, tf.where(reverses, tree.weight, -tree.weight) / total, tree.home),
            acceptance,
            worst,
            tree.energy,
            tree.step,
        ),
        Record(*map(tf.tensor_scatter_nd_update, state.record, [slots] * 3, row, strict=False)),
        tf.where(done & wanted & ~starting, tf.minimum(tuned, settings.longest_step), state.step),
        state.count + tf.cast(done & wanted, tf.int32),
    )


def _beyond(end: Phase, reach: Tensor) -> End:
    return End(end.z + reach * end.momentum, end.momentum + reach * end.gradient)


def _approaching(one: End, other: End) -> Tensor:
    return tf.reduce_sum(materialise((one.z - other.z) * (one.momentum - other.momentum)), -1) < 0
