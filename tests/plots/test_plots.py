"""The displays, and scikit-learn's own on these estimators."""

import copy
import sys
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibrationDisplay
from sklearn.inspection import DecisionBoundaryDisplay, PartialDependenceDisplay
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from workflow_cases import CASES, CLASSIFIERS, REGRESSORS, fitted

from bayes_estimators import (
    CoefficientDisplay,
    PredictiveCheckDisplay,
    ProbabilityDisplay,
    RegressionDisplay,
    TraceDisplay,
    summary,
)
from bayes_estimators.plots.sweep import sweep


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_ydata()


@pytest.mark.parametrize("name", CASES)
def test_every_display_draws_every_model_on_the_given_axes(name):
    model, X, y, _ = fitted(name)
    figure, axes = plt.subplots(2, 2)
    curve = ProbabilityDisplay if name in CLASSIFIERS else RegressionDisplay
    displays = [
        CoefficientDisplay.from_estimator(model, ax=axes[0, 0]),
        curve.from_estimator(model, X, y, feature=1, ax=axes[0, 1]),
        PredictiveCheckDisplay.from_estimator(model, X, y, random_state=0, ax=axes[1, 0]),
        TraceDisplay.from_estimator(model, ax=axes[1, 1]),
    ]
    assert [display.ax_ for display in displays[:3]] == list(axes.flat[:3])
    assert all(display.figure_ is figure for display in displays)
    assert all(ax.has_data() for display in displays for ax in np.ravel(display.ax_))
    assert plt.get_fignums() == [figure.number]


def test_coefficients_are_summarys():
    model = fitted("multiclass").model
    options = {"odds_ratios": True, "reference_class": "b", "coverage": 0.8}
    display, table = CoefficientDisplay.from_estimator(model, **options), summary(model, **options)
    display.figure_.canvas.draw()
    assert [label.get_text() for label in display.ax_.get_yticklabels()][:2] == [
        "a, age",
        "a, dose",
    ]
    drawn = np.array(display.ax_.collections[0].get_segments())[..., 0]
    assert_allclose(drawn, table[["lower", "upper"]][:6])
    assert display.ax_.get_xscale() == "log"
    assert display.figure_ is not display.plot().figure_


def test_coefficients_keep_the_clearest():
    model = fitted("horseshoe").model
    clearest = np.argmax(np.abs(model.coef_) / model.coef_samples_.std(axis=0))
    names = CoefficientDisplay.from_estimator(model, max_weights=1).names
    assert names == [model.feature_names_in_[clearest]]


def test_traces_show_each_chain_and_mark_divergences():
    model = fitted("censored").model
    axes = plt.subplots(4, 2)[1]
    display = TraceDisplay.from_estimator(model, parameters=["noise_scale", "coef"], ax=axes)
    assert display.names == ["noise_scale", "coef[age]", "coef[dose]", "coef[member]"]
    paths = [path.get_ydata() for path in axes[0, 1].lines[: model.n_chains]]
    assert_array_equal(np.concatenate(paths), model.noise_scale_samples_)
    grid, density = axes[0, 0].lines[0].get_data()
    assert_allclose(density.sum() * (grid[1] - grid[0]), 1)
    diverging = np.zeros_like(display.diverging)
    diverging[2, 17] = True
    marks = replace(display, diverging=diverging).plot().ax_[0, 1].lines[-1]
    assert_array_equal(marks.get_xdata(), [17])
    worst = model.diagnostics_.parameter_names[model.diagnostics_.rhat.argmax()]
    assert worst in TraceDisplay.from_estimator(model).names


