"""What a fit leaves on an estimator, and the plain form in which it is saved."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bayes_estimators.estimators.columns import Columns
from bayes_estimators.estimators.training import Training
from bayes_estimators.model.units import Units
from bayes_estimators.posterior.diagnostics import Diagnostics
from bayes_estimators.posterior.draws import Labels, Posterior

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Fitted:
    """Every part is a dataclass of arrays and plain values, and none holds a training row."""

    columns: Columns
    labels: Labels
    units: Units
    posterior: Posterior
    diagnostics: Diagnostics
    training: Training

    def to_plain(self) -> dict[str, dict[str, Any]]:
        """Return nested dictionaries, which name no class of this package."""
        return {
            name: {key: value for key, value in vars(part).items() if key != "cache"}
            for name, part in vars(self).items()
        }

    @classmethod
    def from_plain(cls, plain: dict[str, dict[str, Any]]) -> Fitted:
        """Undo `to_plain`."""
        kinds: dict[str, Any] = {field.name: field.type for field in fields(cls)}
        return cls(**{name: kinds[name](**part) for name, part in plain.items()})


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Its horseshoe ignored sigma, and its class weights were in the likelihood."""
    fitted = state["_fitted"]
    training = {
        "summary": np.array([fitted["units"]["total_weight"]]),
        "has_weighted_classes": state.get("class_weight") is not None,
    }
    return fitted | {"units": fitted["units"] | {"noise_unit": None}, "training": training}


_MIGRATIONS = {1: _from_format_1}  # from an estimator's state to its fit in the next format


def migrated(state: dict[str, Any], version: int) -> dict[str, Any]:
    """Bring a saved estimator's state to the present format; refuse one from a later release."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {version}, and this release of bayes_estimators "
            f"reads formats up to {FORMAT_VERSION}. Upgrade the package to load it."
        )
    for old in range(version, FORMAT_VERSION) if "_fitted" in state else ():
        state = state | {"_fitted": _MIGRATIONS[old](state)}
    return state
