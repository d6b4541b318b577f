"""Priors: one file each, on coefficients that the model has brought to unit scale."""

from collections.abc import Callable

from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.horseshoe import Horseshoe
from bayes_estimators.priors.laplace import Laplace
from bayes_estimators.priors.normal import Normal
from bayes_estimators.priors.student_t import StudentT

# Each is made from `prior_df` and the data's total weight.
NAMED_PRIORS: dict[str, Callable[[float, float], Prior]] = {
    "normal": lambda df, n_rows: Normal(),
    "student_t": lambda df, n_rows: StudentT(df),
    "laplace": lambda df, n_rows: Laplace(),
    "horseshoe": Horseshoe.for_rows,
}
