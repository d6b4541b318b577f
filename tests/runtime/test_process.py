"""The package leaves the user's program as it found it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from processes import run_script
from threadpoolctl import ThreadpoolController, threadpool_limits

from bayes_estimators.runtime.threads import single_threaded_blas

pytestmark = pytest.mark.slow


def blas_threads():
    return {info["num_threads"] for info in ThreadpoolController().select(user_api="blas").info()}


def test_blas_is_restored_when_the_first_of_two_threads_ends_first():
    entered, release = threading.Event(), threading.Event()

    def second():
        with single_threaded_blas():
            entered.set()
            release.wait(30)

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        with single_threaded_blas():
            running = pool.submit(second)
            entered.wait(30)
        assert blas_threads() == {1}
        release.set()
        running.result()
        assert blas_threads() == {2}


def test_a_session_changes_no_setting_of_the_process():
    """TensorFlow's import sets variables of its own, and that of requests a warning filter."""
    run_script("""
        import copyreg, gc, logging, multiprocessing, os, random, sys, threading, warnings
        import numpy as np, pandas, requests, sklearn.linear_model, threadpoolctl

        def settings():
            return {
                "environment": [os.environ.get(name) for name in LENT],
                "collector": (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()),
                "errors": np.geterr(),
                "random": (random.getstate(), np.random.get_state()[1].tolist()),
                "logging": (logging.root.level, list(logging.root.handlers)),
                "copying": [kind for kind in copyreg.dispatch_table if "probab" in kind.__module__],
                "start method": multiprocessing.get_start_method(allow_none=True),
                "threads": threading.enumerate(),
                "blas": [lib.num_threads for lib in libraries.lib_controllers],
                "streams": (sys.stdout, sys.stderr, os.fstat(2).st_ino),
                "filters": list(warnings.filters),
            }

        LENT = ("TF_CPP_MIN_LOG_LEVEL", "TF_OVERRIDE_GLOBAL_THREADPOOL")
        for name in LENT:
            os.environ.pop(name, None)
        libraries = threadpoolctl.ThreadpoolController()
        import bayes_estimators as be
        before = settings()
        X, y = [[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 1]
        model = be.BayesianLogisticClassifier(random_state=0, verbose=1, n_jobs=2).fit(X, y)
        model.predict_distribution(X), be.joint_distribution(model, X), be.summary(model)
        be.BayesianLogisticClassifier()
        after = settings()
        for name in before:
            assert before[name] == after[name], (name, after[name])
    """)


def test_copies_of_the_programs_own_tfp_objects_stay_deep():
    run_script("""
        import copy, pickle, sklearn, tensorflow as tf, tensorflow_probability as tfp
        from bayes_estimators import BayesianTruncatedRegressor
        prior = tfp.bijectors.Scale(3.0)(tfp.distributions.Beta(2.0, 2.0))
        model = BayesianTruncatedRegressor(prior=prior)
        for twin in (sklearn.clone(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
            assert twin.prior is not prior and twin.prior.log_prob(1.0) == prior.log_prob(1.0)
        shift = tf.Variable(1.0)
        chain = copy.deepcopy(tfp.bijectors.Chain([tfp.bijectors.Shift(shift)]))
        shift.assign(5.0)
        assert chain.forward(0.0) == 1.0
    """)


@pytest.mark.parametrize("also", ["", "sys.__stderr__ = None; os.close(2)"])
def test_a_fit_needs_no_standard_error(also):
    script = f"""
        import os, sys
        sys.stderr = None
        {also}
        from bayes_estimators import BayesianLogisticClassifier
        model = BayesianLogisticClassifier(random_state=0, verbose=1).fit([[0], [1]], [0, 1])
        print(model.diagnostics_.converged)
    """
    assert run_script(script)[0] == "True\n"


def test_what_other_threads_write_while_tensorflow_loads_is_kept():
    script = """
        import os, sys
        class Writer:
            def find_spec(self, name, *_):
                if name == "tensorflow.python":
                    os.write(2, b"the program's own line\\n")
        sys.meta_path.insert(0, Writer())
        import bayes_estimators.runtime.tensorflow
    """
    assert run_script(script)[1] == "the program's own line\n"


def test_everything_works_with_warnings_as_errors():
    script = """
        import warnings
        warnings.simplefilter("error")
        import bayes_estimators as be
        X, y = [[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 1]
        for kind in (be.BayesianLogisticClassifier, be.BayesianTruncatedRegressor):
            model = kind(random_state=0).fit(X, y)
            model.predict_distribution(X).sample(seed=(0, 0))
            joint = be.joint_distribution(model, X)
            joint.log_prob(joint.sample(seed=(0, 0)))
    """
    assert run_script(script) == ("", "")
