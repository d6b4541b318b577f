"""Class labels, with one logit for each class after the first, whose own logit is 0."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.families.base import Family, Pointwise, Response


class ClassFamily(Family):
    """A likelihood for class labels."""

    pseudo_variance = 4.0  # 1 / (p (1 - p)) at p = 1 / 2

    @abstractmethod
    def mean_probabilities(self, logits: Array) -> Array:
        """Average the class probabilities over draws: ``(n, classes)``. May overwrite `logits`."""

    def margins(self, row: Response, n_predictors: int) -> tuple[Array, Array]:
        logits, own = np.eye(n_predictors + 1)[:, 1:], int(row.y)
        return logits[own] - np.delete(logits, own, axis=0), np.zeros(n_predictors)

    def probabilities(self, logits: Array) -> Array:
        """Return each draw's class probabilities, ``(n, classes, draws)``."""
        odds = np.concatenate([np.zeros_like(logits[:, :1]), logits], axis=1)
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds *= 1 / odds.sum(axis=1, keepdims=True)
        return odds


@dataclass(frozen=True)
class Bernoulli(ClassFamily):
    """Two classes, which need a single exponential."""

    def pointwise(
        self, xp: Ops, location: Tensor, log_scale: Tensor, response: Response
    ) -> Pointwise:
        sign = 2 * response.y - 1
        margin = sign * location
        odds = xp.exp(-xp.abs(margin))
        miss = xp.where(margin > 0, odds, 1.0) / (1 + odds)
        return Pointwise(xp.minimum(margin, 0.0) - xp.log(1 + odds), sign * miss)

    def mean_probabilities(self, logits: Array) -> Array:
        odds = logits[:, 0]
        np.exp(np.minimum(odds, 700.0, out=odds), out=odds)
        first = odds + 1
        np.reciprocal(first, out=first)
        # Each class is summed by itself, since 1 - p would lose the small one.
        total = np.stack([np.einsum("ns->n", first), np.einsum("ns,ns->n", first, odds)], axis=1)
        total /= total[:, :1] + total[:, 1:]
        return total

    def tfp_form(self, tfp: Any, location: Tensor, scale: Tensor, lower: Any, upper: Any) -> Any:
        return tfp.distributions.Bernoulli(logits=location[..., 0])


@dataclass(frozen=True)
class Categorical(ClassFamily):
    """Three classes or more."""

    def pointwise(
        self, xp: Ops, location: Tensor, log_scale: Tensor, response: Response
    ) -> Pointwise:
        classes = [[float(label)] for label in range(1, location.shape[-2] + 1)]
        observed = xp.abs(response.y - classes) < 0.5
        largest = xp.maximum(xp.max(location, axis=-2, keepdims=True), 0.0)
        odds = xp.exp(location - largest)
        total = xp.exp(-largest) + xp.sum(odds, axis=-2, keepdims=True)
        logit = xp.sum(xp.where(observed, location, 0.0), axis=-2, keepdims=True)
        probability = odds * (1 / total)
        return Pointwise(
            logit - largest - xp.log(total), xp.where(observed, 1 - probability, -probability)
        )

    def mean_probabilities(self, logits: Array) -> Array:
        return self.probabilities(logits).mean(axis=-1)

    def tfp_form(self, tfp: Any, location: Tensor, scale: Tensor, lower: Any, upper: Any) -> Any:
        from bayes_estimators.tensors import tf

        return tfp.distributions.Categorical(logits=tf.pad(location, [[0, 0], [1, 0]]))


def class_family(n_classes: int) -> ClassFamily:
    """Return the likelihood for this many classes."""
    return Bernoulli() if n_classes == 2 else Categorical()
