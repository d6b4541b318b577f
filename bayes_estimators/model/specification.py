"""What the user asked for, apart from the data."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.families.base import Family
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.normal import Normal

AUTO = math.nan  # in place of a scale, so that an array can hold it


@dataclass(frozen=True)
class Specification:
    """Scales have the estimators' meanings."""

    family: Family
    prior: Prior
    prior_scale: Array | None  # None if the prior is in the user's units already
    intercept_scale: float | None  # None without an intercept
    autoscale: bool
    group_prior_scale: float
    n_levels: tuple[int, ...]
    n_classes: int = 0  # 0 for regression
    noise_scale: float | None = None
    noise_prior_scale: float = AUTO

    @property
    def infers_noise(self) -> bool:
        """Whether sigma is a parameter."""
        return not self.n_classes and self.noise_scale is None

    @property
    def has_auto_weights(self) -> bool:
        """Whether any weight's scale is left to the default."""
        return self.prior_scale is not None and bool(np.isnan(self.prior_scale).any())

    @property
    def is_default(self) -> bool:
        """Whether `with_default_priors` would change nothing."""
        if self.prior_scale is None or self.prior != Normal():
            return False
        others = (self.intercept_scale or AUTO, self.group_prior_scale, self.noise_prior_scale)
        return bool(np.isnan(self.prior_scale).all() and np.isnan(others).all())

    def with_default_priors(self, n_features: int) -> Specification:
        """Return the same likelihood under normal priors of automatic scale."""
        return replace(
            self,
            prior=Normal(),
            prior_scale=np.full(n_features, AUTO),
            intercept_scale=None if self.intercept_scale is None else AUTO,
            group_prior_scale=AUTO,
            noise_prior_scale=AUTO,
        )
