"""Turn an estimator's shared parameters into the settings of the lower layers, checking each."""

from typing import Any

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.estimators import checks
from bayes_estimators.estimators.columns import Columns, find_columns
from bayes_estimators.model.specification import AUTO, Specification
from bayes_estimators.priors import NAMED_PRIORS
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.learned import Learned
from bayes_estimators.sampler.options import Options

LEARNED_SCALE_PRIOR = 2.5  # prior_scale="learn" is half-normal with this scale


def sampler_options(estimator: Any) -> Options:
    """Check the sampler's parameters."""
    n_warmup, n_jobs = estimator.n_warmup, estimator.n_jobs
    if n_jobs is not None and checks.check_count("n_jobs", n_jobs, -(2**31), other=" or None") == 0:
        raise ValueError("n_jobs must not be 0; use None for one thread or -1 for all cores.")
    return Options(
        checks.check_count("n_chains", estimator.n_chains, 1),
        checks.check_count("n_draws", estimator.n_draws, 4),
        None
        if n_warmup == "auto"
        else checks.check_count("n_warmup", n_warmup, 1, other=" or 'auto'"),
        checks.check_positive("target_accept", estimator.target_accept, below=1),
        checks.check_count("max_tree_depth", estimator.max_tree_depth, 1, 20),
        n_jobs,
        checks.check_count("verbose", estimator.verbose, 0),
    )


def is_hierarchical(estimator: Any) -> bool:
    """Tell whether the parameters ask for a prior with a scale to infer."""
    named = isinstance(estimator.prior, str)
    shrinks = named and bool(weight_prior(estimator, 1.0).scale_names)
    return shrinks or (estimator.group_columns is not None and np.size(estimator.group_columns) > 0)


def check_prediction(estimator: Any, hierarchical: bool) -> None:
    """Check the parameters that `set_params` may change without a refit."""
    checks.check_option("prediction", estimator.prediction, ("average", "kde_map", "map"))
    if estimator.kde_bandwidth != "auto":
        checks.check_positive("kde_bandwidth", estimator.kde_bandwidth, other=" or 'auto'")
    if estimator.n_prediction_draws is not None:
        checks.check_count("n_prediction_draws", estimator.n_prediction_draws, 1, other=" or None")
    if estimator.prediction == "map" and hierarchical:
        raise ValueError(
            "prediction='map' needs a joint mode, and a hierarchical prior (the horseshoe, "
            "prior_scale='learn' or group_columns) has no useful one. Use 'average' or 'kde_map'."
        )


def weight_prior(estimator: Any, total_weight: float) -> Prior:
    """Return the weights' prior: at unit scale, or in the user's units for a TFP distribution."""
    if hasattr(estimator.prior, "log_prob"):
        from bayes_estimators.priors.distribution import FromDistribution

        return FromDistribution.of(estimator.prior)
    other = ", or a scalar TensorFlow Probability distribution"
    checks.check_option("prior", estimator.prior, NAMED_PRIORS, other)
    df = checks.check_positive("prior_df", estimator.prior_df)
    prior = NAMED_PRIORS[estimator.prior](df, total_weight)
    return Learned(prior, LEARNED_SCALE_PRIOR, "prior_scale") if _learns(estimator) else prior


def _learns(estimator: Any) -> bool:
    return isinstance(estimator.prior_scale, str) and estimator.prior_scale == "learn"


def prior_scales(value: Any, columns: Columns) -> Array:
    """Return one scale for each feature."""
    features, names = columns.features, columns.names
    if hasattr(value, "items"):  # a dict or a Series
        scales = np.full(len(names), AUTO)
        positions = find_columns("prior_scale", [key for key, _ in value.items()], names)
        for position, (key, scale) in zip(positions, value.items(), strict=True):
            if position in columns.reserved:
                raise ValueError(
                    f"prior_scale names {key!r}, a group or bound column, which has no weight. "
                    "Leave it out; a grouping's prior has group_prior_scale."
                )
            scales[position] = checks.check_scale(f"prior_scale[{key!r}]", scale)
        return scales[features]
    if np.ndim(value) == 0:
        other = ", one for each feature, a dict by name, 'auto' or 'learn'"
        return np.full(len(features), checks.check_scale("prior_scale", value, other))
    given = np.asarray(value, dtype=object)
    if given.shape not in ((len(features),), (len(names),)):
        raise ValueError(
            f"prior_scale has shape {given.shape}, but X has {len(features)} features (group and "
            "bound columns aren't features). Give one number, or one for each."
        )
    indices = features if len(given) == len(names) else range(len(given))
    return np.array([checks.check_scale(f"prior_scale[{i}]", given[i]) for i in indices])


def specification(estimator: Any, columns: Columns, weight: Array, **own: Any) -> Specification:
    """Check the priors' parameters; `own` holds the fields particular to the estimator."""
    for flag in ("autoscale", "fit_intercept"):
        if not isinstance(getattr(estimator, flag), bool | np.bool_):
            raise ValueError(f"{flag} must be True or False; got {getattr(estimator, flag)!r}.")
    if not (columns.features or columns.groups or estimator.fit_intercept):
        raise ValueError("X has only bound columns, so the model needs fit_intercept=True.")
    scales = prior_scales(1.0 if _learns(estimator) else estimator.prior_scale, columns)
    intercept_scale = checks.check_scale("intercept_scale", estimator.intercept_scale)
    return Specification(
        family=estimator._family,
        prior_scale=scales if isinstance(estimator.prior, str) else None,
        intercept_scale=intercept_scale if estimator.fit_intercept else None,
        autoscale=bool(estimator.autoscale),
        group_prior_scale=checks.check_scale("group_prior_scale", estimator.group_prior_scale),
        n_levels=tuple(map(len, columns.levels)),
        prior=weight_prior(estimator, float(weight.sum())),
        **own,
    )
