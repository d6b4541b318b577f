"""Bad input gets a quick error that names the cause, and an earlier fit survives it."""

import numpy as np
import pandas as pd
import pytest
import tensorflow_probability as tfp
from processes import run_script
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from bayes_estimators import BayesianCensoredRegressor as Censored
from bayes_estimators import BayesianLogisticClassifier as Classifier
from bayes_estimators import BayesianTruncatedRegressor as Truncated
from bayes_estimators.sampler import run

X = np.random.default_rng(0).normal(size=(40, 3))
Y = X.sum(axis=1) + np.random.default_rng(1).normal(size=40)
LABELS = Y > 0


def changed(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"prior": "ridge"}, "prior must be one of 'normal'.*got 'ridge'"),
        ({"prior": 3}, "prior must be one of"),
        ({"prior": tfp.distributions.Normal([0.0, 1.0], 1.0)}, "scalar distribution"),
        ({"prior": tfp.distributions.Poisson(3.0)}, "continuous; got Poisson"),
        ({"prior": tfp.distributions.Normal(0.0, -1.0)}, "no finite density"),
        ({"prior_scale": 0}, "prior_scale must be a positive.*got 0"),
        ({"prior_scale": "wide"}, "prior_scale.*'learn'"),
        ({"prior_scale": [1, 2]}, r"shape \(2,\), but X has 3"),
        ({"prior_scale": [1, -2, 1]}, r"prior_scale\[1\].*-2"),
        ({"prior_df": -1}, "prior_df"),
        ({"intercept_scale": np.nan}, "intercept_scale"),
        ({"noise_scale": -1.0}, "noise_scale"),
        ({"noise_prior_scale": np.inf}, "noise_prior_scale"),
        ({"autoscale": "no"}, "autoscale must be True or False"),
        ({"prediction": "mean"}, "prediction must be one of"),
        ({"prediction": "map", "prior": "horseshoe"}, "joint mode"),
        ({"prediction": "map", "prior_scale": "learn"}, "joint mode"),
        ({"prediction": "map", "group_columns": [0]}, "joint mode"),
        ({"kde_bandwidth": 0}, "kde_bandwidth"),
        ({"n_prediction_draws": 0}, "n_prediction_draws"),
        ({"n_chains": 0}, "n_chains"),
        ({"n_draws": 2.5}, "n_draws must be an integer"),
        ({"n_warmup": "long"}, "n_warmup"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"target_accept": 1}, "target_accept must be between 0 and 1"),
        ({"max_tree_depth": 0}, "max_tree_depth"),
        ({"lower": 2, "upper": 2}, "lower must be below upper"),
        ({"lower": np.zeros(40)}, "lower_column"),
        ({"lower": -9, "lower_column": 0}, "either lower or"),
        ({"lower_column": 0, "upper_column": 1}, "lower is not below upper in .* rows"),
        ({"group_columns": ["school"]}, "group_columns names 'school'"),
        ({"noise_columns": [3]}, "noise_columns names 3"),
        ({"group_columns": [0], "noise_columns": [0]}, "'x0' is named twice"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        Truncated(**params).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (Classifier(), (changed(X, (3, 1), np.nan), LABELS), "X contains NaN"),
        (Classifier(), (X, np.ones(40)), "only one class"),
        (Classifier(), (X, LABELS, LABELS * 1.0), "only one class"),
        (Classifier(), (X, Y), "continuous"),
        (Classifier(), (X, np.array(["a", None] * 20)), "y is missing in 20 of 40 rows"),
        (Classifier(class_weight="even"), (X, LABELS), "class_weight"),
        (Classifier(class_weight={True: -1}), (X, LABELS), "class_weight"),
        (Truncated(), (changed(X, (3, 1), np.inf), Y), "X contains infinity"),
        (Truncated(), (X, changed(Y, 3, np.nan)), "y contains NaN"),
        (Truncated(), (X, Y[:-1]), "inconsistent numbers"),
        (Truncated(), (X, Y, changed(Y**2, 5, -1)), "negative in 1 of 40 rows.*row 5"),
        (Truncated(), (X, Y, np.zeros(40)), "zero in every row"),
        (Truncated(upper=50), (X, changed(Y, [7, 9], 60)), "bounds.* 2 of 40 rows.*row 7, with 60"),
        (Censored(upper=50), (X, changed(Y, 7, 60)), "outside the bounds"),
        (Censored(lower=0), (X, np.zeros(40)), "constant at its lower bound"),
        (Truncated(lower_column=0), (changed(X - 20, (4, 0), np.nan), Y), "NaN.*row 4.*-inf"),
        (Truncated(group_columns=0), (changed(X, (4, 0), np.nan), Y), "missing.*row 4"),
        (
            Truncated(categorical_features=None),
            (pd.DataFrame({"town": ["a", "b"] * 20}), Y),
            "'town'.*categorical_features",
        ),
        (Truncated(), (pd.DataFrame({"x": Y, "day": pd.Timestamp(0)}), Y), "'day'.*times into"),
        (Truncated(), (pd.DataFrame(X).astype("Float64").mask(X > 2), Y), "X contains NaN"),
    ],
)
def test_bad_data_is_named(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_errors_come_before_tensorflow_is_imported():
    run_script("""
        import sys, numpy as np, pytest
        from bayes_estimators import *
        X, y = np.arange(8.0)[:, None], np.arange(8.0)
        for model, *data in [
            (BayesianTruncatedRegressor(), X * np.nan, y),
            (BayesianTruncatedRegressor(lower=3), X, y),
            (BayesianTruncatedRegressor(lower=9, upper=1), X, y),
            (BayesianTruncatedRegressor(noise_scale=0), X, y),
            (BayesianTruncatedRegressor(prior="flat"), X, y),
            (BayesianTruncatedRegressor(n_draws=10**9), X, y),
            (BayesianTruncatedRegressor(), X, y, -y),
            (BayesianLogisticClassifier(), X, 0 * y),
        ]:
            pytest.raises(ValueError, model.fit, *data)
        assert not {"tensorflow", "tensorflow_probability", "matplotlib"} & set(sys.modules)
    """)


@pytest.mark.parametrize(
    ("model", "shape", "y", "message"),
    [
        (Classifier(), (4004, 1), np.arange(4004) // 4, "1,001 classes"),
        (Truncated(), (40, 10**7), Y, "10,000,001 parameters.*298.0 GiB.*fewer features"),
        (Truncated(n_draws=10**5), (40, 999), Y, "need 6.0 GiB.*Lower n_draws.*536,870"),
    ],
)
def test_sizes_beyond_the_limits_are_refused(model, shape, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(sparse.csr_array(shape), y)


def test_many_outcomes_on_a_bound_point_to_the_censored_regressor():
    with pytest.warns(UserWarning, match="look censored.*BayesianCensoredRegressor") as caught:
        Truncated(lower=-1, random_state=0).fit(X, np.maximum(Y, -1))
    assert [warning.filename for warning in caught if warning.category is UserWarning] == [__file__]


def test_a_short_run_warns_with_the_parameter_and_the_remedy():
    with pytest.warns(ConvergenceWarning, match=r"size is \d+ for (coef|intercept).*raise n_draws"):
        model = Classifier(n_draws=10, random_state=0).fit(X, LABELS)
    assert not model.diagnostics_.converged
    assert model.coef_samples_.shape == (80, 1, 3)


def test_fit_runs_longer_before_it_warns():
    """One short step per draw is a slow random walk, which only a longer run mends."""
    model = Classifier(max_tree_depth=1, target_accept=0.99, random_state=0).fit(X, LABELS)
    assert model.diagnostics_.converged
    assert model.diagnostics_.thinning > 1
    assert model.coef_samples_.shape == (4000, 1, 3)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_a_failed_refit_leaves_the_earlier_fit_whole(monkeypatch, failure):
    model = Classifier(random_state=0).fit(X, LABELS)
    before = model.predict_proba(X)

    def fail(*arguments):
        raise failure

    monkeypatch.setattr(run, "sample", fail)
    with pytest.raises(failure):
        model.fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), np.arange(40) % 3)
    assert model.n_features_in_ == 3
    assert not hasattr(model, "feature_names_in_")
    assert model.classes_.tolist() == [False, True]
    np.testing.assert_array_equal(model.predict_proba(X), before)
