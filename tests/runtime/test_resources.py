"""Compilations, memory, interruptions and output."""

import gc
import signal
import threading
import tracemalloc

import numpy as np
import psutil
import pytest
import sklearn
from processes import run_script
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.model_selection import GridSearchCV

from bayes_estimators import BayesianLogisticClassifier, BayesianTruncatedRegressor
from bayes_estimators.model import layout
from bayes_estimators.runtime import program


def compilations():
    return program._trace.cache_info().misses


def resident_megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 2**20


@pytest.mark.slow
def test_a_grid_search_compiles_at_most_twice():
    before, grid = compilations(), {"prior_scale": [0.03, 0.1, 0.3, 1, 3]}
    search = GridSearchCV(BayesianLogisticClassifier(random_state=0), grid, error_score="raise")
    search.fit(*load_breast_cancer(return_X_y=True))
    assert compilations() - before <= 2


@pytest.mark.slow
def test_a_learning_curve_on_a_small_table_compiles_once():
    before, (X, y) = compilations(), make_classification(1000, 13, random_state=0)
    for n_rows in (300, 450, 700, 1000):
        BayesianLogisticClassifier(random_state=0).fit(X[:n_rows], y[:n_rows])
    assert compilations() - before == 1


def test_five_folds_and_the_refit_span_two_sizes_at_most():
    sizes = np.array([layout.bucket(n) for n in range(20_000)])
    assert (sizes >= np.arange(20_000)).all()
    rank, n = np.unique(sizes, return_inverse=True)[1], np.arange(20_000)
    assert (rank - rank[4 * n // 5]).max() == 1


@pytest.mark.slow
def test_200_fits_of_mixed_shapes_keep_memory_flat(rng, monkeypatch):
    """A program takes over 10 MB, and here 10 more are compiled once the cache is full."""
    monkeypatch.setattr(program, "_trace", program.functools.lru_cache(2)(program.Program))

    def fit_shapes(widths):
        for width in widths:
            for n_rows in rng.integers(60, 250, 14):
                X = rng.normal(size=(n_rows, width))
                BayesianLogisticClassifier(random_state=0).fit(X, rng.random(n_rows) < 0.5)
            gc.collect()

    fit_shapes(range(1, 6))
    before = resident_megabytes()
    fit_shapes(range(6, 16))
    assert compilations() == 15
    assert resident_megabytes() - before < 60


@pytest.mark.slow
def test_prediction_stays_within_working_memory(rng):
    X = rng.normal(size=(2000, 2))
    y = np.clip(X[:, 0] + rng.normal(size=2000), -8, 8)
    model = BayesianTruncatedRegressor(lower=-9, upper=9, random_state=0).fit(X[:200], y[:200])
    model.predict(X[:1])
    with sklearn.config_context(working_memory=4):
        tracemalloc.start()
        model.predict(X, return_std=True)
        model.predict_interval(X[:300])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * 2**20


def test_an_oversized_model_is_refused_under_a_memory_cap():
    run_script("""
        import resource, numpy as np, psutil, pytest
        from scipy import sparse
        from bayes_estimators import BayesianLogisticClassifier
        cap = psutil.Process().memory_info().vms + 200 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        X = sparse.eye(1000, 2**24, format="csr")
        with pytest.raises(ValueError, match="GiB"):
            BayesianLogisticClassifier().fit(X, np.arange(1000) % 9)
    """)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.slow
def test_ctrl_c_stops_every_thread_early(monkeypatch, request, n_jobs):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    call, calls = program.Program.__call__, []

    def interrupt_the_tenth(self, *arguments):
        calls.append(None)
        if len(calls) == 10:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return call(self, *arguments)

    monkeypatch.setattr(program.Program, "__call__", interrupt_the_tenth)
    n_threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        BayesianLogisticClassifier(n_draws=200_000, n_jobs=n_jobs).fit(*make_classification(2000))
    assert len(calls) < 80  # of more than 800
    assert threading.active_count() <= n_threads


@pytest.mark.slow
def test_a_default_fit_prints_nothing():
    script = """
        from bayes_estimators import BayesianLogisticClassifier
        BayesianLogisticClassifier(random_state=0).fit([[0], [1]], [0, 1])
    """
    assert run_script(script) == ("", "")


@pytest.mark.slow
def test_a_fit_leaves_keras_to_be_loaded_on_first_use():
    run_script("""
        import sys
        from bayes_estimators import BayesianLogisticClassifier
        BayesianLogisticClassifier(random_state=0).fit([[0], [1]], [0, 1])
        assert not any(name.startswith("keras") for name in sys.modules)
        import tensorflow as tf
        weight = tf.Variable(1.0)
        tf.keras.optimizers.SGD(0.25).apply_gradients([(tf.constant(2.0), weight)])
        assert weight == 0.5
    """)


def test_verbose_shows_divergences_and_time_left(capsys):
    BayesianLogisticClassifier(verbose=1, n_jobs=2, random_state=0).fit([[0], [1]], [0, 1])
    last = capsys.readouterr().err.rsplit("\r")[-1]
    assert "100%" in last
    assert "<00:00" in last
    assert "divergences=0" in last
