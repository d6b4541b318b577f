"""scikit-learn's conventions beyond its estimator checks: routing, callbacks, wrappers, reprs."""

import inspect

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.callback import ProgressBar
from sklearn.callback._testing.callbacks import RecordingCallback
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_callback_support
from workflow_cases import CASES, fitted

import bayes_estimators as be

X, Y = make_classification(120, 5, random_state=0)
WEIGHT = np.random.default_rng(0).integers(1, 6, 120).astype(float)
ESTIMATORS = [
    be.BayesianLogisticClassifier,
    be.BayesianTruncatedRegressor,
    be.BayesianCensoredRegressor,
]


def classifier():
    return be.BayesianLogisticClassifier(random_state=0)


def test_a_pipeline_routes_weights_unasked():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FunctionTransformer(), classifier())
        pipeline.fit(X, Y, sample_weight=WEIGHT)
    assert_array_equal(pipeline[-1].coef_samples_, classifier().fit(X, Y, WEIGHT).coef_samples_)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_dict", [False, True])
def test_a_search_weights_the_scorer_as_it_does_the_log_loss(routing, in_dict):
    def scores(scorer):
        scoring = {"score": scorer, "accuracy": "accuracy"} if in_dict else scorer
        search = GridSearchCV(classifier(), {}, scoring=scoring, cv=2, refit=False)
        search.set_params(error_score="raise").fit(X, Y, sample_weight=WEIGHT)
        return search.cv_results_["mean_test_score"]

    with sklearn.config_context(enable_metadata_routing=routing):
        assert_allclose(scores(be.log_density_scorer), scores("neg_log_loss"))


def test_routed_weights_reach_the_scorer():
    train, test = np.arange(60), np.arange(60, 120)
    with sklearn.config_context(enable_metadata_routing=True):
        options = {"scoring": be.log_density_scorer, "params": {"sample_weight": WEIGHT}}
        result = cross_validate(
            classifier(), X, Y, cv=[(train, test)], return_estimator=True, **options
        )
    probabilities = result["estimator"][0].predict_proba(X[test])
    expected = -log_loss(Y[test], probabilities, sample_weight=WEIGHT[test])
    assert_allclose(result["test_score"], expected)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_callback_support(kind):
    check_callback_support(kind.__name__, kind(random_state=0))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_callbacks_follow_the_fit_and_change_no_draw(n_jobs):
    callback = RecordingCallback()
    model = classifier().set_params(n_jobs=n_jobs).set_callbacks(callback).fit(X, Y)
    ended = [entry for entry in callback.record if entry["name"] == "on_fit_task_end"]
    assert [entry["context"].task_id for entry in ended[:-1]] == list(range(20))
    assert {entry["context"].task_name for entry in ended} == {"warm-up", "sampling", "fit"}
    assert_array_equal(model.coef_samples_, classifier().fit(X, Y).coef_samples_)


@pytest.mark.parametrize("in_search", [False, True])
def test_the_progress_bar_shows_the_fit(in_search, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    model = GridSearchCV(classifier(), {"prior_scale": [1]}, cv=2) if in_search else classifier()
    model.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(X, Y)
    lines = capsys.readouterr().out.splitlines()
    assert any("BayesianLogistic" in line and "100%" in line for line in lines), lines


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: TunedThresholdClassifierCV(model, cv=2).fit(X, Y),
        lambda model: FixedThresholdClassifier(model, threshold=0.2).fit(X, Y),
        lambda model: FixedThresholdClassifier(model.fit(X, Y), threshold=0.2),
    ],
    ids=["tuned", "fixed", "fixed, already fitted"],
)
def test_functions_reach_through_thresholds(wrap):
    pipeline = make_pipeline(FunctionTransformer(np.tanh), classifier())
    wrapped, plain = wrap(clone(pipeline)), pipeline.fit(X, Y)
    assert be.summary(wrapped).equals(be.summary(plain))
    assert be.loo(wrapped, X, Y).elpd == be.loo(plain, X, Y).elpd


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "change",
    [{}, {"prediction": "map"}, {"prediction": "mean"}, {"kde_bandwidth": -1}, {"prior": 3}],
    ids=str,
)
@pytest.mark.slow
def test_the_html_repr_never_raises(name, change):
    model = fitted(name).model.__copy__().set_params(**change)
    assert "n_features_in_" in estimator_html_repr(model)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_source_of_an_estimator_can_be_read(kind):
    assert f"class {kind.__name__}(" in inspect.getsource(kind)


def test_a_refit_keeps_its_own_attributes_and_drops_stale_ones():
    model, X, y, _ = fitted("binary")
    model = clone(model).fit(X, y)
    attributes = vars(model)
    model.fit(X.to_numpy(), y)
    assert vars(model) is attributes
    assert not hasattr(model, "feature_names_in_")
