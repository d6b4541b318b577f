"""Small fits that between them use every prior, family and column role; each is made once."""

import functools
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayes_estimators import (
    BayesianCensoredRegressor,
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
)
from bayes_estimators.estimators import base

N_ROWS = 120


class Case(NamedTuple):
    model: Any
    X: Any
    y: Any
    sampled: Any  # the `Model` that the sampler was given


def _table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(40, 10, N_ROWS),
            "dose": rng.uniform(0, 2, N_ROWS),
            "member": rng.choice([2.0, 5.0], N_ROWS),
        }
    )
    line = 0.08 * (X["age"] - 40) + X["dose"] - 0.4 * X["member"] + 0.5
    return rng, X, line.to_numpy()


def _binary():
    rng, X, line = _table()
    y = np.where(rng.random(N_ROWS) < special.expit(line), "yes", "no")
    return BayesianLogisticClassifier(), X, y


def _multiclass():
    rng, X, line = _table()
    scores = np.outer(line, [-1, 0, 1]) + rng.gumbel(size=(N_ROWS, 3))
    return BayesianLogisticClassifier(), X, np.array(["a", "b", "c"])[scores.argmax(axis=1)]


def _grouped_classes():
    model, X, y = _multiclass()
    X["site"] = np.resize(list("pqrstuvw"), N_ROWS)
    return model.set_params(prior="laplace", group_columns="site"), X, y


def _sparse():
    model, X, y = _binary()
    return model, sparse.csr_array(X.to_numpy() * (X.to_numpy() > [35, 0.5, 3])), y


def _truncated():
    rng, X, line = _table()
    y = 10 + 3 * line + 2 * rng.normal(size=N_ROWS)
    seen = (y > 5) & (y < 16)
    return BayesianTruncatedRegressor(lower=5, upper=16), X[seen], y[seen]


def _horseshoe():
    model, X, y = _truncated()
    return model.set_params(prior="horseshoe", prior_scale="learn", upper=None), X, y


def _tfp_prior():
    from bayes_estimators.runtime.probability import tfp

    rng, X, _ = _table()
    y = 0.1 * X["age"].to_numpy() + X["dose"].to_numpy() + 0.7 * rng.normal(size=N_ROWS)
    prior = tfp.bijectors.Scale(3.0)(tfp.distributions.Beta(2.0, 3.0))
    return BayesianTruncatedRegressor(prior=prior, noise_scale=0.7, fit_intercept=False), X, y


def _censored():
    rng, X, line = _table()
    site, batch = rng.integers(8, size=N_ROWS), rng.integers(6, size=N_ROWS)
    y = 2 * line + rng.normal(size=8)[site] + rng.normal(size=6)[batch]
    y += np.exp(0.5 * X["dose"] - 0.1 * X["member"]).to_numpy() * rng.normal(size=N_ROWS)
    X.insert(0, "site", np.array(list("pqrstuvw"))[site])
    X["batch no."], X["limit"] = batch, rng.choice([-np.inf, -2.0, -1.0], N_ROWS)
    model = BayesianCensoredRegressor(
        prior="student_t",
        lower_column="limit",
        upper=4,
        noise_columns=["dose", "member"],
        group_columns=["site", "batch no."],
    )
    return model, X, np.clip(y, X["limit"].to_numpy(), 4)


_CLASSIFIERS = (_binary, _multiclass, _grouped_classes, _sparse)
_REGRESSORS = (_truncated, _horseshoe, _tfp_prior, _censored)
_RECIPES = {recipe.__name__[1:]: recipe for recipe in _CLASSIFIERS + _REGRESSORS}
CASES = list(_RECIPES)
CLASSIFIERS, REGRESSORS = CASES[: len(_CLASSIFIERS)], CASES[len(_CLASSIFIERS) :]


@functools.cache
def fitted(name):
    """Return a case, which its users must leave as it is."""
    model, X, y = _RECIPES[name]()
    build, built = base.prepare, []

    def spy(*arguments):
        built.append(build(*arguments))
        return built[-1]

    with mock.patch.object(base, "prepare", spy):
        model.set_params(random_state=0).fit(X, y)
    return Case(model, X, y, built[-1].start.objective.model)
