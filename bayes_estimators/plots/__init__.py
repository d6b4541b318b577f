"""Plots that follow scikit-learn's `Display` convention. Only drawing imports matplotlib."""

from bayes_estimators.plots.coefficients import CoefficientDisplay
from bayes_estimators.plots.groups import GroupDisplay
from bayes_estimators.plots.predictive_check import PredictiveCheckDisplay
from bayes_estimators.plots.probability import ProbabilityDisplay
from bayes_estimators.plots.regression import RegressionDisplay
from bayes_estimators.plots.traces import TraceDisplay

__all__ = [
    "CoefficientDisplay",
    "GroupDisplay",
    "PredictiveCheckDisplay",
    "ProbabilityDisplay",
    "RegressionDisplay",
    "TraceDisplay",
]
