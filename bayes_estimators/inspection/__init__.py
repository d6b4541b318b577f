"""Functions of a fitted estimator, Pipeline or search."""

from bayes_estimators.inspection.comparison import compare
from bayes_estimators.inspection.effects import marginal_effects
from bayes_estimators.inspection.export import to_arviz
from bayes_estimators.inspection.joint import joint_distribution
from bayes_estimators.inspection.leave_one_out import LooResult, loo
from bayes_estimators.inspection.scorer import log_density_scorer
from bayes_estimators.inspection.sensitivity import prior_sensitivity
from bayes_estimators.inspection.table import summary
from bayes_estimators.inspection.wrappers import unwrap

__all__ = [
    "LooResult",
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
