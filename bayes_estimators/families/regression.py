"""What the likelihoods of a real outcome share."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import optimize

from bayes_estimators.arrays import NUMPY, Array, Labels, Tensor
from bayes_estimators.data.rows import Rows
from bayes_estimators.families.base import Chunk, Family, Response
from bayes_estimators.families.outcome import Outcome


class RegressionFamily(Family):
    """A likelihood for a real outcome with a location, a scale and bounds."""

    has_scale = True
    # How many times wider than the observed y the latent one is believed, on y's shape alone.
    max_widening: ClassVar[float]

    @abstractmethod
    def outcome(
        self, location: Array, scale: Array, lower: Array | None, upper: Array | None
    ) -> Outcome:
        """Return the outcome's distribution, for prediction."""

    def encode(self, y: Labels, rows: Rows, unit: float | None = None) -> Array:
        """Move onto a bound any y that differs from it only because one was once a float32."""
        values = super().encode(y, rows)
        unit = unit or float(np.ptp(values))
        for bound in (rows.lower, rows.upper):
            if bound is not None:
                with np.errstate(over="ignore"):
                    y_was_rounded = values == bound.astype(np.float32)
                    bound_was_rounded = bound == values.astype(np.float32)
                # Near a round bound such as 1e9, a gap that float32 can't see may still be real.
                bound_was_rounded &= np.abs(values - bound) < 1e-4 * unit
                values = np.where(y_was_rounded | bound_was_rounded, bound, values)
        return values

    def units(self, response: Response[Array], weight: Array, centred: bool) -> tuple[float, float]:
        """Return the mean of y, and the standard deviation that it would have without the bounds.

        That is sigma's maximum likelihood estimate in a model with no features, kept between the
        observed spread and `max_widening` times as much. If not `centred`, the mean is 0.
        """
        y, share = response.y, weight / weight.sum()
        low, high = y.min(), y.max()
        mean = float(np.clip(y @ share, low, high))
        spread = float(high - low)
        if ((y > low) & (y < high)).any():  # dividing by the range keeps the squares in range
            spread *= float(np.sqrt(((y - mean) / spread) ** 2 @ share))
        if spread and (response.lower is not None or response.upper is not None):
            standard = response.standardised(mean, spread)

            def loss(point: Array) -> tuple[float, Array]:
                parts = self.pointwise(NUMPY, np.full((1, len(y)), point[0]), point[1], standard)
                value, *slopes = (-float(np.ravel(part) @ share) for part in parts)
                return value, np.array(slopes)

            limits = [(None, None), (0, np.log(self.max_widening))]
            with np.errstate(all="ignore"):
                best = optimize.minimize(
                    loss, np.zeros(2), jac=True, method="L-BFGS-B", bounds=limits
                )
            spread *= float(np.exp(best.x[1]))
        return (mean, spread or 1.0) if centred else (0.0, float(np.hypot(mean, spread)) or 1.0)

    def less_offset(self, response: Response[Array], offset: Array) -> tuple[Response[Array], None]:
        return response.standardised(offset, 1.0), None

    def standardised(
        self, response: Response[Array], centre: float, scale: float
    ) -> Response[Array]:
        return response.standardised(centre, scale)

    def expectation(self, chunk: Chunk) -> Array:
        return self.outcome(*chunk[1:]).mean()

    def mean(self, chunk: Chunk) -> Array:
        """Return each row's predictive mean."""
        return self.outcome(*chunk[1:]).mixture_mean()[:, 0, 0]

    def quantiles(self, chunk: Chunk, levels: Array) -> Array:
        """Return the ``(rows, levels)`` predictive quantiles."""
        outcome = self.outcome(*chunk[1:])
        return np.dstack([outcome.mixture_quantile(level) for level in levels])[:, 0]

    def simulate(self, chunk: Chunk, uniforms: Array) -> Array:
        return self.outcome(*chunk[1:]).ppf(uniforms)[:, 0]

    def bin_probabilities(self, chunk: Chunk, edges: Array) -> Array:
        outcome = self.outcome(*chunk[1:])
        below = np.hstack([outcome.cdf(edge, edge == edges[-1]) for edge in edges])
        return np.maximum(np.diff(below, axis=1), 0)

    def tfp_form(self, tfp: Any, location: Tensor, scale: Any, lower: Any, upper: Any) -> Any:
        from bayes_estimators.families.tfp_outcome import OutcomeDistribution

        return OutcomeDistribution(self, location[..., 0], scale, lower, upper)
