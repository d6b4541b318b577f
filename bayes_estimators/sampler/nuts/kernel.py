"""Multinomial NUTS (Hoffman and Gelman 2014; Betancourt 2017) for a batch of chains.

Each pass of the one loop adds one point to every chain's trajectory, a stride of the integrator
beyond the last. A chain that finishes a draw starts its next on the following pass, so none waits
for another's longer tree, and the loop can stop and resume between any two points. Points are
weighted by the true density, whatever the integrator assumes.

A trajectory has turned when its ends, carried on for half a stride by their own momenta and forces,
approach each other. Measured there, a doubling doubles the span, so the first span past half a
period is short of a whole one and the turn is not missed.
"""

from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.runtime.tensorflow import materialise, tf
from bayes_estimators.sampler import constants
from bayes_estimators.sampler.nuts.integrator import Phase, integrate
from bayes_estimators.sampler.target import Density

STATISTICS = (
    *("lp", "energy", "max_energy_error", "acceptance_rate"),
    *("n_steps", "tree_depth", "diverging", "step_size"),
)
N_UNIFORMS = 3  # for each pass of each chain


class Settings(NamedTuple):
    """What stays fixed during one call."""

    n_draws: Tensor  # stop when every chain has this many
    n_passes: Tensor  # or after this many points
    max_depth: Tensor
    stride: Tensor  # steps of the integrator from one point to the next
    target_accept: Tensor
    gains: Tensor  # (capacity + 1,): how far each draw's acceptance moves the log step
    momenta: Tensor  # (capacity + 1, chains, size), standard normal
    uniforms: Tensor  # (passes, N_UNIFORMS, chains)


class Sample(NamedTuple):
    """A point with what is needed to start a trajectory from it."""

    z: Tensor
    gradient: Tensor
    log_density: Tensor


class End(NamedTuple):
    """A position half a stride beyond the trajectory, and the momentum that leads outwards."""

    z: Tensor
    momentum: Tensor


class Tree(NamedTuple):
    """The trajectory under construction: whole doublings, and the subtree that is being added."""

    front: Phase
    back: Phase
    starts: End  # (levels, chains, size): where the last run of 2^(level + 1) points began
    proposal: Sample  # drawn from the subtree, by weight
    n_points: Tensor  # 0 between trajectories
    depth: Tensor
    weight: Tensor  # of the whole doublings
    subtree_weight: Tensor
    acceptance: Tensor  # summed over the points
    worst: Tensor  # the largest rise in energy
    energy: Tensor  # at the start


class State(NamedTuple):
    """Everything that passes from one call to the next."""

    sample: Sample
    tree: Tree
    # The finished draws' z, gradients and statistics, each (capacity + 1, chains, ...). The last
    # row is scratch space.
    record: tuple[Tensor, ...]
    step: Tensor
    n_recorded: Tensor  # -1 until the starting point has been evaluated


def initial_state(z: Array, step: Array, capacity: int, max_depth: int) -> State:
    """Return the state of chains that start at `z`, in its precision."""
    zeros, counts = np.zeros(len(z)), np.zeros(len(z), np.int32)
    sample, end = Sample(z, 0 * z, zeros), Phase(z, z, z)
    starts = np.zeros((max(constants.USUAL_DEPTH, max_depth) - 1, *z.shape), z.dtype)
    tree = Tree._make([end, end, End(starts, starts), sample, counts, counts, *[zeros] * 5])
    rows = np.zeros((capacity + 1, *z.shape), z.dtype)
    record = (rows, rows, np.zeros((capacity + 1, len(z), len(STATISTICS))))
    return State(sample, tree, record, step, counts - 1)


def advance(density: Density, settings: Settings, state: State) -> State:
    """Run the chains until they have their draws or the passes are spent."""

    def unfinished(index: Tensor, state: State) -> Tensor:
        return (index < settings.n_passes) & (tf.reduce_min(state.n_recorded) < settings.n_draws)

    def one_pass(index: Tensor, state: State) -> tuple[Tensor, State]:
        uniforms = tf.unstack(tf.cast(settings.uniforms[index], tf.float64))
        return index + 1, _extend(density, settings, _begin(settings, state), *uniforms)

    return tf.while_loop(unfinished, one_pass, (0, state))[1]


def _begin(settings: Settings, state: State) -> State:
    """Start a trajectory on each chain that has none."""
    tree, (z, gradient, log_density) = state.tree, state.sample
    fresh, momentum = tf.equal(tree.n_points, 0), tf.gather_nd(settings.momenta, _slots(state))
    ends = (Phase(z, momentum, gradient), Phase(z, -momentum, gradient))
    front, back = _choose(fresh, ends, (tree.front, tree.back))
    weight = tf.where(fresh, tf.ones_like(tree.weight), tree.weight)
    energy = tf.where(fresh, _energy(log_density, momentum), tree.energy)
    return state._replace(tree=tree._replace(front=front, back=back, weight=weight, energy=energy))


