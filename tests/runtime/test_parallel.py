"""Threads, processes and Dask workers all give the local result."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from processes import run_script
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils import Bunch
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from bayes_estimators import BayesianLogisticClassifier, log_density_scorer
from bayes_estimators.posterior.predictor import Predictor

pytestmark = pytest.mark.slow
X, Y = make_classification(200, 5, random_state=0)


def draws(seed=0, **params):
    return BayesianLogisticClassifier(random_state=seed, **params).fit(X, Y).coef_samples_


def search_scores(n_jobs):
    model, grid = BayesianLogisticClassifier(random_state=0), {"prior_scale": [0.1, 1, 3]}
    search = GridSearchCV(model, grid, scoring=log_density_scorer, n_jobs=n_jobs, refit=False)
    folds = [(train.tolist(), test.tolist()) for train, test in KFold().split(X)]
    return search.set_params(cv=folds, error_score="raise").fit(X, Y).cv_results_["mean_test_score"]


@pytest.mark.parametrize("n_chains", [5, 8, 16])
def test_n_jobs_changes_no_draw(n_chains):
    alone = draws(n_chains=n_chains)
    assert len(alone) == 500 * n_chains
    np.testing.assert_array_equal(draws(n_chains=n_chains, n_jobs=-1), alone)
    assert not np.array_equal(draws(1, n_chains=n_chains), alone)


def test_the_threads_of_blas_change_no_draw():
    data, results = make_classification(5000, 120, random_state=0), []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            results.append(BayesianLogisticClassifier(random_state=0).fit(*data).coef_samples_)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(("n_rows", "expected"), [(100, 1), (3000, 2)])
def test_only_a_long_prediction_wakes_the_threads_of_blas(monkeypatch, n_rows, expected):
    def watched(*arguments):
        seen.update(blas_threads())
        return chunk(*arguments)

    def blas_threads():
        return {library["num_threads"] for library in libraries.info()}

    X, y = make_classification(3000, 120, random_state=0)
    model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    seen, chunk, libraries = set(), Predictor.chunk, ThreadpoolController().select(user_api="blas")
    monkeypatch.setattr(Predictor, "chunk", watched)
    with threadpool_limits(2):
        model.predict_proba(X[:n_rows])
        assert (seen, blas_threads()) == ({expected}, {2})


def test_fits_from_several_threads_at_once():
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: draws(seed, n_jobs=2), range(8)))
        assert {library["num_threads"] for library in threadpool_info()} == {2}
    np.testing.assert_array_equal(together, [draws(seed) for seed in range(8)])


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_two_searches_in_a_row_and_one_fit(backend):
    with joblib.parallel_config(backend):
        first, second, groups = search_scores(2), search_scores(2), draws(n_jobs=2)
    np.testing.assert_allclose([first, second], [search_scores(None)] * 2, rtol=1e-9)
    np.testing.assert_array_equal(groups, draws())


def test_a_fit_computes_on_one_core():
    """More CPU time than wall time means a second busy thread, however fast the machine."""
    run_script("""
        import time
        from sklearn.datasets import make_classification
        from bayes_estimators import BayesianLogisticClassifier
        data = make_classification(20_000, 20, random_state=0)
        model = BayesianLogisticClassifier(random_state=0).fit(*data)
        time.sleep(0.5)
        cpu, wall = time.process_time(), time.perf_counter()
        model.set_params(n_draws=2000).fit(*data)
        assert time.process_time() - cpu < 1.3 * (time.perf_counter() - wall)
    """)


def test_a_fit_in_a_forked_child_raises():
    output, _ = run_script("""
        import multiprocessing
        from bayes_estimators import BayesianLogisticClassifier

        def fit():
            BayesianLogisticClassifier(random_state=0).fit([[0], [1]], [0, 1])

        fit()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                pool.apply_async(fit).get(timeout=60)
            except RuntimeError as error:
                print(error)
    """)
    assert "forked after TensorFlow had started" in output


@pytest.fixture(scope="module")
def client():
    sizeof.register(Bunch)(lambda _: 0)  # as the manual says
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "compute", [search_scores, lambda n_jobs: draws(n_jobs=n_jobs)], ids=["search", "chains"]
)
def test_dask_agrees_even_if_a_busy_worker_is_killed(client, compute):
    client.wait_for_workers(2)
    process_ids, killed, finished = client.run(os.getpid), [], threading.Event()

    def kill_a_busy_worker():
        while not (killed or finished.is_set()):
            for address in [name for name, tasks in client.processing().items() if tasks][:1]:
                os.kill(process_ids[address], signal.SIGKILL)
                killed.append(address)
            time.sleep(0.005)

    with ThreadPoolExecutor(1) as pool, joblib.parallel_config("dask", scatter=[X, Y]):
        killer = pool.submit(kill_a_busy_worker)
        try:
            remote = compute(2)
        finally:
            finished.set()
        killer.result()
    assert killed
    np.testing.assert_allclose(remote, compute(None), rtol=1e-9)
