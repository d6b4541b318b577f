"""From the data and what was asked for to a model and a point in the bulk of its posterior."""

from typing import NamedTuple

import numpy as np

from bayes_estimators.model.basins import Rival, heaviest_mode
from bayes_estimators.model.build import build_model
from bayes_estimators.model.defaults import (
    Widening,
    choose_units,
    fit_default_priors,
    settle_feature_units,
)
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
    table = settle_feature_units(spec, table)
    has_one_mode = spec.prior.is_log_concave and not (spec.infers_noise or len(table.noise))
    if has_one_mode and not spec.has_auto_weights:
        model = build_model(spec, table, choose_units(spec, table, Widening()))
        return Preparation(find_start(model), [], True)
    default, widening = fit_default_priors(spec, table)
    is_bounded = has_maximum(default)
    if spec.is_default and not len(table.noise):
        return Preparation(default, [], is_bounded)
    weak = named_values(default)
    del default
    log_noise = weak["noise_coef"].ravel() @ table.noise if len(table.noise) else np.zeros(1)
    precision = np.exp(2 * (log_noise.min() - log_noise))
    model = build_model(spec, table, choose_units(spec, table, widening), precision)
    if has_one_mode or spec.is_default:
        return Preparation(find_start(model, weak), [], is_bounded)
    return Preparation(*heaviest_mode(model, weak), is_bounded)