def _extend(
    density: Density,
    settings: Settings,
    state: State,
    within: Tensor,
    between: Tensor,
    direction: Tensor,
) -> State:
    """Add one point at the front, and close any subtree or trajectory that it completes."""
    tree, starting, wanted = state.tree, state.n_recorded < 0, state.n_recorded < settings.n_draws
    step = tf.where(starting, 0 * state.step, state.step)  # which evaluates a starting point
    front, log_density = integrate(density, step, settings.stride, tree.front)
    point, dtype = Sample(front.z, front.gradient, log_density), front.z.dtype

    fall = tree.energy - _energy(log_density, front.momentum)
    fall = tf.where((fall > -np.inf) & (log_density < np.inf), fall, -np.inf)  # NaN too
    diverged = fall < -constants.DIVERGENCE
    weight = tf.exp(tf.minimum(fall, constants.DIVERGENCE / 2))  # whose sums stay finite
    n_points, length = tree.n_points + 1, tf.bitwise.left_shift(1, tree.depth)
    place = n_points - length  # in the subtree, from 0
    subtree_weight = tf.where(place > 0, tree.subtree_weight + weight, weight)
    proposal = _choose(within * subtree_weight <= weight, point, tree.proposal)

    masks = (2 << np.arange(tree.starts.z.shape[0], dtype=np.int32))[:, None] - 1
    begins, ends = (tf.equal(tf.bitwise.bitwise_and(at, masks), 0) for at in (place, place + 1))
    lead = constants.LOOK_AHEAD * tf.cast(settings.stride, dtype) * state.step
    # Going straight for this long turns a normal's phase by `lead`.
    reach = materialise(tf.tan(tf.minimum(lead, constants.LONGEST_LOOK_AHEAD)))[:, None]
    ahead, behind = _beyond(front, reach), _beyond(front._replace(momentum=-front.momentum), reach)
    starts = _choose(begins, behind, tree.starts)
    # Each of these verdicts would otherwise be worked out again for every array that it selects.
    abandoned = materialise(diverged | tf.reduce_any(ends & _approaching(ahead, starts), axis=0))
    doubled = materialise(tf.equal(place + 1, length) & ~abandoned)
    depth = tree.depth + tf.cast(doubled, tf.int32)
    turned = _approaching(ahead, _beyond(tree.back, reach)) | (depth >= settings.max_depth)
    done = materialise(starting | abandoned | (doubled & turned))
    # Favouring the new subtree over the old points moves the draw further (Betancourt, A.3.2).
    moves = doubled & wanted & (between * tree.weight < subtree_weight)
    start = point._replace(z=state.sample.z)  # a step of 0 times a gradient of NaN would lose it
    sample = _choose(starting, start, _choose(moves, proposal, state.sample))
    front, back = _choose(doubled & (direction < 0.5), (tree.back, front), (front, tree.back))

    acceptance = tf.where(n_points > 1, tree.acceptance, 0) + tf.minimum(weight, 1)
    worst = tf.where((n_points > 1) & (-fall < tree.worst), tree.worst, -fall)
    rate, n_steps = acceptance / tf.cast(n_points, tf.float64), n_points * settings.stride
    statistics = (sample.log_density, tree.energy, worst, rate, n_steps, depth, diverged, step)
    row = (*sample[:2], tf.stack([tf.cast(value, tf.float64) for value in statistics], 1))
    slots, error = _slots(state), tf.cast(rate, dtype) - settings.target_accept
    tuned = state.step * tf.exp(tf.gather(settings.gains, slots[:, 0]) * error)
    counts = (tf.where(done, 0, n_points), tf.where(done, 0, depth))
    weights = (tf.where(doubled, tree.weight + subtree_weight, tree.weight), subtree_weight)
    return State(
        sample,
        Tree(front, back, starts, proposal, *counts, *weights, acceptance, worst, tree.energy),
        tuple(map(tf.tensor_scatter_nd_update, state.record, [slots] * 3, row, strict=True)),
        tf.where(done & wanted & ~starting, tf.minimum(tuned, constants.LONGEST_STEP), state.step),
        state.n_recorded + tf.cast(done & wanted, tf.int32),
    )


def _energy(log_density: Tensor, momentum: Tensor) -> Tensor:
    return tf.cast(0.5 * tf.reduce_sum(momentum * momentum, -1), tf.float64) - log_density


def _slots(state: State) -> Tensor:
    return tf.stack([tf.maximum(state.n_recorded, 0), tf.range(state.n_recorded.shape[0])], axis=1)


def _beyond(end: Phase, reach: Tensor) -> End:
    return End(end.z + reach * end.momentum, end.momentum + reach * end.gradient)


def _approaching(one: End, other: End) -> Tensor:
    return tf.reduce_sum(materialise((one.z - other.z) * (one.momentum - other.momentum)), -1) < 0


def _choose[Nest](condition: Tensor, new: Nest, old: Nest) -> Nest:
    """Select between two nests chain by chain; `condition` covers their leading axes."""

    def select(a: Any, b: Any) -> Tensor:
        is_wider = len(b.shape) > len(condition.shape)
        return tf.where(condition[..., None] if is_wider else condition, a, b)

    return tf.nest.map_structure(select, new, old)
