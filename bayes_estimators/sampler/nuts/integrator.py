"""The split integrator of Casas, Sanz-Serna and Shaw (2022), which is reversible and keeps volume.

A step is half a kick, a rotation, and half a kick. The rotation is the exact motion under a
standard normal, and the kicks are by the force that the posterior adds to that normal.
"""

from typing import NamedTuple

from bayes_estimators.arrays import Tensor
from bayes_estimators.runtime.tensorflow import tf
from bayes_estimators.sampler.target import Density


class Phase(NamedTuple):
    """A point in phase space, with the log density's gradient there."""

    z: Tensor
    momentum: Tensor
    gradient: Tensor


def integrate(
    density: Density, step: Tensor, n_steps: Tensor, start: Phase
) -> tuple[Phase, Tensor]:
    """Take some steps, of each chain's own size; return their end and its log density."""
    step = step[:, None]
    cosine, sine = tf.cos(step), tf.sin(step)

    def rotate(z: Tensor, momentum: Tensor) -> tuple[Tensor, Tensor]:
        return cosine * z + sine * momentum, cosine * momentum - sine * z

    def next_step(done: Tensor, z: Tensor, momentum: Tensor) -> tuple[Tensor, ...]:
        _, gradient = density(z)  # the compiler drops the unused log density
        return done + 1, *rotate(z, momentum + step * (gradient + z))

    first = rotate(start.z, start.momentum + 0.5 * step * (start.gradient + start.z))
    _, z, momentum = tf.while_loop(lambda done, *_: done < n_steps, next_step, (1, *first))
    log_density, gradient = density(z)
    return Phase(z, momentum + 0.5 * step * (gradient + z), gradient), log_density
