"""`StatedModel` with categories, named priors, an offset, varying slopes and smooths.

Every scale is a literal number. A smooth's basis is the one thing that comes from the package; the
tests check what it is. Labels count from 0, and a grouping has one slope.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from bayes_estimators.data.tables import Source
from bayes_estimators.terms.smooth import Smooth
from benchmarks.validation.stated_model import (
    Parameters,
    StatedModel,
    centred_across_classes,
    quantiles,
    robust_centre_and_scale,
)


class StatedTerms(StatedModel):
    """`named` has SciPy's twin of each prior in `feature_priors`."""

    def __init__(
        self, estimator: Any, X: np.ndarray, n_classes: int = 0, named: dict[int, Any] | None = None
    ) -> None:
        super().__init__(estimator, X, n_classes)
        self._named, self._slopes = named or {}, estimator.group_slopes or {}
        listed = estimator.categorical_features
        self._categories = [] if listed == "from_dtype" else listed
        self._offset = [] if estimator.offset_column is None else [estimator.offset_column]
        self._is_feature[[*self._categories, *self._slopes, *self._offset]] = False
        self._features, self._bases = X[:, self._is_feature], []
        if estimator.smooth_columns:
            source = Source(X, [f"x{column}" for column in range(X.shape[1])], "")
            term = Smooth(columns=estimator.smooth_columns).learn(source, self._weight)
            self._bases = np.split(term.read(source), len(term.columns), axis=1)

    def prior(self, uniforms: Iterator[np.ndarray]) -> Parameters:
        settings, drawn = self.estimator, super().prior(uniforms)
        draw, n_vectors = partial(quantiles, uniforms), drawn["intercept"].shape[1]
        for column, twin in self._named.items():
            drawn["coef"][:, 0, self._is_feature[:column].sum()] = draw(twin)
        for column in self._categories:
            shares = np.bincount(self.X[:, column].astype(int)) / len(self.X)
            scale = np.reshape(drawn.get("prior_scale", settings.prior_scale), (-1, 1, 1))
            levels = scale * draw(stats.norm, n_vectors, len(shares))
            drawn[f"coef_x{column}"] = levels = levels - levels.mean(axis=-1, keepdims=True)
            drawn["intercept"] -= levels @ shares
        if self._bases:
            scales = settings.smooth_prior_scale * draw(stats.halfnorm, len(self._bases))
            drawn |= {f"smooth_scale {index}": scale for index, scale in enumerate(scales.T)}
            scales = np.repeat(scales, self._bases[0].shape[1], axis=1)[:, None]
            drawn["smooth"] = scales * draw(stats.norm, n_vectors, scales.shape[-1])
        for column, (slope,) in self._slopes.items():
            x, n_levels = self.X[:, slope], int(self.X[:, column].max()) + 1
            centre, unit = robust_centre_and_scale(x, True)
            origin = np.clip(0, centre - 1.5 * unit, centre + 1.5 * unit).clip(x.min(), x.max())
            rho = 2 * draw(stats.beta(2, 2)) - 1
            root = np.moveaxis([[1 + 0 * rho, 0 * rho], [rho, np.sqrt(1 - rho**2)]], -1, 0)
            root *= settings.group_prior_scale * draw(stats.halfnorm, 2, 1)
            root = [[1, -origin], [0, 1]] @ root
            effects = root[:, None] @ draw(stats.norm, n_vectors, 2, n_levels)
            first, second = np.linalg.norm(root, axis=-1).T
            drawn |= {
                f"group_effect_x{column}": effects,
                f"group_scale_x{column}": first,
                f"group_slope_scale_x{column}": second,
                f"group_correlation_x{column}": (root @ root.mT)[:, 0, 1] / first / second,
            }
        return centred_across_classes(drawn, n_vectors)

    def stored(self, fitted: Any) -> Parameters:
        draws = {}
        for name, example in self.prior(itertools.repeat(np.array([0.5]))).items():
            key, _, index = name.partition(" ")
            values = fitted.posterior_[key]
            draws[name] = (values[:, int(index)] if index else values).reshape(
                -1, *example.shape[1:]
            )
        return draws

    def _linear(self, parameters: Parameters) -> np.ndarray:
        total = super()._linear(parameters) + self.X[:, self._offset].sum(axis=1)
        for column in self._categories:
            total += parameters[f"coef_x{column}"][..., self.X[:, column].astype(int)]
        if self._bases:
            total += parameters["smooth"] @ np.hstack(self._bases).T
        for column, (slope,) in self._slopes.items():
            effects = parameters[f"group_effect_x{column}"][..., self.X[:, column].astype(int)]
            total += effects[:, :, 0] + effects[:, :, 1] * self.X[:, slope]
        return total
