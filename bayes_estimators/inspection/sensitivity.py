"""Power-scaling of the prior (Kallioinen, Paananen, Bürkner and Vehtari 2024)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayes_estimators.checks import check_positive
from bayes_estimators.inspection.parameters import scalars_of
from bayes_estimators.inspection.wrappers import posterior_of

if TYPE_CHECKING:
    import pandas as pd

_POWERS = (1 / 1.01, 1.01)  # so near 1 that the importance ratios need no smoothing


def prior_sensitivity(
    model: Any, *, threshold: float = 0.05, group_levels: bool = False
) -> pd.DataFrame:
    """Find the parameters that the prior decides, by reweighting the stored draws.

    The prior's density is raised to a power just above and below 1. Under a hierarchical prior
    only the top level is, that is, the priors of the shared scales. A power leaves a uniform prior
    as it is, so the effect of hard limits doesn't show.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    threshold : float, default=0.05
        The sensitivity above which a parameter is flagged.
    group_levels : bool, default=False
        As in `summary`.

    Returns
    -------
    DataFrame
        Indexed as `summary` is. ``sensitivity`` is the cumulative Jensen-Shannon distance that the
        posterior moves, and ``mean_shift`` the change in its mean in posterior standard
        deviations, both per doubling of the power. ``sensitive`` is the flag.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, prior_sensitivity
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> print(prior_sensitivity(model).loc["coef[2, petal width (cm)]", "sensitive"])
    True
    """
    import pandas as pd
    from arviz_stats.base import array_stats

    check_positive("threshold", threshold)
    posterior = posterior_of(model)
    log_prior = posterior.statistics["log_prior"]
    names, draws, *_ = scalars_of(posterior, group_levels)
    weaker, stronger = (special.softmax((power - 1) * log_prior) for power in _POWERS)
    spread = np.maximum(draws.std(axis=0), np.finfo(float).tiny)
    shift = (stronger - weaker) @ (draws - draws.mean(axis=0)) / spread
    sensitivity = np.array(
        [
            array_stats.power_scale_sense(series[None], weaker[None], stronger[None], *_POWERS)
            for series in draws.T
        ],
        dtype=np.float64,
    )
    columns = {
        "sensitivity": sensitivity,
        "mean_shift": shift / np.log2(_POWERS[1] / _POWERS[0]),
        "sensitive": sensitivity > threshold,
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="parameter"))
