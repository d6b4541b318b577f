"""The intercept."""

from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Defaults, Term


@saved_as("intercept", "scale")
class Intercept(Term):
    """A constant with a normal prior, which applies at the other terms' centres."""

    key, symbol = "intercept", "b"
    is_constant, has_weights = True, False

    def default_scale(self, defaults: Defaults) -> float:
        return defaults.intercept
