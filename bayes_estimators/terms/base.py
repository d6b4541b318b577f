"""What the model asks of a term."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np

from bayes_estimators.arrays import Array, Matrix, Ops, Tensor
from bayes_estimators.data.scaling import RobustUnits, robust_units
from bayes_estimators.data.tables import Source
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.normal import Normal

AUTO = math.nan  # in place of a scale, so that an array can hold it

type Draws = dict[str, Array]
"""Parameters by key, in the user's units, with a leading axis of draws, chain after chain.

A term's are ``(draws, outputs, size)``, and a scale of its prior is ``(draws, ...)``.
"""


class Defaults(NamedTuple):
    """The default priors' scales, in the units of the predictor."""

    weight: float  # for a change of one robust unit in a variable
    intercept: float
    spread: float  # of a grouping's levels, and of a smooth about its line
    noise: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Term(ABC):
    """Some columns' part in a linear predictor: their design times a block of coefficients.

    A subclass with a `key` and a `design` of its own has weights under the default priors.
    """

    columns: list[int] = field(default_factory=list)
    prior: Prior = field(default_factory=Normal)  # at unit scale
    # For each coefficient, or one for all. As asked for, it may be `AUTO` or in robust units; once
    # the priors are chosen, it is in the user's units.
    scale: Array = field(default_factory=lambda: np.array([AUTO]))
    # Of each variable. The intercept's prior, and sigma, apply at the centres.
    centre: Array = field(default_factory=lambda: np.zeros(1))

    on_log_scale: ClassVar[bool] = False  # whether it adds to log sigma, and not to the location
    is_constant: ClassVar[bool] = False  # whether it is its predictor's intercept
    is_linear: ClassVar[bool] = False  # whether each variable is one of its columns
    has_weights: ClassVar[bool] = True  # whether its default scale widens on evidence
    has_levels: ClassVar[bool] = False  # whether its coefficients belong to a column's labels
    is_pooled: ClassVar[bool] = False  # whether tables show its learned scales in their place

    @property
    def is_grouping(self) -> bool:
        """Whether its labels are groups, and not the categories of a feature."""
        return self.has_levels and self.is_pooled

    @property
    @abstractmethod
    def key(self) -> str:
        """What its draws are stored under."""

    @property
    def symbol(self) -> str:
        """Its variable in the joint distribution."""
        return self.key

    @property
    def scale_keys(self) -> tuple[str, ...]:
        """What the draws of its prior's shared scales are stored under."""
        return self.prior.scale_names

    @property
    def scale_unit(self) -> float:
        """What 1 stands for in those scales."""
        return float(self.scale[0]) if self.is_pooled else 1.0

    @property
    def size(self) -> int:
        """The number of variables in its design."""
        return 1 if self.is_constant else len(self.columns)

    def public_name(self, key: str, names: list[str]) -> str:
        """Return the name that users see for one of its keys; `names` are those of X's columns."""
        return key

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        """Return the name of its coefficients' axis with their labels; nothing for a constant."""
        labels = [names[column] for column in self.columns]
        return {} if self.is_constant else {f"{self.key}_column": labels}

    def scale_axes(self, key: str, names: list[str]) -> dict[str, list[str]]:
        """Return the same for one of `scale_keys`; nothing for a scalar."""
        return {}

    def parts(self) -> tuple[Term, ...]:
        """Return terms that add up to this one, each with a single prior."""
        return (self,)

    def learn(self, source: Source, weight: Array) -> Self:
        """Take from the weighted training rows what it needs to read any rows."""
        return self

    def read(self, source: Source) -> Matrix:
        """Validate its columns, and return numbers with a row for each of X's."""
        return source.numbers(self.columns) if self.columns else np.empty((source.X.shape[0], 0))

    def design(self, values: Matrix) -> Matrix:
        """Turn what it read into ``(rows, size)`` variables."""
        return np.ones((values.shape[0], 1)) if self.is_constant else values

    def measure(self, variables: Matrix, weight: Array, centred: bool) -> RobustUnits:
        """Find the units of its ``(size, rows)`` training variables."""
        if self.has_weights:
            return robust_units(variables, weight, centred)
        return RobustUnits.fixed(np.zeros(self.size), np.ones(self.size))

    def default_scale(self, defaults: Defaults) -> float:
        """Return what `AUTO` stands for, in variables of unit scale."""
        return defaults.weight

    def sampled_prior(self, y_centre: float, y_scale: float) -> tuple[Prior, Array]:
        """Return the prior of the sampled coefficients, and the factors on their variables."""
        return self.prior, self.scale / (1.0 if self.on_log_scale else y_scale)

    def stated_prior(self) -> tuple[Prior, Array]:
        """Return the prior in the user's units, as one that these scales multiply."""
        return self.prior, self.scale

    def from_sampled(self, sampled: Array, y_scale: float) -> Array:
        """Bring sampled coefficients to the user's units."""
        return sampled * self.scale

    def to_sampled(self, values: Array, y_scale: float) -> Array:
        """Undo `from_sampled`."""
        return values / self.scale

    def scales_from(self, hyper: Array) -> Draws:
        """Turn draws of its sampled prior's `hyper` into those of `scale_keys`."""
        scales = self.scale_unit * np.exp(hyper[:, : len(self.scale_keys)])
        return dict(zip(self.scale_keys, scales.T, strict=True))

    def coefficients[T: Tensor](self, xp: Ops[T], values: T, y_scale: float) -> T:
        """Return what multiplies the design, from values in the user's units."""
        return values

    def by_column(self, values: Array) -> Array | None:
        """Return its columns' entries in ``coef_``, on the last axis; None if it has none."""
        return None

    def including_new_levels(self, source: Source, values: Matrix) -> tuple[Self, Matrix]:
        """Return a term with coefficients for the new levels too, and the values that it reads."""
        return self, values
