"""What the user asked for, apart from the data."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_estimators.model.description import Description
from bayes_estimators.priors.normal import Normal
from bayes_estimators.terms.base import AUTO, Term


@dataclass(frozen=True)
class Specification:
    """A description whose terms' scales have the estimators' meanings."""

    description: Description
    autoscale: bool
    noise_scale: float | None = None  # sigma, if it is fixed

    @property
    def terms(self) -> tuple[Term, ...]:
        """The description's."""
        return self.description.terms

    @property
    def weight_terms(self) -> list[Term]:
        """The terms that have weights."""
        return [term for term in self.terms if term.has_weights]

    @property
    def has_auto_weights(self) -> bool:
        """Whether any weight's scale is left to the default."""
        return any(np.isnan(term.scale).any() for term in self.weight_terms)

    @property
    def is_default(self) -> bool:
        """Whether `with_default_priors` would change nothing."""
        is_normal = all(term.prior == Normal() for term in self.weight_terms)
        return is_normal and all(np.isnan(term.scale).all() for term in self.terms)

    def with_terms(self, *terms: Term) -> Specification:
        """Replace the terms."""
        return replace(self, description=replace(self.description, terms=terms))

    def with_default_priors(self) -> Specification:
        """Return the same likelihood under normal weights, with every scale automatic."""
        terms = (
            replace(t, prior=Normal() if t.has_weights else t.prior, scale=np.array([AUTO]))
            for t in self.terms
        )
        return self.with_terms(*terms)
