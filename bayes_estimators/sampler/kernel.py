"""Multinomial NUTS (Hoffman and Gelman 2014; Betancourt 2017) for a batch of chains.

Each pass of the one loop adds one point to every chain's trajectory. A chain that finishes a draw
starts its next on the following pass, so none waits for another's longer tree, and the loop can
stop and resume between any two gradients.

A step is: half a flow, a kick by the force, half a flow. With `frequency` 0 the flow is a drift
and this is the leapfrog. With 1 it is the exact motion under a standard normal, a rotation, and
the force is what the posterior adds to that normal (Casas, Sanz-Serna and Shaw 2022). Either way
the points are weighted by the true density.

The ends of a trajectory are kept half a step beyond its last points, and it has turned when they
approach each other. Measured there, a doubling doubles the span exactly, so the first span past
half a period is short of a whole one: no step size can resonate and miss the turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Tensor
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
JITTER = 0.07  # each trajectory's step is within this share of the chain's


class Settings(NamedTuple):
    """What stays fixed during one call."""

    n_draws: Tensor  # stop when every chain has this many
    n_passes: Tensor  # or after this many gradients
    max_depth: Tensor
    frequency: Tensor
    longest_step: Tensor
    target_accept: Tensor
    gains: Tensor  # (capacity + 1,): how far each draw's acceptance moves the log step
    momenta: Tensor  # (capacity + 1, chains, size), standard normal
    uniforms: Tensor  # (passes, 4, chains)


class Sample(NamedTuple):
    """A point with what is needed to start a trajectory from it."""

    z: Tensor
    force: Tensor
    log_density: Tensor


class End(NamedTuple):
    """A position half a step beyond the trajectory, and the momentum that leads outwards."""

    z: Tensor
    momentum: Tensor


class Tree(NamedTuple):
    """The trajectory under construction: whole doublings, and the subtree that is being added."""

    front: End
    back: End
    starts: End  # (levels, chains, size): where the last run of 2^(level + 1) points began
    candidate: Sample  # the subtree's
    n_steps: Tensor  # 0 between trajectories
    depth: Tensor
    weight: Tensor
    subtree_weight: Tensor
    acceptance: Tensor  # summed over the steps
    worst: Tensor  # the largest rise in energy
    energy: Tensor  # at the start
    step: Tensor


class Record(NamedTuple):
    """The finished draws, ``(capacity + 1, chains, ...)``; the last row is scratch space."""

    z: Tensor
    force: Tensor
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
    sample, end = Sample(z, 0 * z, zeros), End(z, z)
    starts = np.zeros((max(9, max_depth - 1), *z.shape), z.dtype)
    tree = Tree._make([end, end, End(starts, starts), sample, counts, counts, *[zeros] * 5, step])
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


def _choose(condition: Tensor, new: Tensor, old: Tensor) -> Tensor:
    """Select between two nests chain by chain; `condition` covers their leading axes."""
    wide = condition[..., None]
    return tf.nest.map_structure(
        lambda a, b: tf.where(wide if b.shape.rank > condition.shape.rank else condition, a, b),
        new,
        old,
    )


def _flow(frequency: Tensor, step: Tensor) -> Callable[[Tensor, Tensor], End]:
    """Return the exact motion over half a step."""
    half = 0.5 * step[:, None]
    cosine = tf.cos(frequency * half)
    sine = tf.where(frequency > 0, tf.sin(half), half)
    pull = frequency * sine
    return lambda z, momentum: End(cosine * z + sine * momentum, cosine * momentum - pull * z)


def _energy(log_density: Tensor, momentum: Tensor) -> Tensor:
    return tf.cast(0.5 * tf.reduce_sum(momentum * momentum, -1), tf.float64) - log_density


def _slots(count: Tensor) -> Tensor:
    return tf.stack([tf.maximum(count, 0), tf.range(count.shape[0])], axis=1)


def _begin(settings: Settings, state: State, jitter: Tensor) -> Tree:
    """Start a trajectory on each chain that has none. A step of 0 evaluates a starting point."""
    tree, (z, force, log_density) = state.tree, state.sample
    fresh = tf.equal(tree.n_steps, 0)
    step = tf.where(state.count < 0, 0.0 * jitter, state.step * (1 + JITTER * (2 * jitter - 1)))
    step = tf.where(fresh, step, tree.step)
    momentum = tf.gather_nd(settings.momenta, _slots(state.count))
    flow, kick = _flow(settings.frequency, step), 0.5 * step[:, None] * force
    ends = (flow(z, kick + momentum), flow(z, kick - momentum))
    front, back = _choose(fresh, ends, (tree.front, tree.back))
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
    within, between, direction = (tf.cast(choice, tf.float64) for choice in choices)
    flow, half = _flow(settings.frequency, tree.step), 0.5 * tree.step[:, None]
    z, momentum = flow(*tree.front)
    log_density, gradient = density(z)
    point = Sample(z, gradient + settings.frequency * z, log_density)
    front = flow(z, momentum + 2 * half * point.force)

    fall = tree.energy - _energy(log_density, momentum + half * point.force)
    fall = tf.where(fall > -np.inf, fall, -np.inf)  # NaN too
    diverged = fall < -DIVERGENCE
    weight = tf.exp(tf.minimum(fall, 500))
    n_steps = tree.n_steps + 1
    length = tf.bitwise.left_shift(1, tree.depth)
    place = n_steps - length  # in the subtree, from 0
    subtree_weight = tf.where(place > 0, tree.subtree_weight + weight, weight)
    candidate = _choose(within * subtree_weight <= weight, point, tree.candidate)

    masks = (2 << np.arange(tree.starts.z.shape[0], dtype=np.int32))[:, None] - 1
    begins, ends = (tf.equal(tf.bitwise.bitwise_and(at, masks), 0) for at in (place, place + 1))
    starts = _choose(begins, End(tree.front.z, -tree.front.momentum), tree.starts)
    abandoned = diverged | tf.reduce_any(ends & _approaching(front, starts), axis=0)
    doubled = tf.equal(place + 1, length) & ~abandoned
    depth = tree.depth + tf.cast(doubled, tf.int32)
    starting, wanted = state.count < 0, state.count < settings.n_draws
    turned = _approaching(front, tree.back) | (depth >= settings.max_depth)
    done = starting | abandoned | (doubled & turned)
    # Favouring the new subtree over the old points moves the draw further (Betancourt, A.3.2).
    moves = doubled & wanted & (between * tree.weight < subtree_weight)
    sample = _choose(starting, point, _choose(moves, candidate, state.sample))
    front, back = _choose(doubled & (direction < 0.5), (tree.back, front), (front, tree.back))

    chance = tf.minimum(weight, 1)
    acceptance = tf.where(n_steps > 1, tree.acceptance + chance, chance)
    worst = tf.where((n_steps > 1) & (-fall < tree.worst), tree.worst, -fall)
    rate = acceptance / tf.cast(n_steps, tf.float64)
    statistics = (
        sample.log_density,
        tree.energy,
        worst,
        rate,
        n_steps,
        depth,
        diverged,
        state.step,
    )
    row = (*sample[:2], tf.stack([tf.cast(value, tf.float64) for value in statistics], 1))
    slots = _slots(state.count)
    error = tf.cast(rate, half.dtype) - settings.target_accept
    tuned = state.step * tf.exp(tf.gather(settings.gains, slots[:, 0]) * error)
    return State(
        sample,
        Tree(
            front,
            back,
            starts,
            candidate,
            tf.where(done, 0, n_steps),
            tf.where(done, 0, depth),
            tf.where(doubled, tree.weight + subtree_weight, tree.weight),
            subtree_weight,
            acceptance,
            worst,
            tree.energy,
            tree.step,
        ),
        Record(*map(tf.tensor_scatter_nd_update, state.record, [slots] * 3, row)),
        tf.where(done & wanted & ~starting, tf.minimum(tuned, settings.longest_step), state.step),
        state.count + tf.cast(done & wanted, tf.int32),
    )


def _approaching(one: End, other: End) -> Tensor:
    return tf.reduce_sum(materialise((one.z - other.z) * (one.momentum - other.momentum)), -1) < 0
