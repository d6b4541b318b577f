"""Default priors, which steady a fit where the data are silent and yield where they speak."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.data.scaling import RobustUnits
from bayes_estimators.model.description import Description
from bayes_estimators.model.specification import Specification
from bayes_estimators.model.table import Table
from bayes_estimators.terms.base import Defaults, Term

WEIGHT_SCALE = 2.5  # in robust units; also of the half-normal priors of sigma and of a grouping
INTERCEPT_RATIO = 2.0  # the intercept's scale over the weights'


class Widening(NamedTuple):
    """Factors on the default scales."""

    shared: float = 1.0  # for all weights and the intercept
    by_variable: Mapping[str, Array] = {}  # by the term's key
    off_centre: float = 0.0  # what collinear weights can add at the centres, in a weight's scale
    noise_limit: float = np.inf  # the widest scale for sigma's prior, in the unit of y


def choose_priors(spec: Specification, table: Table, widening: Widening) -> Description:
    """Turn each scale, given or automatic, into the user's units."""
    unit, defaults = table.y_spread, _defaults(spec, table, widening)
    y_scale = float(spec.noise_scale or unit)
    noise_unit = unit if spec.autoscale or spec.has_auto_weights else 1.0
    intercept = spec.description.constant()
    is_centred = spec.autoscale or (intercept is not None and np.isnan(intercept.scale).all())

    def resolved(term: Term, units: RobustUnits) -> Term:
        auto = term.default_scale(defaults) * widening.by_variable.get(term.key, 1.0) / units.scales
        keeps_centres = is_centred or term.on_log_scale or term.has_levels
        return replace(
            term,
            prior=term.prior.given_noise(y_scale / noise_unit),
            scale=np.where(np.isnan(term.scale), auto, _given(spec, term, units, unit)),
            centre=units.centres if keeps_centres else np.zeros(term.size),
        )

    terms = tuple(map(resolved, spec.terms, table.units, strict=True))
    y_centre = table.y_centre if is_centred else 0.0
    return replace(spec.description, terms=terms, y_centre=y_centre, y_scale=y_scale)


def _given(spec: Specification, term: Term, units: RobustUnits, unit: float) -> Array:
    """Return the scales that were given as numbers, in the user's units."""
    is_literal = term.prior.is_literal or not spec.autoscale
    return term.scale * (1.0 if is_literal else unit / units.scales)


def _defaults(spec: Specification, table: Table, widening: Widening) -> Defaults:
    unit, variance = table.y_spread, sum(units.variances.sum() for units in table.units)
    weight = WEIGHT_SCALE
    if variance > 0:
        weight = min(weight, spec.description.family.predictor_budget / np.sqrt(variance))
    typical = WEIGHT_SCALE * widening.shared
    for term, units in zip(spec.terms, table.units, strict=True):
        # Steep slopes need room for the intercept that goes with them.
        if term.has_weights and not (term.prior.is_literal or np.isnan(term.scale).all()):
            sizes = _given(spec, term, units, unit) * units.scales / unit
            typical = max(typical, float(np.nanmedian(sizes)))
    # A given prior may hold the weights back, and then sigma must be free to explain their part.
    is_free = all(np.isnan(term.scale).all() for term in spec.weight_terms)
    return Defaults(
        weight=unit * weight * widening.shared,
        intercept=unit * typical * np.hypot(INTERCEPT_RATIO, widening.off_centre),
        spread=unit * WEIGHT_SCALE,
        noise=unit * min(WEIGHT_SCALE, widening.noise_limit if is_free else np.inf),
    )
