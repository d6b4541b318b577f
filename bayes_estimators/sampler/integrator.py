"""The motion from one point of a trajectory to the next.

A step is half a kick by the force, a flow, and half a kick. With `frequency` 0 the flow is a drift
and this is the leapfrog. With 1 it is the exact motion under a standard normal, a rotation, and
the force is what the posterior adds to that normal (Casas, Sanz-Serna and Shaw 2022).

The kicks sum the force by the trapezoid rule, whose leading error lies at the two ends. A long
stride cancels it, with lighter kicks there and shorter flows beside them.

The force of any walls joins the flow, which then takes several shorter steps of its own
(Tuckerman, Berne and Martyna 1992). Every form is reversible and keeps volume.
"""

from collections.abc import Callable
from typing import NamedTuple

from bayes_estimators.arrays import Tensor
from bayes_estimators.sampler.walls import Walls
from bayes_estimators.tensors import tf

# In steps. Each inner kick stands for the step centred on it, and an end's for the piece left over.
# Their errors are +1/24 and -length^2/2 times the force's slope at the end.
_END_KICK = 12**-0.5
_LONG_STRIDE = 6  # in a shorter one, the inner steps would have to grow too much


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
    """Take some steps, of each chain's own mean size; return their end and its log density."""
    n = tf.cast(n_steps, step.dtype)
    end_kick = tf.where(n >= _LONG_STRIDE, tf.constant(_END_KICK, step.dtype), 0.5)
    step = step[:, None] * (n / (n - 1 + 2 * end_kick))
    share = 1 if walls is None else 1 / tf.cast(walls.n_substeps, step.dtype)
    lengths = share * tf.stack([step, (0.5 + end_kick) * step])
    sines = tf.where(frequency > 0, tf.sin(lengths), lengths)
    inner, outer = tf.unstack(tf.stack([lengths, tf.cos(frequency * lengths), sines], axis=1))
    # At a step's own point the walls are due one substep's share of their force.
    inner_density = density if walls is None else walls.scaled_in(density, share)

    def end_impulse(z: Tensor, gradient: Tensor) -> Tensor:
        gradient = gradient if walls is None else gradient - (1 - share) * walls(z)
        return end_kick * step * (gradient + frequency * z)

    def flow(z: Tensor, momentum: Tensor, span: Tensor) -> tuple[Tensor, Tensor]:
        length, cosine, sine = tf.unstack(span)

        def turn(z: Tensor, momentum: Tensor) -> tuple[Tensor, Tensor]:
            return cosine * z + sine * momentum, cosine * momentum - frequency * sine * z

        if walls is None:
            return turn(z, momentum)
        return tf.while_loop(
            lambda done, *_: done < walls.n_substeps,
            lambda done, z, momentum: (done + 1, *turn(z, momentum + length * walls(z))),
            (1, *turn(z, momentum)),
        )[1:]

    def next_step(done: Tensor, z: Tensor, momentum: Tensor) -> tuple[Tensor, ...]:
        _, gradient = inner_density(z)  # the compiler drops the unused log density
        momentum += step * (gradient + frequency * z)
        return done + 1, *flow(z, momentum, tf.where(done + 1 < n_steps, inner, outer))

    first = flow(start.z, start.momentum + end_impulse(start.z, start.gradient), outer)
    _, z, momentum = tf.while_loop(lambda done, *_: done < n_steps, next_step, (1, *first))
    log_density, gradient = density(z)
    return Phase(z, momentum + end_impulse(z, gradient), gradient), log_density
