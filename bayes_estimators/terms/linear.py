"""A weight for each feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.normal import Normal
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Term


@saved_as("linear", "columns", "prior", "scale", "centre", "named")
@dataclass(frozen=True, kw_only=True, eq=False)
class Linear(Term):
    """Columns of numbers, as they are."""

    # The columns whose priors are their own. Each is a term of its own until the fit is done.
    named: tuple[tuple[int, Prior], ...] = ()

    is_linear = True

    @property
    def key(self) -> str:
        return "coef"

    @property
    def symbol(self) -> str:
        return self.key.replace("coef", "w")

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        return {"feature": [names[column] for column in self.columns]}

    def by_column(self, values: Array) -> Array:
        return values

    def parts(self) -> tuple[Term, ...]:
        def part(kind: type[Linear], columns: list[int], prior: Prior) -> Linear:
            at = np.searchsorted(self.columns, columns)
            return kind(columns=columns, prior=prior, scale=self.scale[at], centre=self.centre[at])

        named = [part(NamedWeight, [column], prior) for column, prior in self.named]
        rest = sorted(set(self.columns) - dict(self.named).keys())
        return (*[part(Linear, rest, self.prior)] * bool(rest), *named) if named else (self,)

    @staticmethod
    def of_parts(parts: Sequence[Linear]) -> Linear:
        """Undo `parts`."""
        columns = [column for part in parts for column in part.columns]
        order, named = np.argsort(columns), [p for p in parts if isinstance(p, NamedWeight)]
        return Linear(
            columns=sorted(columns),
            prior=next((part.prior for part in parts if part not in named), Normal()),
            scale=np.concatenate([part.scale for part in parts])[order],
            centre=np.concatenate([part.centre for part in parts])[order],
            named=tuple((part.columns[0], part.prior) for part in named),
        )


class NamedWeight(Linear):
    """One column with a prior of its own."""

    @property
    def key(self) -> str:
        return f"coef_{self.columns[0]}"
