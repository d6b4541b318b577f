"""Which point of a new subtree a draw moves to.

Each half of the subtree offers one point, drawn by weight. The draw takes the half that lies where
its own half lay in the old tree, as often as the halves' weights allow: between two such halves
flows the smaller of their shares, the same in both directions. That keeps detailed balance, and
makes very short and very long moves rare, neither of which changes the distance from the mean.
"""

from typing import NamedTuple

from bayes_estimators.arrays import Tensor
from bayes_estimators.tensors import tf


class Sample(NamedTuple):
    """A point with what is needed to start a trajectory from it."""

    z: Tensor
    gradient: Tensor
    log_density: Tensor


class Halves(NamedTuple):
    """A point from the half that is being built, and one from any whole half before it."""

    earlier: Sample
    latest: Sample
    earlier_weight: Tensor
    latest_weight: Tensor

    @property
    def weight(self) -> Tensor:
        """The weight of the subtree so far."""
        return self.earlier_weight + self.latest_weight

    def including(
        self, point: Sample, weight: Tensor, place: Tensor, length: Tensor, uniform: Tensor
    ) -> Halves:
        """Add the point at `place`, counted from 0, in a subtree of `length` points."""
        begun, halfway = place > 0, tf.equal(2 * place, length)
        latest_weight = tf.where(begun & ~halfway, self.latest_weight + weight, weight)
        return Halves(
            choose(halfway, self.latest, self.earlier),
            choose(uniform * latest_weight <= weight, point, self.latest),
            tf.where(begun, tf.where(halfway, self.latest_weight, self.earlier_weight), 0),
            latest_weight,
        )

    def pick(self, home: Tensor, uniform: Tensor) -> Sample:
        """`home` is the starting half's share of the old tree, negative if it is the far half."""
        claim = uniform * tf.abs(home) * self.weight
        earlier = tf.where(home < 0, claim < self.earlier_weight, claim > self.latest_weight)
        return choose(earlier, self.earlier, self.latest)


def choose(condition: Tensor, new: Tensor, old: Tensor) -> Tensor:
    """Select between two nests chain by chain; `condition` covers their leading axes."""
    wide = condition[..., None]
    return tf.nest.map_structure(
        lambda a, b: tf.where(wide if b.shape.rank > condition.shape.rank else condition, a, b),
        new,
        old,
    )
