"""A weight for each feature."""

from bayes_estimators.arrays import Array
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Term


@saved_as("linear", "columns", "prior", "scale", "centre")
class Linear(Term):
    """Columns of numbers, as they are."""

    key, symbol = "coef", "w"
    is_linear = True

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        return {"feature": [names[column] for column in self.columns]}

    def by_column(self, values: Array) -> Array:
        return values
