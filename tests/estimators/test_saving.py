"""Saved models open in later versions, anywhere, and hold no training rows."""

import pickle
import re

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from processes import run_script
from saved_models import FOLDER, inspections, load, predictions
from sklearn.base import clone

from bayes_estimators import BayesianLogisticClassifier, BayesianTruncatedRegressor
from bayes_estimators.estimators.formats import FORMAT_VERSION
from bayes_estimators.saving import SCHEMAS

FILES = sorted(FOLDER.glob("*.joblib"))


def assert_reproduces(model, X, y, expected):
    found = predictions(model, X, y) | (inspections(model, X, y) if "loo" in expected else {})
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-6, atol=1e-9, err_msg=name)


def test_every_format_has_a_model_of_each_estimator():
    for version in range(1, FORMAT_VERSION + 1):
        for name in ("classifier", "truncated", "censored"):
            assert FOLDER / f"format{version}_{name}.joblib" in FILES


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
class TestSavedFiles:
    def test_predicts_as_it_did(self, path):
        assert_reproduces(*load(path))

    def test_has_every_parameter(self, path):
        model = load(path)[0]
        assert clone(model).get_params().keys() == type(model)().get_params().keys()

    def test_round_trips_through_skops(self, path):
        model, *rest = load(path)
        if not isinstance(model.prior, str) or model.feature_priors:
            pytest.skip("skops is promised for named priors only")
        trusted = [type(model)]
        assert_reproduces(skops.io.loads(skops.io.dumps(model), trusted=trusted), *rest)

    def test_names_no_module_but_the_estimators_own(self, path):
        model, X, *_ = load(path)
        model.predict(X)
        assert set(re.findall(rb"bayes_estimators[.\w]*", pickle.dumps(model, 2))) == {
            type(model).__module__.encode()
        }


def test_the_estimators_stay_where_saved_models_look_for_them():
    assert BayesianLogisticClassifier.__module__ == "bayes_estimators.estimators.classifier"
    assert BayesianTruncatedRegressor.__module__ == "bayes_estimators.estimators.regressors"


# Changing or removing an entry needs a new format, and a migration.
FORMAT_4 = {
    "posterior": "description draws statistics mode diagnostics training",
    "description": "names family terms bounds y_centre y_scale offset",
    "diagnostics": "n_chains parameter_names rhat ess_bulk ess_tail n_divergences n_gradients "
    "n_warmup thinning step_size integrator precision missed_mass",
    "training": "summary logit_shift class_weight",
    "bounds": "lower upper lower_column upper_column",
    "bernoulli": "classes",
    "categorical": "classes",
    "truncated": "",
    "censored": "",
    "intercept": "scale",
    "linear": "columns prior scale centre named",
    "offset": "column",
    "category": "columns levels prior scale centre",
    "smooth": "columns knots bases scale",
    "slopes": "columns index levels scale slopes categories origin",
    "noise_smooth": "columns knots bases scale",
    "noise_category": "columns index levels scale centre",
    "grouping": "columns index levels scale",
    "noise_scale": "scale",
    "noise_slopes": "columns scale centre",
    "normal": "",
    "laplace": "",
    "student_t": "df",
    "horseshoe": "df global_scale follows_noise",
    "learned": "base hyperprior_scale name",
}


def test_the_schema_is_that_of_the_format():
    found = {kind: " ".join(keys) for kind, keys in SCHEMAS.values()}
    assert {kind: found[kind] for kind in FORMAT_4} == FORMAT_4


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bayes_estimators.estimators.formats.FORMAT_VERSION", FORMAT_VERSION + 1)
        saved = pickle.dumps(BayesianLogisticClassifier())
    with pytest.raises(ValueError, match=f"format {FORMAT_VERSION + 1}.*Upgrade"):
        pickle.loads(saved)


def test_holds_no_training_rows(rng):
    X = rng.normal(size=(300, 2))
    y = X.sum(axis=1) + rng.normal(size=300)
    saved = pickle.dumps(BayesianTruncatedRegressor(random_state=0).fit(X, y))
    assert not any(value.tobytes() in saved for value in [*X.ravel(), *y[np.argsort(y)[-20:]]])


@pytest.mark.slow
def test_predicts_in_a_process_without_tensorflow(rng, tmp_path):
    X = pd.DataFrame({"size": rng.normal(size=80), "shop": list("abcd") * 20})
    y = np.where(X["size"] + rng.normal(size=80) > 0, "yes", "no")
    model = BayesianLogisticClassifier(group_columns=["shop"], random_state=0).fit(X, y)
    joblib.dump((model, X, model.predict_proba(X)), tmp_path / "model.joblib")
    script = """
        import sys, joblib, numpy as np
        model, X, expected = joblib.load(sys.argv[1])
        np.testing.assert_allclose(model.predict_proba(X), expected)
        model.set_params(prediction="kde_map").predict(X)
        assert "tensorflow" not in sys.modules
    """
    run_script(script, tmp_path / "model.joblib")


def test_the_prior_is_that_of_the_fit_whatever_is_set_later():
    model, X, y, expected = load(FOLDER / "format1_horseshoe.joblib")
    model = pickle.loads(pickle.dumps(model.set_params(prior="laplace")))
    np.testing.assert_allclose(inspections(model, X, y)["joint"], expected["joint"])
