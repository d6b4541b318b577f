"""The Student-t prior."""

from dataclasses import dataclass
from typing import Any

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import Prior, TfpForm
from bayes_estimators.saving import saved_as


@saved_as("student_t", "df")
@dataclass(frozen=True)
class StudentT(Prior):
    """Student's t with unit scale."""

    df: float

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return -0.5 * (self.df + 1) * xp.log1p(u * u / self.df)

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        # The true curvature changes sign in the tails; that of the bounding parabola doesn't.
        curvature = (self.df + 1) / (self.df + u * u)
        return -u * curvature, curvature

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        return TfpForm(lambda scale: tfp.distributions.StudentT(self.df, 0.0, scale), {})
