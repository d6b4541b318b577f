"""What a fit leaves: the model's description, its draws, and the point estimates made from them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.data.rows import Rows
from bayes_estimators.diagnostics.verdict import Diagnostics
from bayes_estimators.model.description import Block, Description
from bayes_estimators.posterior.kde import mode_weights
from bayes_estimators.posterior.predictor import Predictor
from bayes_estimators.posterior.training import Training
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Draws
from bayes_estimators.terms.factor import Factor


class Selection(NamedTuple):
    """The estimator's parameters that choose the draws to predict from."""

    prediction: str = "average"
    bandwidth: float | str = "auto"
    n_draws: int | None = None


def as_matrix(draws: Draws) -> Array:
    """Return ``(draws, parameters)``."""
    return np.hstack([values.reshape(len(values), -1) for values in draws.values()])


@saved_as("posterior", "description", "draws", "statistics", "mode", "diagnostics", "training")
@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Mapping[str, Array]):
    """A mapping from each parameter's name to its read-only draws; an estimator's ``posterior_``.

    The draws are on the first axis, chain after chain, and the other axes are those of `to_arviz`.
    It holds no training row.
    """

    description: Description
    draws: Draws
    statistics: dict[str, Array]  # the sampler's, for each draw
    mode: Draws | None  # as a single draw; a hierarchical model has none
    diagnostics: Diagnostics
    training: Training
    _cache: dict[Any, Any] = field(default_factory=dict)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __post_init__(self) -> None:
        for values in (*self.draws.values(), *(self.mode or {}).values()):
            values.flags.writeable = False

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The parameters by name, in the order of the draws."""
        blocks = {block.key: block for block in self.description.blocks()}
        return {blocks[key].name: blocks[key] for key in self.draws}

    def __getitem__(self, name: str) -> Array:
        block = self.blocks[name]
        return self.draws[block.key].reshape(self.n_draws, *block.shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self.blocks)

    def __len__(self) -> int:
        return len(self.draws)

    def __repr__(self) -> str:
        return f"Posterior({self.n_draws:,} draws of {', '.join(self)})"

    @property
    def n_draws(self) -> int:
        """The number of draws over all chains."""
        return len(next(iter(self.draws.values())))

    def renamed(self, names: list[str]) -> Posterior:
        """Return the same posterior with other names for X's columns."""
        return replace(self, description=replace(self.description, names=names))

    def outcomes(self, y: Labels, rows: Rows) -> Array:
        """Encode the checked outcomes of some rows."""
        if len(y) != len(rows):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {len(rows)} and {len(y)}."
            )
        return self.description.family.encode(y, rows, self.description.y_scale)

    def point(self, selection: Selection) -> Draws:
        """Return the mean, or the mode that is selected, as a single draw."""
        if selection.prediction == "map":
            assert self.mode is not None
            return self.mode
        key = ("point", *selection[:2])
        if key not in self._cache:
            self._cache[key] = {
                name: self._average(values, selection) for name, values in self.draws.items()
            }
        return self._cache[key]

    def point_of(self, function: Callable[[Draws], Array], selection: Selection) -> Array:
        """Return the same of a function that isn't linear in the draws."""
        if selection.prediction == "map":
            return function(self.point(selection))
        return self._average(function(self.draws), selection)

    def point_by_column(self, selection: Selection) -> Array:
        """Return `point_of` for `Description.by_column`."""
        key = ("by column", *selection[:2])
        if key not in self._cache:
            self._cache[key] = self.point_of(self.description.by_column, selection)
        return self._cache[key]

    def _average(self, values: Array, selection: Selection) -> Array:
        """Weight the draws equally, or so that their mean is the KDE's mode."""
        if selection.prediction != "kde_map":
            return values.mean(axis=0, keepdims=True)
        key = ("weights", selection.bandwidth)
        if key not in self._cache:
            self._cache[key] = mode_weights(as_matrix(self.draws), selection.bandwidth)
        return np.tensordot(self._cache[key][None], values, 1)

    def predictor(self, selection: Selection, rows: Rows, shifted: bool = True) -> Predictor:
        """Arrange the selected draws, for results that describe one of these rows at a time.

        Unless `shifted`, the class weights are left out.
        """
        return self._predictor(selection, bool(self.description.is_new(rows).any()), shifted)

    def draw_predictor(self, n_draws: int | None = None, shifted: bool = True) -> Predictor:
        """Arrange this many evenly spaced draws, or all, for results that keep each one apart."""
        return self._predictor(Selection(n_draws=n_draws), False, shifted)

    def _predictor(self, selection: Selection, integrate: bool, shifted: bool) -> Predictor:
        shift = self.training.logit_shift if shifted else None
        key = (selection, integrate, shift is None)
        cached_key, predictor = self._cache.get("predictor", (None, None))
        if cached_key != key:
            predictor = Predictor.of(self.description, *self._selected(selection), integrate, shift)
            self._cache["predictor"] = key, predictor
        return predictor

    def _selected(self, selection: Selection) -> tuple[Draws, Draws]:
        """Return the selected draws, and the populations of new levels that go with them."""
        y_scale, terms = self.description.y_scale, self.description.terms
        each = {
            t.key: partial(t.population, y_scale=y_scale) for t in terms if isinstance(t, Factor)
        }
        if selection.prediction != "average":
            return self.point(selection), {k: self.point_of(f, selection) for k, f in each.items()}
        draws = self.draws
        if selection.n_draws is not None and selection.n_draws < self.n_draws:
            index = np.linspace(0, self.n_draws - 1, selection.n_draws).round().astype(int)
            draws = {name: values[index] for name, values in draws.items()}
        return draws, {key: population(draws) for key, population in each.items()}
