"""Varying intercepts and slopes, correlated within each level."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Labels, Matrix, Ops, Tensor
from bayes_estimators.data.levels import level_codes, sorted_levels
from bayes_estimators.data.scaling import RobustUnits, robust_units
from bayes_estimators.data.tables import Source
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.correlated import Correlated
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Draws
from bayes_estimators.terms.grouping import Grouping

MAX_EFFECTS = 20
_BULK = 1.5  # robust units to each side of the centre, which cover an evenly spaced column


@saved_as("slopes", "columns", "index", "levels", "scale", "slopes", "categories", "origin")
@dataclass(frozen=True, kw_only=True, eq=False)
class Slopes(Grouping):
    """A grouping whose levels also have a slope on each of some variables.

    The prior is that of the slopes and of the intercept at `origin`: at the year 0, say, the two
    would be correlated beyond anything that it allows. What is stored is at 0, as `intercept_` is.

    A column of numbers is one variable. A category has an indicator of each level but the
    first of its `categories`: one for every level would repeat the intercept, and leave a ridge.
    """

    slopes: list[int]
    categories: list[Labels | None]  # each of those columns' levels; None if it holds numbers
    origin: Array = field(default_factory=lambda: np.zeros(0))  # of each variable
    unit: Array = field(default_factory=lambda: np.zeros(0))  # the same, until priors are chosen

    @property
    def key(self) -> str:
        return f"group_effect_{self.index}"

    @property
    def scale_keys(self) -> tuple[str, ...]:
        return tuple(f"group_{key}_{self.index}" for key in ("scale", "slope_scale", "correlation"))

    @property
    def n_effects(self) -> int:
        return 1 + len(self.origin)

    def effect_names(self, names: list[str]) -> list[str]:
        result = super().effect_names(names)
        for column, levels in zip(self.slopes, self.categories, strict=True):
            marks = [""] if levels is None else [f"={level}" for level in _marked(levels)]
            result += [names[column] + mark for mark in marks]
        return result

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        return {f"{names[self.columns[0]]}_effect": self.effect_names(names)} | super().axes(names)

    def scale_axes(self, key: str, names: list[str]) -> dict[str, list[str]]:
        group, effects = names[self.columns[0]], self.effect_names(names)
        pairs = list(map(", ".join, itertools.combinations(effects, 2)))
        _, slopes, correlations = self.scale_keys
        axes = {slopes: {f"{group}_slope": effects[1:]}, correlations: {f"{group}_pair": pairs}}
        return axes.get(key, {})

    def learn(self, source: Source, weight: Array) -> Self:
        used = weight > 0
        categories = [
            None if levels is None else _ordered(source.labels(column)[used], weight[used])
            for column, levels in zip(self.slopes, self.categories, strict=True)
        ]
        counts = [1 if levels is None else len(_marked(levels)) for levels in categories]
        if sum(counts) >= MAX_EFFECTS:
            raise ValueError(
                f"group_slopes gives each level of {source.names[self.columns[0]]!r} "
                f"{sum(counts):,} slopes, and the limit is {MAX_EFFECTS - 1}. A category has one "
                "for each level but one; for many, join the two labels into one group column."
            )
        term = replace(super().learn(source, weight), categories=categories)
        is_number = np.repeat([levels is None for levels in categories], counts)
        parts = zip(term._variables(source)[used].T, is_number, strict=True)
        origin, unit = np.transpose([_origin_and_unit(x, weight[used], kind) for x, kind in parts])
        return replace(term, origin=origin, unit=unit)

    def _variables(self, source: Source) -> Array:
        """Return NaN for the indicators of a new category."""
        parts = []
        for column, levels in zip(self.slopes, self.categories, strict=True):
            if levels is None:
                parts.append(source.dense_numbers([column]))
                continue
            codes = level_codes(source.labels(column), levels, source.names[column])[:, None]
            parts.append(np.where(codes < 0, np.nan, codes == _marked(np.arange(len(levels)))))
        return np.hstack(parts)

    def read(self, source: Source) -> Matrix:
        centred = np.nan_to_num(self._variables(source) - self.origin)
        return np.hstack([super().read(source), centred])

    def multipliers(self, values: Matrix) -> Array:
        return np.hstack([super().multipliers(values), values[:, 1:]])

    def measure(self, variables: Matrix, weight: Array, centred: bool) -> RobustUnits:
        scales = np.repeat(np.r_[1.0, self.unit], len(self.levels))
        return RobustUnits.fixed(np.zeros(self.size), scales)

    def sampled_prior(self, y_centre: float, y_scale: float) -> tuple[Prior, Array]:
        return self._prior(np.ones(self.n_effects)), self.scale / y_scale

    def stated_prior(self) -> tuple[Prior, Array]:
        prior = self._prior(self.by_effect(self.scale)[:, 0])
        return replace(prior, mixing=self._moving(-self.origin)), np.ones(1)

    def _prior(self, scales: Array) -> Correlated:
        return Correlated((len(self.levels),) * self.n_effects, scales, self.scale_keys[::2])

    def _moving(self, distance: Array) -> Array:
        """Return the matrix that turns a level's effects into those with the intercept moved."""
        return np.vstack([np.r_[1, distance], np.eye(self.n_effects)[1:]])

    def _moved[T: Tensor](self, xp: Ops[T], values: T, distance: Array) -> T:
        effects = xp.reshape(values, (-1, self.n_effects, len(self.levels)))
        shift = xp.sum(effects[:, 1:] * distance[:, None], axis=1, keepdims=True)
        return xp.reshape(xp.concat([effects[:, :1] + shift, effects[:, 1:]], axis=1), values.shape)

    def from_sampled(self, sampled: Array, y_scale: float) -> Array:
        return self._moved(NUMPY, sampled * self.scale, -self.origin)

    def to_sampled(self, values: Array, y_scale: float) -> Array:
        return self._moved(NUMPY, values, self.origin) / self.scale

    def coefficients[T: Tensor](self, xp: Ops[T], values: T, y_scale: float) -> T:
        return self._moved(xp, values, self.origin)

    def scales_from(self, hyper: Array) -> Draws:
        unit_root = self._prior(np.ones(self.n_effects)).root(NUMPY, hyper)
        root = self._moving(-self.origin) * self.by_effect(self.scale)[:, 0] @ unit_root
        scales = np.linalg.norm(root, axis=-1)
        root /= scales[..., None]
        correlations = (root @ root.mT)[:, *np.triu_indices(self.n_effects, 1)]
        return dict(zip(self.scale_keys, (scales[:, 0], scales[:, 1:], correlations), strict=True))

    def population(self, draws: Draws, y_scale: float) -> Array:
        first, others, correlations = (draws[key] for key in self.scale_keys)
        matrix = np.tile(np.eye(self.n_effects), (len(first), 1, 1))
        matrix[:, *np.triu_indices(self.n_effects, 1)] = correlations
        values, vectors = np.linalg.eigh(matrix, "U")
        root = np.c_[first, others][..., None] * vectors * np.sqrt(values.clip(0))[:, None]
        # Cholesky's factor is unique, so its average over draws means something.
        root = np.linalg.qr((self._moving(self.origin) @ root).mT, "r").mT
        root *= np.sign(np.diagonal(root, axis1=1, axis2=2))[:, None]
        return np.pad(root, [(0, 0), (0, 0), (1, 0)])[:, None]


def _marked(levels: Labels) -> Labels:
    return levels[1:] if len(levels) > 1 else levels


def _ordered(labels: Labels, weight: Array) -> Labels:
    """Put the commonest level first, unless there are two, whose prior is the same either way."""
    levels = sorted_levels(labels)
    first = np.bincount(level_codes(labels, levels, ""), weight).argmax() * (len(levels) > 2)
    return np.concatenate([levels[[first]], np.delete(levels, first)])


def _origin_and_unit(x: Array, weight: Array, is_number: bool) -> tuple[float, float]:
    """A number's origin is the point of its bulk that is nearest 0, and an indicator's its mean."""
    values, places = np.unique(x, return_inverse=True)  # so the rows' order is no matter
    (centre,), (unit,), *_ = robust_units(values[None], np.bincount(places, weight), True)
    nearest = np.clip(0, centre - _BULK * unit, centre + _BULK * unit).clip(values[0], values[-1])
    return nearest if is_number else centre, unit
