"""Full Bayesian inference as ordinary scikit-learn estimators."""

from bayes_estimators.diagnostics.verdict import Diagnostics
from bayes_estimators.estimators.classifier import BayesianLogisticClassifier
from bayes_estimators.estimators.regressors import (
    BayesianCensoredRegressor,
    BayesianTruncatedRegressor,
)
from bayes_estimators.inspection import (
    LooResult,
    compare,
    joint_distribution,
    log_density_scorer,
    loo,
    marginal_effects,
    prior_sensitivity,
    summary,
    to_arviz,
    unwrap,
)
from bayes_estimators.plots import (
    CoefficientDisplay,
    GroupDisplay,
    PredictiveCheckDisplay,
    ProbabilityDisplay,
    RegressionDisplay,
    TraceDisplay,
)

__all__ = [
    "BayesianCensoredRegressor",
    "BayesianLogisticClassifier",
    "BayesianTruncatedRegressor",
    "CoefficientDisplay",
    "Diagnostics",
    "GroupDisplay",
    "LooResult",
    "PredictiveCheckDisplay",
    "ProbabilityDisplay",
    "RegressionDisplay",
    "TraceDisplay",
    "compare",
    "joint_distribution",
    "log_density_scorer",
    "loo",
    "marginal_effects",
    "prior_sensitivity",
    "summary",
    "to_arviz",
    "unwrap",
]
