"""The tasks that are timed from the interpreter's start to its exit."""

from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV

from benchmarks import Unavailable
from benchmarks.speed import ours, peers
from benchmarks.speed.peers.problem import standardise
from benchmarks.speed.workloads import CLASSIFIER, Workload

PRIOR_SCALES = [0.1, 0.3, 1.0, 3.0, 10.0]
N_FOLDS = 5


class PeerClassifier(ClassifierMixin, BaseEstimator):
    """A thin wrapper round a peer, which compiles once per shape. It predicts two classes."""

    def __init__(self, peer: str, random_state: int, prior_scale: float = 2.5) -> None:
        self.peer = peer
        self.random_state = random_state
        self.prior_scale = prior_scale

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        problem, units = standardise(X, y, CLASSIFIER, {"prior_scale": self.prior_scale})
        draws = peers.prepare(self.peer, problem)(self.random_state)
        self.classes_, self.draws_ = np.unique(y), units.restore(draws.parameters)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        logits = self.draws_["coef"] @ X.T + self.draws_["intercept"][..., None]
        return self.classes_[(expit(logits).mean(axis=(0, 1)) > 0.5).astype(int)]


def perform(workload: Workload, sampler: str, seed: int) -> None:
    if sampler == ours.NAME:
        model = ours.make_estimator(workload, seed)
    elif sampler.startswith("numpyro"):
        model = PeerClassifier(sampler, seed)
    else:
        # Stan's executable outlives the process, and the other adapters compile on every fit.
        raise Unavailable("only NumPyro is timed as a whole process")
    if workload.task == "grid_search":
        model = GridSearchCV(model, {"prior_scale": PRIOR_SCALES}, cv=N_FOLDS, error_score="raise")
    model.fit(*workload.make_data())
