"""The library under test, through its public interface only."""

from typing import Any

import numpy as np

from benchmarks.speed.peers import Draws
from benchmarks.speed.workloads import Workload

NAME = "bayes_estimators"

_BOUND_COLUMNS = ("lower_column", "upper_column")
_PARAMETERS = ("coef", "intercept", "noise_scale", "noise_coef", "prior_scale", "global_scale")


def make_estimator(workload: Workload, seed: int) -> Any:
    import bayes_estimators  # a peer's process shouldn't pay for this import

    estimator_class = getattr(bayes_estimators, workload.estimator)
    params = dict(workload.params)
    if "feature_priors" in params:
        from tensorflow_probability import distributions

        named = params["feature_priors"].items()
        params["feature_priors"] = {name: distributions.Normal(*pair) for name, pair in named}
    return estimator_class(**params, n_jobs=-1, random_state=seed)


def fitted_draws(model: Any) -> Draws:
    """A fitted estimator's draws, under the names that the peers use."""
    samples = {name: getattr(model, f"{name}_samples_", None) for name in _PARAMETERS}
    reserved = [*(model.group_columns or ()), *map(vars(model).get, _BOUND_COLUMNS)]
    names = getattr(model, "feature_names_in_", range(model.n_features_in_))
    samples["coef"] = samples["coef"][..., [name not in reserved for name in names]]
    for index, column in enumerate(model.group_levels_ if model.group_columns else ()):
        samples[f"group_scale_{index}"] = model.group_scale_samples_[column]
        samples[f"group_intercept_{index}"] = model.group_intercept_samples_[column]
    return _by_chain(samples, model.diagnostics_)


def stored_draws(model: Any) -> Draws:
    """The same under the names that they are stored by, for a workload with terms."""
    return _by_chain(model.posterior_.draws, model.diagnostics_)


def _by_chain(samples: dict[str, Any], diagnostics: Any) -> Draws:
    parameters = {
        name: np.reshape(values, (diagnostics.n_chains, -1, *values.shape[1:]))
        for name, values in samples.items()
        if values is not None
    }
    return Draws(parameters, int(diagnostics.n_divergences), bool(diagnostics.converged))
