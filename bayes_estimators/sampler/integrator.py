"""The motion from one point of a trajectory to the next.

A step is half a kick by the force, a flow, and half a kick. With `frequency` 0 the flow is a drift
and this is the leapfrog. With 1 it is the exact motion under a standard normal, a rotation, and
the force is what the posterior adds to that normal (Casas, Sanz-Serna and Shaw 2022).

The force of any walls leaves the kicks and joins the flow, which then takes several shorter steps
of its own (Tuckerman, Berne and Martyna 1992). Every form is reversible and keeps volume.
"""

from collections.abc import Callable
from typing import NamedTuple

from bayes_estimators.arrays import Tensor
from bayes_estimators.sampler.walls import Walls
from bayes_estimators.tensors import tf


class Phase(NamedTuple):
    """A point in motion, with the log density's gradient there."""

    z: Tensor
    momentum: Tensor
    gradient: Tensor


def integrate(
    density: Callable[[Tensor], tuple[Tensor, Tensor]],
    walls: Walls | None,
    frequency: Tensor,
    step: Tensor,
    n_steps: Tensor,
    start: Phase,
) -> tuple[Phase, Tensor]:
    """Take some steps, of each chain's own size; return their end and its log density."""
    step = step[:, None]
    substep = step if walls is None else step / tf.cast(walls.n_substeps, step.dtype)
    cosine = tf.cos(frequency * substep)
    sine = tf.where(frequency > 0, tf.sin(substep), substep)

    def flow(z: Tensor, momentum: Tensor) -> tuple[Tensor, Tensor]:
        return cosine * z + sine * momentum, cosine * momentum - frequency * sine * z

    def half_kick(z: Tensor, gradient: Tensor) -> Tensor:
        kick = 0.5 * step * (gradient + frequency * z)
        # The gradient includes the walls' force, which is due only half a substep here.
        return kick if walls is None else kick - 0.5 * (step - substep) * walls(z)

    def one_step(index: Tensor, phase: Phase, kick: Tensor, _: Tensor) -> tuple[Tensor, ...]:
        z, momentum = flow(phase.z, phase.momentum + kick)
        if walls is not None:
            _, z, momentum = tf.while_loop(
                lambda done, *_: done < walls.n_substeps,
                lambda done, z, momentum: (done + 1, *flow(z, momentum + substep * walls(z))),
                (1, z, momentum),
            )
        log_density, gradient = density(z)
        kick = half_kick(z, gradient)
        return index + 1, Phase(z, momentum + kick, gradient), kick, log_density

    first = (0, start, half_kick(start.z, start.gradient), tf.zeros(step.shape[0], tf.float64))
    _, end, _, log_density = tf.while_loop(lambda index, *_: index < n_steps, one_step, first)
    return end, log_density