def test_regression_shows_the_models_predictions_at_a_typical_row():
    model, X, y, _ = fitted("censored")
    display = RegressionDisplay.from_estimator(model, X, y, feature="dose", coverage=0.5, n_lines=3)
    typical = {name: np.sort(X[name])[len(X) // 2] for name in X}
    typical |= {"site": "new", "batch no.": -1, "dose": display.grid}
    rows = type(X)(typical)
    assert_allclose(display.grid[[0, -1]], [X["dose"].min(), X["dose"].max()])
    assert_allclose(line(display.ax_, "mean of observed y"), model.predict(rows))
    features = ["age", "dose", "member"]
    population = model.intercept_samples_[0] + rows[features] @ model.coef_samples_[0, 1:4]
    assert_allclose(line(display.ax_, "population lines"), population)
    assert_allclose(display.interval, model.predict_interval(rows, 0.5))
    assert_array_equal(np.array(display.bounds)[:, 0], [typical["limit"], 4])
    assert len(display.ax_.lines) == 3 + 1 + 2


def test_probabilities_run_along_a_pipelines_own_input():
    model, X, y, _ = fitted("binary")
    X = X.to_numpy()
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, y)
    display = ProbabilityDisplay.from_estimator(pipeline, X, y)
    rows = np.tile(np.sort(X, axis=0)[len(X) // 2], (len(display.grid), 1))
    rows[:, 0] = np.linspace(X[:, 0].min(), X[:, 0].max(), len(rows))
    drawn = line(display.ax_, "yes")
    assert_allclose(drawn, pipeline.predict_proba(rows)[:, 1])
    assert ((display.interval[:, 1, 0] < drawn) & (drawn < display.interval[:, 1, 1])).all()


def test_sweep_handles_gaps_labels_and_each_kind_of_table():
    columns = {"x": [0.0, 1.5, None, 4.0], "k": ["b", "a", "a", None], "n": [1, 2, 3, 3]}
    frame = pl.DataFrame(columns)
    assert sweep(frame, "x").rows[-1].rows() == [(4.0, "a", 3)]
    assert sweep(frame, "n").rows.rows() == [(1.5, "a", n) for n in (1, 2, 3)]
    assert sweep(frame, "k").rows.rows() == [(1.5, k, 3) for k in "ab"]
    assert sweep(list(map(list, frame.rows())), 0).rows[-1].tolist() == [4.0, "a", 3]


@pytest.mark.parametrize("name", ["multiclass", *REGRESSORS[-1:]])
def test_predictive_check_counts_the_data_and_the_posteriors_simulations(name):
    model, X, y, _ = fitted(name)
    point = copy.copy(model).set_params(prediction="kde_map")
    display = PredictiveCheckDisplay.from_estimator(point, X, y, n_simulations=30, random_state=1)
    simulated = model.sample_y(X, 30, random_state=1)[:, -1]
    for counts, values in ((line(display.ax_, "observed"), y), (display.simulated[-1], simulated)):
        if name in CLASSIFIERS:
            assert_array_equal(counts, np.unique(values, return_counts=True)[1])
        else:
            assert_array_equal(counts, np.histogram(values, display.edges)[0])
    assert display.observed.sum() == len(y)
    assert point.prediction == "kde_map"


def test_errors_name_the_way_out(monkeypatch):
    classifier, (regressor, X, *_) = fitted("binary").model, fitted("censored")
    with pytest.raises(ValueError, match="Use ProbabilityDisplay"):
        RegressionDisplay.from_estimator(classifier, X)
    with pytest.raises(ValueError, match="Use RegressionDisplay"):
        ProbabilityDisplay.from_estimator(regressor, X)
    with pytest.raises(ValueError, match="'site' holds no numbers"):
        RegressionDisplay.from_estimator(regressor, X.assign(site=None))
    with pytest.raises(ValueError, match="feature names 'height'"):
        RegressionDisplay.from_estimator(regressor, X, feature="height")
    with pytest.raises(ValueError, match=r"'slope', which the model lacks.*'coef\[age\]'"):
        TraceDisplay.from_estimator(regressor, parameters="slope")
    with pytest.raises(ValueError, match=r"have shape \(3, 2\)"):
        TraceDisplay.from_estimator(regressor, parameters="coef", ax=plt.subplots(2, 2)[1])
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ModuleNotFoundError, match="pip install 'matplotlib'"):
        CoefficientDisplay.from_estimator(regressor)


def test_scikit_learns_decision_boundary_and_calibration():
    model, X, y, _ = fitted("binary")
    calibration = CalibrationDisplay.from_estimator(model, X, y, n_bins=5, strategy="quantile")
    assert_allclose(calibration.y_prob, model.predict_proba(X)[:, 1])
    X = X.to_numpy()[:, :2]
    model = clone(model).fit(X, y)
    boundary = DecisionBoundaryDisplay.from_estimator(model, X, grid_resolution=10)
    grid = np.column_stack([boundary.xx0.ravel(), boundary.xx1.ravel()])
    assert_allclose(boundary.response.ravel(), model.decision_function(grid))


@pytest.mark.parametrize("name", ["binary", "truncated"])
def test_scikit_learns_partial_dependence(name):
    model, X, *_ = fitted(name)
    display = PartialDependenceDisplay.from_estimator(model, X, ["dose"], grid_resolution=3)
    (result,) = display.pd_results
    rows = X.assign(dose=result["grid_values"][0][-1])
    expected = model.predict_proba(rows)[:, 1] if name == "binary" else model.predict(rows)
    assert_allclose(result["average"][0, -1], expected.mean())


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
@pytest.mark.parametrize(
    ("name", "display"), [("censored", RegressionDisplay), ("grouped_classes", ProbabilityDisplay)]
)
def test_displays_take_every_table_that_fit_takes(name, display, convert):
    model, X, y, _ = fitted(name)
    expected = display.from_estimator(model, X, y, feature="dose")
    found = display.from_estimator(model, convert(X), y, feature="dose")
    assert_allclose(found.interval, expected.interval)


@pytest.mark.parametrize("name", ["binary", "truncated"])
def test_a_predictive_check_counts_weights_as_rows(name):
    model, X, y, _ = fitted(name)
    weight = np.arange(len(y)) % 4
    index = np.repeat(np.arange(len(y)), weight)
    options = {"n_bins": 1, "n_simulations": 1000, "random_state": 0}
    weighted = PredictiveCheckDisplay.from_estimator(model, X, y, sample_weight=weight, **options)
    repeated = PredictiveCheckDisplay.from_estimator(model, X.iloc[index], y[index], **options)
    assert_array_equal(weighted.observed, repeated.observed)
    spread = repeated.simulated.std(axis=0).max() + 1
    for statistic in (np.mean, np.std):
        found, expected = (statistic(each.simulated, axis=0) for each in (weighted, repeated))
        assert_allclose(found, expected, atol=5 * spread * np.sqrt(2 / 1000))
