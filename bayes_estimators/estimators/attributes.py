"""Fitted attributes, as views of the stored posterior.

They are properties so that `coef_` and its kin follow `prediction` without a refit. One that the
model lacks raises AttributeError.
"""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.diagnostics.verdict import Diagnostics
from bayes_estimators.estimators.reading import selection_of
from bayes_estimators.posterior.draws import Posterior, Selection
from bayes_estimators.terms.base import Draws, Term
from bayes_estimators.terms.grouping import Grouping
from bayes_estimators.terms.intercept import Intercept
from bayes_estimators.terms.smooth import Smooth


class UnavailableError(ValueError, AttributeError):
    """A bad parameter, under which `coef_` and its kin are absent for `dir` and the HTML repr."""


class FittedAttributes:
    """The attributes of every estimator; the estimators' docstrings give their shapes."""

    _fitted: Posterior

    @property
    def posterior_(self) -> Posterior:
        """Each parameter's read-only draws, by name."""
        check_is_fitted(self)
        return self._fitted

    @property
    def _selection(self) -> Selection:
        description = self.posterior_.description
        try:
            return selection_of(self, description)
        except ValueError as error:
            raise UnavailableError(*error.args) from None

    @property
    def _point(self) -> Draws:
        return {key: value.copy() for key, value in self.posterior_.point(self._selection).items()}

    @property
    def _groupings(self) -> dict[str, Grouping]:
        names, terms = self.posterior_.description.names, self.posterior_.description.terms
        return {names[term.columns[0]]: term for term in terms if isinstance(term, Grouping)}

    def _term(self, kind: type[Term]) -> Term:
        for term in self.posterior_.description.terms:
            if isinstance(term, kind):
                return term
        raise AttributeError(f"This model has no {kind.__name__} among its terms.")

    def _shaped(self, values: Array) -> Array:
        """Drop the axis of outputs where scikit-learn has none."""
        return values[:, 0] if is_regressor(self) else values

    def _constant(self, draws: Draws, on_log_scale: bool, fixed: float) -> Array:
        """Return draws of the intercept or of sigma, which is `fixed` if it isn't inferred."""
        description = self.posterior_.description
        if term := description.constant(on_log_scale):
            return self._shaped(draws[term.key][..., 0])
        return self._shaped(np.full(draws[description.terms[0].key].shape[:2], fixed))

    def _scale_samples(self, name: str) -> Array:
        if name not in self.posterior_:
            raise AttributeError(f"This model has no {name} among its parameters.")
        return self.posterior_[name]

    @property
    def prior_scale_(self) -> Array:
        """The scale of each column's prior, in the units of `coef_`."""
        description = self.posterior_.description
        result = np.zeros(len(description.names))
        for term in description.terms:
            if not term.on_log_scale and term.by_column(term.scale) is not None:
                result[term.columns] = term.scale[: len(term.columns)]
        return result

    @property
    def intercept_scale_(self) -> float:
        """The scale of the intercept's prior, in y's units or logits."""
        return self._term(Intercept).scale.item()

    @property
    def group_prior_scale_(self) -> float:
        """The scale of the prior on each grouping's standard deviation, in y's units or logits."""
        return self._term(Grouping).scale_unit

    @property
    def smooth_prior_scale_(self) -> float:
        """The scale of the prior on each smooth's size, in y's units or logits."""
        return self._term(Smooth).scale_unit

    @property
    def diagnostics_(self) -> Diagnostics:
        """The checks of convergence."""
        return self.posterior_.diagnostics

    @property
    def coef_(self) -> Array:
        """The weights' posterior mean, or the mode that `prediction` names."""
        return self._shaped(self.posterior_.point_by_column(self._selection))[0].copy()

    @property
    def intercept_(self) -> Any:
        """The intercept's posterior mean, or the mode that `prediction` names."""
        return self._constant(self._point, False, 0.0)[0]

    @property
    def coef_samples_(self) -> Array:
        """Draws of the weights."""
        return self._shaped(self.posterior_.description.by_column(self.posterior_.draws))

    @property
    def intercept_samples_(self) -> Array:
        """Draws of the intercept."""
        return self._constant(self.posterior_.draws, False, 0.0)

    @property
    def prior_scale_samples_(self) -> Array:
        """Draws of the prior's scale, with ``prior_scale="learn"``."""
        return self._scale_samples("prior_scale")

    @property
    def global_scale_samples_(self) -> Array:
        """Draws of the horseshoe's global scale."""
        return self._scale_samples("global_scale")

    @property
    def group_levels_(self) -> dict[str, Labels]:
        """Each group column's sorted labels."""
        return {name: term.levels for name, term in self._groupings.items()}

    @property
    def group_scale_samples_(self) -> dict[str, Array]:
        """Draws of each group column's standard deviation."""
        draws = self.posterior_.draws
        return {name: draws[term.scale_keys[0]] for name, term in self._groupings.items()}

    @property
    def group_intercept_samples_(self) -> dict[str, Array]:
        """Draws of each group column's intercepts, with the levels on the last axis."""
        return {name: self._effects(term)[..., 0, :] for name, term in self._groupings.items()}

    @property
    def group_slope_samples_(self) -> dict[str, dict[str, Array]]:
        """Draws of the varying slopes, by group column and then by slope."""
        names = self.posterior_.description.names
        return {
            name: {
                slope: self._effects(term)[..., at, :]
                for at, slope in enumerate(term.effect_names(names)[1:], 1)
            }
            for name, term in self._groupings.items()
            if term.n_effects > 1
        }

    def _effects(self, term: Grouping) -> Array:
        return self._shaped(term.by_effect(self.posterior_.draws[term.key]))
