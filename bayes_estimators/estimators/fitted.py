"""What a fit leaves on an estimator, and the plain form in which it is saved."""

from dataclasses import dataclass, fields
from typing import Any

from bayes_estimators.estimators.columns import Columns
from bayes_estimators.model.units import Units
from bayes_estimators.posterior.diagnostics import Diagnostics
from bayes_estimators.posterior.draws import Labels, Posterior

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Fitted:
    """Every part is a dataclass of arrays and plain values, and none holds a training row."""

    columns: Columns
    labels: Labels
    units: Units
    posterior: Posterior
    diagnostics: Diagnostics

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


def check_format(version: int) -> None:
    """Refuse a saved model from a later release."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {version}, and this release of bayes_estimators "
            f"reads formats up to {FORMAT_VERSION}. Upgrade the package to load it."
        )
