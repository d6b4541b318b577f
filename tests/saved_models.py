"""Models saved by released versions. Run this file to add those of a new format."""

import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import bayes_estimators as be
from bayes_estimators.estimators.formats import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"


def load(path):
    """Return a model, some rows with their outcomes, and its results for them when it was saved."""
    model, X, y, expected = joblib.load(path)
    return model, pd.DataFrame(X) if isinstance(X, dict) else X, y, expected


def predictions(model, X, y):
    """Collect what a loaded model must reproduce."""
    description = model.posterior_.description
    groups = [description.names.index(name) for name in model.group_levels_]
    results = {
        "coef_samples": np.delete(model.coef_samples_, groups, axis=-1),
        "rhat": model.diagnostics_.rhat,
        "interval": model.predict_interval(X),
    }
    for mode in ("average", "kde_map", "map")[: 3 - description.is_hierarchical]:
        model.set_params(prediction=mode)
        results[f"{mode}_predict"] = model.predict(X)
        results[f"{mode}_proba"] = model.predict_proba(X)
        results[f"{mode}_density"] = model.log_predictive_density(X, y)
    model.set_params(prediction="average")
    return {name: np.array(values) for name, values in results.items()}


def inspections(model, X, y):
    """Collect what depends on the priors and weights of the fit, given all of its rows."""
    joint = be.joint_distribution(model, X)
    values = {name: np.full(shape, 0.5) for name, shape in joint.event_shape.items()}
    values |= {name: np.array([[1, 0], [0.6, 0.8]]) for name in values if "correlation" in name}
    values["y"] = np.asarray(y, joint.dtype["y"].as_numpy_dtype)
    with warnings.catch_warnings(action="ignore"):  # a short run has unreliable rows
        return {
            "loo": be.loo(model, X, y).pointwise,
            "sensitivity": be.prior_sensitivity(model)["mean_shift"].to_numpy(),
            "joint": joint.log_prob(values).numpy(),
        }


def save():
    """Save one small model of each estimator, with its predictions, never overwriting."""
    import tensorflow_probability as tfp

    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(60, 2)), np.arange(60) % 4, np.arange(60) % 3]
    y = X.sum(axis=1) + rng.normal(size=60)
    short = {"categorical_features": [3], "n_chains": 4, "n_draws": 25, "random_state": 0}
    cases = {
        "classifier": (
            be.BayesianLogisticClassifier(class_weight="balanced", group_slopes={2: [0]}, **short),
            np.digitize(y, [1, 2]),
        ),
        "truncated": (
            be.BayesianTruncatedRegressor(
                lower=-5, noise_columns=[0, 3], smooth_columns=[0], offset_column=1, **short
            ),
            y,
        ),
        "censored": (
            be.BayesianCensoredRegressor(
                lower=0,
                group_columns=[2],
                feature_priors={0: tfp.distributions.HalfNormal(2.0)},
                **short,
            ),
            y.clip(0),
        ),
    }
    for name, (model, outcome) in cases.items():
        with warnings.catch_warnings(action="ignore"):  # the runs are short to keep the files small
            model.fit(X, outcome)
        saved = (model, X, outcome, predictions(model, X, outcome) | inspections(model, X, outcome))
        with open(FOLDER / f"format{FORMAT_VERSION}_{name}.joblib", "xb") as file:
            joblib.dump(saved, file)


if __name__ == "__main__":
    save()
