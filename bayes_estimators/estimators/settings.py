"""Turn an estimator's parameters into the settings of the lower layers, checking each."""

import numbers
from typing import Any

import numpy as np

from bayes_estimators import checks
from bayes_estimators.arrays import Array
from bayes_estimators.data.bounds import Bounds
from bayes_estimators.data.tables import find_columns
from bayes_estimators.estimators.roles import require_features
from bayes_estimators.priors import NAMED_PRIORS, from_distribution
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.learned import Learned
from bayes_estimators.sampler.options import Options
from bayes_estimators.terms.base import AUTO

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


def check_scale(name: str, value: Any, other: str = " or 'auto'") -> float:
    """Require a prior's scale: a positive number, or "auto"."""
    is_auto = isinstance(value, str) and value == "auto"
    return AUTO if is_auto else checks.check_positive(name, value, other=other)


def scale(estimator: Any, name: str) -> Array:
    """Return the scale in one parameter, as a term holds it."""
    return np.array([check_scale(name, getattr(estimator, name))])


def weight_prior(estimator: Any, total_weight: float) -> Prior:
    """Return the weights' prior: at unit scale, or in the user's units for a TFP distribution."""
    if hasattr(estimator.prior, "log_prob"):
        return from_distribution(estimator.prior)
    other = ", or a scalar TensorFlow Probability distribution"
    checks.check_option("prior", estimator.prior, NAMED_PRIORS, other)
    df = checks.check_positive("prior_df", estimator.prior_df)
    prior = NAMED_PRIORS[estimator.prior](df, total_weight)
    return Learned(prior, LEARNED_SCALE_PRIOR, "prior_scale") if _learns(estimator) else prior


def _learns(estimator: Any) -> bool:
    return isinstance(estimator.prior_scale, str) and estimator.prior_scale == "learn"


def prior_scales(estimator: Any, features: list[int], names: list[str]) -> Array:
    """Return one scale for each feature."""
    value = 1.0 if _learns(estimator) else estimator.prior_scale
    if hasattr(value, "items"):  # a dict or a Series
        scales = np.full(len(names), AUTO)
        positions = find_columns("prior_scale", [key for key, _ in value.items()], names)
        require_features("prior_scale", positions, features, names)
        for position, (key, scale) in zip(positions, value.items(), strict=True):
            scales[position] = check_scale(f"prior_scale[{key!r}]", scale)
        return scales[features]
    if np.ndim(value) == 0:
        other = ", one for each feature, a dict by name, 'auto' or 'learn'"
        return np.full(len(features), check_scale("prior_scale", value, other))
    given = np.asarray(value, dtype=object)
    if given.shape not in ((len(features),), (len(names),)):
        raise ValueError(
            f"prior_scale has shape {given.shape}, but X has {len(features)} features (group, "
            "bound and offset columns aren't features). Give one number, or one for each."
        )
    indices = features if len(given) == len(names) else range(len(given))
    return np.array([check_scale(f"prior_scale[{i}]", given[i]) for i in indices])


def bounds(estimator: Any, names: list[str]) -> Bounds:
    """Check a regressor's bounds."""
    found: dict[str, Any] = {}
    for side, absent in (("lower", -np.inf), ("upper", np.inf)):
        value = getattr(estimator, side)
        if not (value is None or (isinstance(value, numbers.Real) and not np.isnan(float(value)))):
            raise ValueError(
                f"{side} must be a number or None; got {value!r}. For a bound that varies by "
                f"row, put it in X and set {side}_column."
            )
        found[side] = absent if value is None else float(value)
        columns = find_columns(f"{side}_column", getattr(estimator, f"{side}_column"), names)
        if len(columns) + (found[side] != absent) > 1:
            raise ValueError(f"Give either {side} or a single {side}_column, not more.")
        found[f"{side}_column"] = columns[0] if columns else None
    if found["lower"] >= found["upper"]:
        raise ValueError(f"lower must be below upper; got {estimator.lower} and {estimator.upper}.")
    return Bounds(**found)
