"""Priors: one file each, on coefficients that the model has brought to unit scale."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.horseshoe import Horseshoe
from bayes_estimators.priors.laplace import Laplace
from bayes_estimators.priors.normal import Normal
from bayes_estimators.priors.student_t import StudentT
from bayes_estimators.saving import RESTORERS

if TYPE_CHECKING:
    from bayes_estimators.priors.distribution import FromDistribution

# Each is made from `prior_df` and the data's total weight.
NAMED_PRIORS: dict[str, Callable[[float, float], Prior]] = {
    "normal": lambda df, n_rows: Normal(),
    "student_t": lambda df, n_rows: StudentT(df),
    "laplace": lambda df, n_rows: Laplace(),
    "horseshoe": Horseshoe.for_rows,
}


def from_distribution(source: Any, name: str = "prior") -> FromDistribution:
    """Make a prior of a TensorFlow Probability distribution. Only this imports TensorFlow."""
    from bayes_estimators.priors.distribution import FromDistribution

    return FromDistribution.of(source, name)


RESTORERS["distribution"] = from_distribution
