"""Class labels, with one logit for each class after the first, whose own logit is 0."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from bayes_estimators import checks
from bayes_estimators.arrays import Array, Labels, Ops, Tensor, sorted_quantile
from bayes_estimators.data.rows import Rows
from bayes_estimators.families.base import Chunk, Family, Pointwise, Response
from bayes_estimators.saving import saved_as

MAX_CLASSES = 1000


@dataclass(frozen=True)
class ClassFamily(Family):
    """A likelihood for class labels, which it encodes as positions in `classes`."""

    classes: Labels = field(default_factory=lambda: np.empty(0), compare=False)

    pseudo_variance = 4.0  # 1 / (p (1 - p)) at p = 1 / 2
    predictor_budget = 7.0

    @staticmethod
    def check(y: Any) -> Labels:
        y = column_or_1d(y, warn=True)
        if y.dtype == object:
            checks.reject_missing(y, "y")
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        return y

    @classmethod
    def of(cls, y: Labels) -> ClassFamily:
        classes = np.unique(y)
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Merge rare "
                "classes, or use a regressor if y is a quantity."
            )
        return Bernoulli(classes) if len(classes) <= 2 else Categorical(classes)

    def encode(self, y: Labels, rows: Rows, unit: float | None = None) -> Array:
        unknown = ~np.isin(y, self.classes)
        checks.reject_rows(unknown, "y is not among classes_", "Fit on rows of every class.", y)
        return np.searchsorted(self.classes, y).astype(np.float64)

    def decode(self, y: Array) -> Labels:
        return self.classes[y.astype(np.intp)]

    def class_factors(self, class_weight: Any, y: Array, weight: Array) -> Array:
        """Return each class's weight, from the parameter and the encoded training outcomes."""
        if not (class_weight is None or isinstance(class_weight, dict)):
            checks.check_option("class_weight", class_weight, ["balanced"], ", or a dict")
        with np.errstate(divide="ignore"):
            factors = compute_class_weight(
                class_weight, classes=self.classes, y=self.decode(y), sample_weight=weight
            )
        if class_weight == "balanced":  # a class with no weight has nothing to balance
            factors[np.isinf(factors)] = factors.min()
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite, 0 or more; got {class_weight}.")
        return factors

    @abstractmethod
    def contrasts(self, draws: Array, reference: int) -> Array:
        """Measure ``(draws, outputs, ...)`` against one class, and leave that one out."""

    @abstractmethod
    def mean(self, chunk: Chunk) -> Array:
        """Average the class probabilities over draws: ``(n, classes)``. May overwrite the chunk."""

    def interval(self, chunk: Chunk, tail: float) -> Array:
        """Return each probability's central interval, ``(n, classes, 2)``."""
        ordered = np.sort(self.probabilities(chunk.location))
        return np.stack([sorted_quantile(ordered, q) for q in (tail, 1 - tail)], axis=-1)

    def expectation(self, chunk: Chunk) -> Array:
        return self.probabilities(chunk.location)[:, -self.n_outputs :]

    def simulate(self, chunk: Chunk, uniforms: Array) -> Array:
        cumulative = self.probabilities(chunk.location).cumsum(axis=1)
        return (uniforms > cumulative[:, :-1]).sum(axis=1, dtype=np.float64)

    def bin_probabilities(self, chunk: Chunk, edges: Array) -> Array:
        return self.probabilities(chunk.location)

    def margins(self, row: Response[Array], n_predictors: int) -> tuple[Array, Array]:
        logits, own = np.eye(n_predictors + 1)[:, 1:], int(row.y)
        return logits[own] - np.delete(logits, own, axis=0), np.zeros(n_predictors)

    def probabilities(self, logits: Array) -> Array:
        """Return each draw's class probabilities, ``(n, classes, draws)``."""
        odds = np.concatenate([np.zeros_like(logits[:, :1]), logits], axis=1)
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds *= 1 / odds.sum(axis=1, keepdims=True)
        return odds


@saved_as("bernoulli", "classes")
class Bernoulli(ClassFamily):
    """Two classes, which need a single exponential."""

    def pointwise[T: Tensor](
        self, xp: Ops[T], location: T, log_scale: T | float, response: Response[T]
    ) -> Pointwise[T]:
        sign = 2 * response.y - 1
        margin = sign * location
        odds = xp.exp(-xp.abs(margin))
        miss = xp.where(margin > 0, odds, 1.0) / (1 + odds)
        return Pointwise(xp.minimum(margin, 0.0) - xp.log(1 + odds), sign * miss)

    def contrasts(self, draws: Array, reference: int) -> Array:
        return -draws if reference else draws

    def mean(self, chunk: Chunk) -> Array:
        odds = chunk.location[:, 0]
        np.exp(np.minimum(odds, 700.0, out=odds), out=odds)
        first = odds + 1
        np.reciprocal(first, out=first)
        # Each class is summed by itself, since 1 - p would lose the small one.
        total = np.stack([np.einsum("ns->n", first), np.einsum("ns,ns->n", first, odds)], axis=1)
        total /= total[:, :1] + total[:, 1:]
        return total

    def tfp_form(self, tfp: Any, location: Tensor, scale: Any, lower: Any, upper: Any) -> Any:
        return tfp.distributions.Bernoulli(logits=location[..., 0])


@saved_as("categorical", "classes")
class Categorical(ClassFamily):
    """Three classes or more, each an output. The coefficients are centred across them."""

    @property
    def outputs(self) -> list[str]:
        return list(map(str, self.classes))

    def basis(self, is_spherical: bool) -> Array:
        """Under a spherical prior, sample only the contrasts.

        The sum over classes changes no probability, and is then independent of them. Either way,
        each logit is a vector of its own plus a combination that all of them share.
        """
        n = len(self.classes)
        centred = np.eye(n) - 1 / n
        # These are the orthonormal contrasts that treat all classes after the first alike.
        return centred[:, 1:] - centred[:, :1] / (1 + n**0.5) if is_spherical else centred

    def predictors[T: Tensor](self, by_output: T) -> T:
        return by_output[1:] - by_output[:1]

    def pointwise[T: Tensor](
        self, xp: Ops[T], location: T, log_scale: T | float, response: Response[T]
    ) -> Pointwise[T]:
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

    def contrasts(self, draws: Array, reference: int) -> Array:
        return np.delete(draws, reference, axis=1) - draws[:, [reference]]

    def mean(self, chunk: Chunk) -> Array:
        return self.probabilities(chunk.location).mean(axis=-1)

    def tfp_form(self, tfp: Any, location: Tensor, scale: Any, lower: Any, upper: Any) -> Any:
        from bayes_estimators.runtime.tensorflow import tf

        return tfp.distributions.Categorical(logits=tf.pad(location, [[0, 0], [1, 0]]))
