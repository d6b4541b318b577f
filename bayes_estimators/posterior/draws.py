"""What a fit stores: named draws in the user's units, and the point estimates made from them."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.posterior.kde import mode_weights

Draws = dict[str, Array]
"""Parameters by name, each with a leading axis of draws, chain after chain.

``coef`` is ``(draws, outputs, features)``, ``intercept`` is ``(draws, outputs)`` and
``group_intercept_<i>`` is ``(draws, outputs, levels)``; there is one output unless there are three
classes or more. ``noise_coef`` is ``(draws, columns)``, and every ``*_scale`` is ``(draws,)``.
A parameter that the model lacks is absent.
"""


def as_matrix(draws: Draws) -> Array:
    """Return ``(draws, parameters)``, in the order of `parameter_names`."""
    return np.hstack([values.reshape(len(values), -1) for values in draws.values()])


@dataclass(frozen=True)
class Labels:
    """What the axes of the draws stand for."""

    features: list[str]
    classes: list[str]  # empty unless there are three or more
    noise_columns: list[str]
    groups: dict[str, list[str]]  # each grouping's levels

    def axes(self, key: str) -> tuple[str, dict[str, list[str]]]:
        """Return a parameter's public name, and the labels along each of its axes by name."""
        classes = {"class": self.classes} if self.classes else {}
        if key.startswith("group_"):
            kind, _, index = key.rpartition("_")
            group = list(self.groups)[int(index)]
            levels = (
                {**classes, f"{group}_level": self.groups[group]}
                if kind == "group_intercept"
                else {}
            )
            return f"{kind}_{group}", levels
        return key, {
            "coef": {**classes, "feature": self.features},
            "intercept": classes,
            "noise_coef": {"noise_column": self.noise_columns},
        }.get(key, {})

    def parameter_names(self, draws: Draws) -> list[str]:
        """Name every scalar parameter, such as ``coef[age]``."""
        names = []
        for key in draws:
            name, axes = self.axes(key)
            cells = itertools.product(*axes.values())
            names += [f"{name}[{', '.join(cell)}]" if cell else name for cell in cells]
        return names


@dataclass(frozen=True)
class Posterior:
    """The draws, the sampler's statistics for each, and the mode if the model has one."""

    draws: Draws
    statistics: dict[str, Array]
    mode: Draws | None
    # Results that follow from the fields above; never saved.
    cache: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def n_draws(self) -> int:
        """The number of draws over all chains."""
        return len(self.draws["coef"])

    def thinned(self, n_draws: int | None) -> Draws:
        """Return this many evenly spaced draws, or all of them."""
        if n_draws is None or n_draws >= self.n_draws:
            return self.draws
        index = np.linspace(0, self.n_draws - 1, n_draws).round().astype(int)
        return {name: values[index] for name, values in self.draws.items()}

    def point_weights(self, prediction: str, bandwidth: float | str) -> Array:
        """Return the weights under which the draws' mean is the mean, or the KDE's mode."""
        if prediction != "kde_map":
            return np.full(self.n_draws, 1 / self.n_draws)
        if ("weights", bandwidth) not in self.cache:
            self.cache["weights", bandwidth] = mode_weights(as_matrix(self.draws), bandwidth)
        return self.cache["weights", bandwidth]

    def point(self, prediction: str, bandwidth: float | str) -> Draws:
        """Return the mean, or the mode that `prediction` names, as a single draw."""
        if prediction == "map":
            assert self.mode is not None
            return self.mode
        key = ("point", prediction, bandwidth)
        if key not in self.cache:
            weights = self.point_weights(prediction, bandwidth)
            self.cache[key] = {
                name: np.tensordot(weights[None], values, 1) for name, values in self.draws.items()
            }
        return self.cache[key]
