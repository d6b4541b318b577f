"""Leave-one-out cross-validation from a single fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Labels, log_sum_exp
from bayes_estimators.checks import check_weights, reject_rows
from bayes_estimators.families.logistic import ClassFamily
from bayes_estimators.inspection import psis
from bayes_estimators.inspection.wrappers import posterior_of, rows_of
from bayes_estimators.notices import warn


@dataclass(frozen=True, eq=False)
class LooResult:
    """What `loo` returns. Densities are in nats.

    Attributes
    ----------
    elpd : float
        The sum of `pointwise`, weighted; larger is better.
    se : float
        Its standard error over samples of rows.
    p_loo : float
        The effective number of parameters: how much better the training rows score than `elpd`.
    pointwise : ndarray of shape (n_samples,)
        Each row's log predictive density, had it been left out.
    pareto_k : ndarray of shape (n_samples,)
        How heavy the tail of each row's importance ratios is; 0 if they are all equal.
    k_limit : float
        The largest reliable `pareto_k`: 0.7, or less below 2,200 draws.
    y, sample_weight : ndarray of shape (n_samples,)
        The outcomes and weights, by which `compare` knows that results are comparable.
    """

    elpd: float
    se: float
    p_loo: float
    pointwise: Array
    pareto_k: Array
    k_limit: float
    y: Labels
    sample_weight: Array

    @property
    def n_unreliable(self) -> int:
        """The number of rows whose `pareto_k` is above `k_limit`."""
        return int((self.pareto_k > self.k_limit).sum())

    def __repr__(self) -> str:
        return (
            f"LooResult(elpd={self.elpd:.1f}, se={self.se:.1f}, p_loo={self.p_loo:.1f}, "
            f"n_unreliable={self.n_unreliable})"
        )


def loo(model: Any, X: Any, y: Any, sample_weight: Any = None) -> LooResult:
    """Estimate leave-one-out predictive density by Pareto-smoothed importance sampling.

    Nothing is refitted, so transformers and the scales of `autoscale` have seen every row. Memory
    doesn't grow with rows times draws. Every stored draw is used, whatever `prediction` is,
    and `class_weight` plays no part.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
        The rows that it was fitted on.
    y : array-like of shape (n_samples,)
        Their outcomes.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that it was fitted with. A row of weight 3 is three rows, left out one at a
        time; one of weight below 1 is left out whole.

    Returns
    -------
    LooResult
        With ``elpd``, ``se`` and each row's ``pareto_k``.

    Raises
    ------
    ValueError
        If the outcomes or weights are not the fit's. Their order doesn't matter.

    Warns
    -----
    UserWarning
        If some rows move the posterior too much for the estimate to be reliable.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, loo
    >>> X, y = load_iris(return_X_y=True)
    >>> result = loo(BayesianLogisticClassifier(random_state=0).fit(X, y), X, y)
    >>> round(result.elpd / len(y), 1), result.pareto_k.shape
    (-0.1, (150,))
    """
    posterior, rows = posterior_of(model), rows_of(model, X)
    family, training, n_draws = posterior.description.family, posterior.training, posterior.n_draws
    y = family.check(y)
    outcomes, weight = posterior.outcomes(y, rows), check_weights(sample_weight, len(y))
    if n_draws < psis.MIN_DRAWS:
        raise ValueError(
            f"loo needs at least {psis.MIN_DRAWS} draws, and the fit has {n_draws}. Raise n_draws."
        )
    remedy = "loo needs the rows and weights of the fit; score new rows with log_density_scorer."
    counted = weight
    if training.class_weight is not None and isinstance(family, ClassFamily):
        factors = family.class_factors(training.class_weight, outcomes, weight)
        counted = weight * factors[outcomes.astype(int)]
    power = counted / np.maximum(weight, 1)  # of its likelihood, that leaves with one row
    unseen = posterior.description.is_new(rows) & (power > 0)
    reject_rows(unseen, "y belongs to a group that is new to the model", remedy, y)
    if difference := training.mismatch(outcomes, counted):
        raise ValueError(f"{difference}. {remedy}")
    efficiency = np.nan_to_num(posterior.diagnostics.ess_bulk, nan=1.0).mean() / n_draws
    n_tail = psis.tail_length(n_draws, float(efficiency))
    predictor = posterior.draw_predictor(shifted=False)
    with np.errstate(invalid="ignore"):  # a y outside the bounds, which is reported below
        pointwise, in_sample, pareto_k = predictor.map_log_likelihood(
            rows, outcomes, lambda values, index: _leave_out(values, power[index], n_tail)
        ).T
    reject_rows(np.isinf(in_sample) & (weight > 0), "y is outside the bounds", remedy, y)
    used = weight > 0
    result = LooResult(
        *total_and_error(pointwise[used], weight[used]),
        float(weight[used] @ (in_sample[used] - pointwise[used])),
        pointwise,
        pareto_k,
        psis.reliable_k(n_draws),
        y,
        weight,
    )
    if result.n_unreliable:
        warn(
            f"Pareto k is above {result.k_limit:.2f} in {result.n_unreliable} of {len(y)} rows; "
            f"the worst is row {pareto_k.argmax()}, with {pareto_k.max():.2f}. Those rows move the "
            "posterior too much for elpd to be reliable. Check them for errors, narrow the "
            "priors, or use cross_val_score with scoring=log_density_scorer."
        )
    return result


def total_and_error(values: Array, weight: Array) -> tuple[float, float]:
    """Return the sum of values that each count `weight` times, and its standard error."""
    total = weight @ values
    return float(total), float(np.sqrt(weight @ (values - total / weight.sum()) ** 2))


def _leave_out(log_likelihood: Array, power: Array, n_tail: int) -> Array:
    """Return each row's left-out and in-sample log densities and its Pareto k, ``(rows, 3)``."""
    # The ratios fall as the likelihood rises, so ordering one orders the other.
    log_likelihood.partition(n_tail)
    log_likelihood[:, :n_tail].sort()
    log_ratios = (log_likelihood[:, :1] - log_likelihood) * power[:, None]
    log_ratios[power == 0] = 0
    log_ratios[:, :n_tail], pareto_k = psis.smooth_tail(log_ratios[:, : n_tail + 1])
    left_out = log_sum_exp(log_ratios + log_likelihood) - log_sum_exp(log_ratios)
    in_sample = log_sum_exp(log_likelihood) - np.log(log_likelihood.shape[1])
    return np.column_stack([left_out, in_sample, pareto_k])
