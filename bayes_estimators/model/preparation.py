"""From the data and what was asked for to a model and a point in the bulk of its posterior."""

from typing import NamedTuple

import numpy as np

from bayes_estimators.model.basins import Rival, heaviest_mode
from bayes_estimators.model.build import build_model
from bayes_estimators.model.defaults import Widening, choose_priors
from bayes_estimators.model.evidence import fit_default_priors, settle_units
from bayes_estimators.model.existence import has_maximum
from bayes_estimators.model.mode import Point
from bayes_estimators.model.specification import Specification
from bayes_estimators.model.start import find_start, named_values
from bayes_estimators.model.table import Table


class Preparation(NamedTuple):
    """Where to start sampling, and what could make the result misleading."""

    start: Point
    rivals: list[Rival]
    has_maximum: bool


@np.errstate(all="ignore")  # trial steps may overflow; each is judged by its result
def prepare(spec: Specification, table: Table) -> Preparation:
    """Fit the default priors first: they set the automatic scales, and give a second start."""
    is_scaled, first = spec.autoscale or spec.has_auto_weights, None
    if is_scaled:
        table, first = settle_units(spec.with_default_priors(), table)
    is_log_concave = all(term.prior.is_log_concave for term in spec.weight_terms)
    has_one_mode = is_log_concave and not any(term.on_log_scale for term in spec.terms)
    if has_one_mode and not spec.has_auto_weights:
        model = build_model(choose_priors(spec, table, Widening()), table, is_scaled)
        return Preparation(find_start(model), [], True)
    default, widening = fit_default_priors(spec.with_default_priors(), table, first)
    is_bounded, varies_noise = has_maximum(default), spec.description.varies_noise
    if spec.is_default and not varies_noise:
        return Preparation(default, [], is_bounded)
    weak = named_values(default)
    log_noise = default.expansion.channels[-1] if varies_noise else np.zeros(1)
    precision = np.exp(2 * (log_noise.min() - log_noise))
    del default, first
    model = build_model(choose_priors(spec, table, widening), table, is_scaled, precision)
    if has_one_mode or spec.is_default:
        return Preparation(find_start(model, weak), [], is_bounded)
    return Preparation(*heaviest_mode(model, weak), is_bounded)
