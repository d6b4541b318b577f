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

    @property
    def diagnostics_(self) -> Diagnostics:
        """The checks of convergence."""
        return self._state.diagnostics

    @property
    def coef_(self) -> Array:
        """The weights' posterior mean, or the mode that `prediction` names."""
        return self._estimate("coef")

    @property
    def intercept_(self) -> Any:
        """The intercept's posterior mean, or the mode that `prediction` names."""
        return self._estimate("intercept")

    @property
    def coef_samples_(self) -> Array:
        """Draws of the weights."""
        return self._samples("coef")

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
