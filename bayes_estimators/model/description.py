"""The one description of a model, from which sampling, prediction and inspection all work."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Mask, Ops, Tensor
from bayes_estimators.data.bounds import Bounds
from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import Source
from bayes_estimators.families.base import Family
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Term
from bayes_estimators.terms.factor import Factor
from bayes_estimators.terms.offset import Offset


class Block(NamedTuple):
    """A named, labelled array of parameters: a term's coefficients, or a scale of their prior."""

    key: str  # of its draws
    name: str  # as users see it
    axes: dict[str, list[str]]  # the labels along each
    is_weight: bool = False
    is_pooled: bool = False
    is_by_output: bool = False  # whether each class has its own

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(map(len, self.axes.values()))

    def scalar_names(self) -> list[str]:
        """Name each element, such as ``coef[age]``."""
        cells = itertools.product(*self.axes.values())
        return [f"{self.name}[{', '.join(cell)}]" if cell else self.name for cell in cells]


@saved_as("description", "names", "family", "terms", "bounds", "y_centre", "y_scale", "offset")
@dataclass(frozen=True, eq=False)
class Description:
    """A family, and the terms that add up to its location and to the logarithm of its scale."""

    names: list[str]  # of X's columns
    family: Family
    terms: tuple[Term, ...]
    bounds: Bounds = field(default_factory=Bounds)
    y_centre: float = 0.0  # of the intercept's prior
    y_scale: float = 1.0  # the unit of y while sampling; sigma, unless a term infers it
    offset: Offset = field(default_factory=Offset)

    @property
    def is_hierarchical(self) -> bool:
        """Whether any prior has a scale to infer."""
        return any(term.scale_keys for term in self.terms)

    @property
    def has_reserved_columns(self) -> bool:
        """Whether X may hold labels or infinite bounds."""
        return bool(self.bounds.columns) or any(term.has_levels for term in self.terms)

    @property
    def varies_noise(self) -> bool:
        """Whether sigma differs between rows."""
        return any(term.on_log_scale and not term.is_constant for term in self.terms)

    def constant(self, on_log_scale: bool = False) -> Term | None:
        """Return the intercept, or sigma, if the model infers it."""
        found = (t for t in self.terms if t.is_constant and t.on_log_scale == on_log_scale)
        return next(found, None)

    def stored_keys(self) -> list[str]:
        """Return the keys of the draws, with the weights and the intercept first."""
        first = [term.key for term in self.terms if not (term.on_log_scale or term.is_pooled)]
        every = (key for term in self.terms for key in (term.key, *term.scale_keys))
        return list(dict.fromkeys([*first, *every]))

    def blocks(self, outputs: list[str] | None = None) -> Iterator[Block]:
        """Label every parameter; `outputs` may stand in for the family's."""
        outputs = self.family.outputs if outputs is None else outputs
        for term in self.terms:
            classes = {"class": outputs} if outputs and not term.on_log_scale else {}
            name, axes = term.public_name(term.key, self.names), classes | term.axes(self.names)
            yield Block(
                term.key, name, axes, term.has_weights, term.is_pooled, not term.on_log_scale
            )
            for key in term.scale_keys:
                yield Block(
                    key, term.public_name(key, self.names), term.scale_axes(key, self.names)
                )

    def parameter_names(self) -> list[str]:
        """Name every scalar parameter, in the order of `stored_keys`."""
        blocks = {block.key: block for block in self.blocks()}
        return [name for key in self.stored_keys() for name in blocks[key].scalar_names()]

    def learn(self, source: Source, weight: Array) -> Description:
        """Let each term take what it needs from the training rows, and drop any that is empty."""
        terms = (term.learn(source, weight) for term in self.terms)
        return replace(self, terms=tuple(term for term in terms if term.size))

    def read(self, source: Source) -> Rows:
        """Validate a table, and split it between the terms, the bounds and the offset."""
        values = tuple(term.read(source) for term in self.terms)
        return Rows(values, *self.bounds.read(source), self.offset.read(source))

    def is_new(self, rows: Rows) -> Mask:
        """Mark the rows with a level that the fit didn't see."""
        pairs = zip(self.terms, rows.values, strict=True)
        marks = [term.new_levels(values) > 0 for term, values in pairs if isinstance(term, Factor)]
        return np.any([np.zeros(len(rows), bool), *marks], axis=0)

    @property
    def centred_terms(self) -> list[Term]:
        """The terms whose centres shift the intercept."""
        return [term for term in self.terms if not term.on_log_scale and term.centre.any()]

    def intercept_mean[T: Tensor](self, xp: Ops[T], values: Mapping[str, T]) -> T | float:
        """Return the mean of the intercept's prior, given the values of `centred_terms` by key."""
        shifts = (xp.sum(values[t.key] * t.centre, axis=-1) for t in self.centred_terms)
        return self.y_centre - sum(shifts)

    def by_column(self, draws: Mapping[str, Array]) -> Array:
        """Return ``(draws, outputs, columns of X)``: each column's weight, or 0 if it has none."""
        parts = [(t.columns, t.by_column(draws[t.key])) for t in self.terms if not t.on_log_scale]
        shape = (len(draws[self.terms[0].key]), self.family.n_outputs, len(self.names))
        result = np.zeros(shape)
        result[..., self.offset.columns] = 1
        for columns, values in parts:
            if values is not None:
                if len(columns) == len(self.names):
                    return values
                result[..., columns] = values
        return result
