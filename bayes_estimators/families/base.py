"""What the model and the predictions ask of a likelihood.

Predictors have shape ``(..., n_predictors, n)`` and everything else broadcasts against them. The
last axis holds rows while fitting and draws while predicting.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils import check_array, column_or_1d

from bayes_estimators.arrays import NUMPY, Array, Labels, Ops, Tensor
from bayes_estimators.data.rows import Rows


class Response[T: Tensor](NamedTuple):
    """Encoded outcomes and their bounds; None if no row has one."""

    y: T
    lower: T | None = None
    upper: T | None = None

    def take(self, index: Any) -> Response[T]:
        """Index every part alike."""
        return Response._make(None if part is None else part[index] for part in self)

    def standardised(self, centre: T | float, scale: float) -> Response[T]:
        """Measure every part in these units."""
        return Response._make(None if part is None else (part - centre) / scale for part in self)


class Pointwise[T: Tensor](NamedTuple):
    """Each row's log density, ``(..., 1, n)``, and its derivatives in the predictors."""

    log_density: T
    d_location: T
    d_log_scale: T | float = 0.0


class Chunk(NamedTuple):
    """Some rows' predictors; all but `rows` broadcast to ``(rows, predictors, draws)``."""

    rows: slice
    location: Array
    scale: Array
    lower: Array | None
    upper: Array | None


class Family(ABC):
    """A likelihood. Subclasses are frozen dataclasses.

    Each term has a vector of coefficients for every *output*. There is one unless the family
    names several, and `predictors` turns them into what `pointwise` reads.
    """

    has_scale: ClassVar[bool] = False  # whether `pointwise` reads `log_scale`
    # The noise variance at which a normal outcome tells as much as this one does at its best.
    pseudo_variance: ClassVar[float] = 1.0
    # The most prior standard deviation that all the default weights together give a predictor.
    predictor_budget: ClassVar[float] = math.inf

    @staticmethod
    def check(y: Any) -> Labels:
        """Validate outcomes as one column."""
        y = check_array(y, ensure_2d=False, dtype=[np.float64, np.float32], input_name="y")
        return column_or_1d(y, warn=True)

    @classmethod
    def of(cls, y: Labels) -> Family:
        """Return the family for these training outcomes."""
        return cls()

    def encode(self, y: Labels, rows: Rows, unit: float | None = None) -> Array:
        """Return checked outcomes as numbers; `unit` is the fit's unit of y, once there is one."""
        return y.astype(np.float64)

    def decode(self, y: Array) -> Labels:
        """Undo `encode`."""
        return y

    def units(self, response: Response[Array], weight: Array, centred: bool) -> tuple[float, float]:
        """Return the centre and the unit of the predictors, for the priors."""
        return 0.0, 1.0

    def less_offset(
        self, response: Response[Array], offset: Array
    ) -> tuple[Response[Array], Array | None]:
        """Move an offset into the outcomes, if they are on the predictor's scale."""
        return response, offset

    def standardised(
        self, response: Response[Array], centre: float, scale: float
    ) -> Response[Array]:
        """Bring the outcomes to the predictor's units, if they are on its scale."""
        return response

    @property
    def outputs(self) -> list[str]:
        """The outputs' labels; none if there is only one."""
        return []

    @property
    def n_outputs(self) -> int:
        """The number of outputs."""
        return len(self.outputs) or 1

    def basis(self, is_spherical: bool) -> Array:
        """Return the map, ``(outputs, vectors)``, from the sampled vectors of coefficients."""
        return np.ones((1, 1))

    def predictors[T: Tensor](self, by_output: T) -> T:
        """Turn the first axis from outputs into predictors."""
        return by_output

    @abstractmethod
    def pointwise[T: Tensor](
        self, xp: Ops[T], location: T, log_scale: T | float, response: Response[T]
    ) -> Pointwise[T]:
        """Evaluate the log density and its derivatives in one pass."""

    def log_likelihood(self, chunk: Chunk, y: Array) -> Array:
        """Return ``(rows, draws)`` log densities; `y` holds the chunk's encoded outcomes."""
        y = y[:, None, None]
        inside = np.clip(y, chunk.lower, chunk.upper)
        response = Response(inside, chunk.lower, chunk.upper)
        pointwise = self.pointwise(NUMPY, chunk.location, np.log(chunk.scale), response)
        return np.where(inside == y, pointwise.log_density, -np.inf)[:, 0]

    def margins(self, row: Response[Array], n_predictors: int) -> tuple[Array, Array]:
        """Return C and d if all that a row says is that ``C @ predictors + d`` is positive."""
        return np.empty((0, n_predictors)), np.empty(0)

    @abstractmethod
    def expectation(self, chunk: Chunk) -> Array:
        """Return what the features affect, ``(rows, outputs, draws)``."""

    @abstractmethod
    def simulate(self, chunk: Chunk, uniforms: Array) -> Array:
        """Turn ``(rows, 1, draws)`` uniform numbers into ``(rows, draws)`` encoded outcomes."""

    @abstractmethod
    def bin_probabilities(self, chunk: Chunk, edges: Array) -> Array:
        """Return the ``(rows, bins, draws)`` probabilities of the classes, or between `edges`."""

    @abstractmethod
    def tfp_form(self, tfp: Any, location: Tensor, scale: Any, lower: Any, upper: Any) -> Any:
        """Return the distribution of n outcomes; `location` is ``(n, n_predictors)``."""
