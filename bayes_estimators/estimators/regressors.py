"""The truncated and the censored regressor. Saved models name this file, so it must not move."""

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.data.rows import Rows
from bayes_estimators.estimators.bounded import BoundedRegressor
from bayes_estimators.estimators.docstrings import with_shared_docs
from bayes_estimators.families.censored import Censored
from bayes_estimators.families.truncated import Truncated
from bayes_estimators.notices import warn


@with_shared_docs
class BayesianTruncatedRegressor(BoundedRegressor):
    """Linear regression on rows that were recorded only if y fell within bounds.

    Without bounds it is ordinary Bayesian linear regression. If rows beyond a bound were kept,
    with y set to the bound, use `BayesianCensoredRegressor`.

    Parameters
    ----------
    {bounds}
    {priors}
    {sampler}

    Attributes
    ----------
    {regression_attributes}
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from bayes_estimators import BayesianTruncatedRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 2, (1000, 1))
    >>> y = 3 * X[:, 0] - 1 + rng.normal(size=1000)
    >>> seen = (1 < y) & (y < 5)
    >>> model = BayesianTruncatedRegressor(lower=1, upper=5, noise_scale=1, random_state=0)
    >>> model.fit(X[seen], y[seen]).coef_.round()
    array([3.])
    """

    _likelihood = Truncated
    _no_maximum = (
        "y is too skewed, or too flat, between its bounds for any truncated normal. If y is "
        "positive by nature, as amounts and durations are, it isn't truncated: regress log(y) "
        "with no bounds, or use a gamma model; for a proportion, regress its logit"
    )

    def _inspect_bounds(self, rows: Rows, y: Array) -> None:
        on_bound = (y == rows.lower) | (y == rows.upper)
        if on_bound.sum() >= max(5, 0.02 * len(on_bound)):
            warn(
                f"y equals a bound in {on_bound.sum()} of {len(on_bound)} rows, so the data look "
                "censored rather than truncated. If a y on a bound means 'at or beyond it', use "
                "BayesianCensoredRegressor."
            )


@with_shared_docs
class BayesianCensoredRegressor(BoundedRegressor):
    """Tobit regression: a y on a bound means "at or beyond it".

    `predict` is the mean of the censored outcome, which counts the mass on the bounds.

    Parameters
    ----------
    {bounds}
    {priors}
    {sampler}

    Attributes
    ----------
    {regression_attributes}
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from bayes_estimators import BayesianCensoredRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 1))
    >>> y = np.maximum(2 * X[:, 0] + rng.normal(size=500), 0)
    >>> BayesianCensoredRegressor(lower=0, random_state=0).fit(X, y).coef_.round()
    array([2.])
    """

    _likelihood = Censored
    _no_maximum = (
        "Too few rows lie between the bounds to give y a scale. Use BayesianLogisticClassifier to "
        "predict which bound a row is on"
    )

    def _inspect_bounds(self, rows: Rows, y: Array) -> None:
        for side, bound in (("lower", rows.lower), ("upper", rows.upper)):
            if bound is not None and np.isfinite(bound).any() and not (y == bound).any():
                nearest = np.abs(y - bound).argmin()
                warn(
                    f"No y equals the {side} bound, so no row is censored there; the nearest is "
                    f"{y[nearest]}, with a bound of {bound[nearest]}. Set censored outcomes to the "
                    "bound exactly, or if such rows were dropped use BayesianTruncatedRegressor."
                )
