"""The same data in any usual form gives the same fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from bayes_estimators import BayesianLogisticClassifier, BayesianTruncatedRegressor

rng = np.random.default_rng(0)
X = np.c_[rng.integers(0, 9, (60, 2)), rng.integers(0, 2, 60)].astype(float)
Y = X @ [1, -1, 2] + rng.integers(-3, 4, 60)
NAMES = ["a", "b", "flag"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def split_entries(array):
    """Store each value as two halves, which SciPy adds up."""
    half = sparse.csr_array(array / 2)
    return sparse.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape)


def frame(**dtypes):
    return lambda array: pd.DataFrame(array, range(100, 160), NAMES).astype(dtypes)


FORMS = {
    "list": np.ndarray.tolist,
    "float32": lambda array: array.astype(np.float32),
    "uint8": lambda array: array.astype(np.uint8),
    "object": lambda array: array.astype(object),
    "Fortran": np.asfortranarray,
    "strided": lambda array: array.repeat(2, axis=1)[:, ::2],
    "read-only": read_only,
    "negative zero": lambda array: np.where(array == 0, -0.0, array),
    "boolean column": frame(flag=bool),
    "nullable": frame(a="Int64", b="Float32", flag="boolean"),
    "polars": lambda array: pl.DataFrame(array, NAMES).cast({"a": pl.Int8, "flag": pl.Boolean}),
    "CSR": sparse.csr_array,
    "CSC matrix": sparse.csc_matrix,
    "COO": sparse.coo_array,
    "duplicate entries": split_entries,
}


def fit(X, y=Y, sample_weight=None, **params):
    return BayesianTruncatedRegressor(random_state=0, **params).fit(X, y, sample_weight)


@pytest.fixture(scope="module")
def clean():
    return fit(X)


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_X(clean, form):
    model = fit(FORMS[form](X))
    np.testing.assert_array_equal(model.coef_samples_, clean.coef_samples_)
    np.testing.assert_allclose(model.predict(FORMS[form](X)), clean.predict(X), atol=1e-12)


def test_a_categorical_of_numbers_is_a_number_if_asked(clean):
    model = fit(frame(a="category")(X), categorical_features=None)
    np.testing.assert_array_equal(model.coef_samples_, clean.coef_samples_)


def test_memory_mapped_X(clean, tmp_path):
    np.save(tmp_path / "X.npy", X)
    model = fit(np.load(tmp_path / "X.npy", mmap_mode="r"))
    np.testing.assert_array_equal(model.coef_samples_, clean.coef_samples_)


@pytest.mark.parametrize(
    "y", [Y.tolist(), Y.astype(int), Y.astype("f4"), pd.Series(Y, dtype="Int64"), pl.Series(Y)]
)
def test_forms_of_y(clean, y):
    np.testing.assert_array_equal(fit(X, y).coef_samples_, clean.coef_samples_)


def test_a_float32_outcome_on_a_bound_is_not_outside_it():
    y = np.float32(0.7) + (Y - Y.min()).astype("f4")
    assert float(y.min()) < 0.7
    assert np.isfinite(fit(X, y, lower=0.7).log_predictive_density(X, y)).all()


def test_row_order_and_repeats_are_the_same_as_weights():
    weight = np.arange(60) % 3
    shuffled = np.random.default_rng(0).permutation(np.arange(60).repeat(weight))
    weighted, repeated = fit(X, Y, weight), fit(X[shuffled], Y[shuffled])
    np.testing.assert_array_equal(weighted.coef_samples_, repeated.coef_samples_)


@pytest.mark.parametrize(
    "form",
    [
        lambda high: np.where(high, "yes", "no").tolist(),
        lambda high: np.where(high, 1.0, -1.0),
        lambda high: pd.Series(np.where(high, "yes", "no"), dtype="category"),
        lambda high: pd.Series(np.where(high, "yes", "no"), dtype="string"),
        lambda high: pd.Series(high, dtype="boolean"),
        lambda high: pl.Series(np.where(high, "yes", "no")),
    ],
)
def test_forms_of_labels(form):
    plain = BayesianLogisticClassifier(random_state=0).fit(X, Y > 0)
    model = BayesianLogisticClassifier(random_state=0).fit(X, form(Y > 0))
    np.testing.assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    assert model.predict(X).tolist() == list(form(plain.predict(X)))
    assert model.score(X, form(Y > 0)) == plain.score(X, Y > 0)


LETTERS = np.array(list("abcdefghi"))[X[:, 0].astype(int)]
TABLE = {"a": LETTERS, "b": X[:, 1], "flag": X[:, 2]}


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (pd.DataFrame(TABLE), ["a"]),
        (pd.DataFrame(TABLE).astype({"a": "category"}), "a"),
        (pl.DataFrame(TABLE).cast({"a": pl.Categorical}), ["a"]),
        (pd.DataFrame(TABLE).to_numpy(), [-3]),
        (pd.DataFrame(TABLE).to_numpy().tolist(), 0),
        (sparse.csr_array(X), np.array([0])),
    ],
)
def test_forms_of_group_labels(table, column):
    plain, model = fit(X, group_columns=[0]), fit(table, group_columns=column)
    np.testing.assert_allclose(model.predict(table), plain.predict(X), atol=1e-12)
