"""Fitted attributes, as views of the stored posterior.

They are properties so that `coef_` and its kin follow `prediction` without a refit. One that the
model lacks raises AttributeError.
"""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from bayes_estimators.arrays import Array
from bayes_estimators.estimators.fitted import Fitted
from bayes_estimators.estimators.settings import check_prediction
from bayes_estimators.posterior.diagnostics import Diagnostics
from bayes_estimators.posterior.draws import Draws


class UnavailableError(ValueError, AttributeError):
    """A bad parameter, under which `coef_` and its kin are absent for `dir` and the HTML repr."""


class FittedAttributes:
    """The attributes of every estimator; the estimators' docstrings give their shapes."""

    _fitted: Fitted
    prediction: str
    kde_bandwidth: float | str

    @property
    def _state(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    @property
    def _point(self) -> Draws:
        posterior = self._state.posterior
        try:
            check_prediction(self, posterior.mode is None)
        except ValueError as error:
            raise UnavailableError(*error.args) from None
        return posterior.point(self.prediction, self.kde_bandwidth)

    def _values(self, draws: Draws, key: str) -> Array:
        """Return a parameter's draws in scikit-learn's shapes."""
        values: Array
        if key == "intercept" and key not in draws:
            values = np.zeros(draws["coef"].shape[:2])
        elif key == "noise_scale" and key not in draws:
            values = np.full(len(draws["coef"]), self._state.units.y_scale)
        elif key in draws:
            values = draws[key]
        else:
            raise AttributeError(f"This model has no {key} among its parameters.")
        has_outputs = key.startswith(("coef", "intercept", "group_intercept"))
        return values[:, 0] if has_outputs and is_regressor(self) else values

    def _samples(self, key: str) -> Array:
        return self._values(self._state.posterior.draws, key)

    def _estimate(self, key: str) -> Any:
        return self._values(self._point, key)[0]

    def _by_group(self, kind: str) -> dict[str, Any]:
        groups = self._state.labels.groups
        return {name: self._samples(f"{kind}_{index}") for index, name in enumerate(groups)}

    def _spreads(self) -> list[Array]:
        """Return draws of the standard deviation of each grouping's intercepts."""
        cache = self._state.posterior.cache
        if "spreads" not in cache:
            cache["spreads"] = [v.std(axis=-1) for v in self.group_intercept_samples_.values()]
        return cache["spreads"]

    def _by_column(self, by_feature: Array, by_grouping: list[Any]) -> Array:
        """Give the last axis an entry for each column of X; a bound's is 0."""
        columns = self._state.columns
        if not columns.reserved:
            return by_feature
        result = np.zeros((*by_feature.shape[:-1], len(columns.names)))
        result[..., columns.features] = by_feature
        for column, values in zip(columns.groups, by_grouping, strict=True):
            result[..., column] = values
        return result

    def _prior_scale(self, key: str, scale: float) -> float:
        if not any(name.startswith(key) for name in self._state.posterior.draws):
            raise AttributeError(f"This model has no {key} among its parameters.")
        return scale

    @property
    def prior_scale_(self) -> Array:
        """The scale of each column's prior, in the units of `coef_`."""
        units, groups = self._state.units, self._state.columns.groups
        return self._by_column(units.weight_scales, [units.group_prior_scale] * len(groups))

    @property
    def intercept_scale_(self) -> float:
        """The scale of the intercept's prior, in y's units or logits."""
        return self._prior_scale("intercept", self._state.units.intercept_scale)

    @property
    def group_prior_scale_(self) -> float:
        """The scale of the prior on each grouping's standard deviation, in y's units or logits."""
        return self._prior_scale("group_scale", self._state.units.group_prior_scale)

    @property
    def diagnostics_(self) -> Diagnostics:
        """The checks of convergence."""
        return self._state.diagnostics

    @property
    def coef_(self) -> Array:
        """The weights' posterior mean, or the mode that `prediction` names."""
        weights, posterior = self._estimate("coef"), self._state.posterior
        shares = posterior.point_weights(self.prediction, self.kde_bandwidth)
        return self._by_column(weights, [np.tensordot(shares, s, 1) for s in self._spreads()])

    @property
    def intercept_(self) -> Any:
        """The intercept's posterior mean, or the mode that `prediction` names."""
        return self._estimate("intercept")

    @property
    def coef_samples_(self) -> Array:
        """Draws of the weights."""
        return self._by_column(self._samples("coef"), self._spreads())

    @property
    def intercept_samples_(self) -> Array:
        """Draws of the intercept."""
        return self._samples("intercept")

    @property
    def prior_scale_samples_(self) -> Array:
        """Draws of the prior's scale, with ``prior_scale="learn"``."""
        return self._samples("prior_scale")

    @property
    def global_scale_samples_(self) -> Array:
        """Draws of the horseshoe's global scale."""
        return self._samples("global_scale")

    @property
    def group_levels_(self) -> dict[str, Array]:
        """Each group column's sorted labels."""
        return dict(zip(self._state.labels.groups, self._state.columns.levels, strict=True))

    @property
    def group_scale_samples_(self) -> dict[str, Array]:
        """Draws of each group column's standard deviation."""
        return self._by_group("group_scale")

    @property
    def group_intercept_samples_(self) -> dict[str, Array]:
        """Draws of each group column's intercepts, with the levels on the last axis."""
        return self._by_group("group_intercept")
