"""Default priors, which steady a fit where the data are silent and yield where they speak."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, chunks
from bayes_estimators.families.base import Response
from bayes_estimators.model.basins import log_mass
from bayes_estimators.model.build import build_model
from bayes_estimators.model.existence import shows_scale
from bayes_estimators.model.mode import MAX_MATRIX, Point, inverse_root
from bayes_estimators.model.specification import Specification
from bayes_estimators.model.start import find_start, named_values
from bayes_estimators.model.table import Table
from bayes_estimators.model.units import Units

WEIGHT_SCALE = 2.5  # in robust units; also of the half-normal priors of sigma and of a grouping
INTERCEPT_RATIO = 2.0  # the intercept's scale over the weights'
LOGIT_BUDGET = 7.0  # the most prior standard deviation that all weights together give a logit
COLLINEAR = 10.0  # the variance inflation factor from which textbooks call a column collinear
ROWS_PER_WEIGHT = 5.0  # to estimate it unaided (Vittinghoff and McCulloch 2007)
POSITIVE_EVIDENCE, STRONG_EVIDENCE = 1.0, 3.0  # log Bayes factors (Kass and Raftery 1995)
RIDGE_TILT = 8.0  # the power of 1 / sigma that offsets the ridge, if the bounds hide everything
_RUNGS = 2.0 ** np.arange(1, 13)
_MAX_WIDENINGS = 6
_ROUNDING = 1e-3  # of the information, which comes from finite differences
_SINGULAR = 1e-13  # of the largest eigenvalue; a smaller one is an exact dependence, and rounding


class Widening(NamedTuple):
    """Factors on the default scales."""

    shared: float = 1.0  # for all weights and the intercept
    by_column: Array | float = 1.0
    off_centre: float = 0.0  # what collinear weights can add at the centres, in a weight's scale
    noise_limit: float = np.inf  # the widest scale for sigma's prior, in the unit of y


def choose_units(spec: Specification, table: Table, widening: Widening) -> Units:
    """Turn each scale, given or automatic, into the user's units."""
    centres, scales, variances, *_ = table.feature_units
    unit = table.y_spread
    given_unit = unit if spec.autoscale else 1.0
    base = WEIGHT_SCALE
    if spec.n_classes and variances.sum() > 0:
        base = min(base, LOGIT_BUDGET / np.sqrt(variances.sum()))
    weights, typical = np.ones_like(scales), WEIGHT_SCALE * widening.shared
    if spec.prior_scale is not None:
        is_auto = np.isnan(spec.prior_scale)
        given = spec.prior_scale * (unit / scales if spec.autoscale else 1.0)
        auto = base * widening.shared * widening.by_column * unit / scales
        weights = np.where(is_auto, auto, given)
        if not is_auto.all():  # steep slopes need room for the intercept that goes with them
            typical = max(typical, np.median((given * scales / unit)[~is_auto]))

    def resolved(scale: float, default: float) -> float:
        return float(default * unit if np.isnan(scale) else scale * given_unit)

    # A given prior may hold the weights back, and then sigma must be free to explain their part.
    is_free = spec.prior_scale is not None and np.isnan(spec.prior_scale).all()
    noise_default = min(WEIGHT_SCALE, widening.noise_limit if is_free else np.inf)
    intercept = spec.intercept_scale or 0.0
    intercept_ratio = np.hypot(INTERCEPT_RATIO, widening.off_centre)
    is_centred = spec.autoscale or np.isnan(intercept)
    return Units(
        y_centre=table.y_centre if is_centred else 0.0,
        y_scale=float(spec.noise_scale or unit),
        feature_centres=centres if is_centred else np.zeros_like(centres),
        weight_scales=weights,
        intercept_scale=resolved(intercept, intercept_ratio * typical),
        noise_prior_scale=resolved(spec.noise_prior_scale, noise_default),
        noise_centres=table.noise_centres,
        noise_scales=table.noise_scales,
        group_prior_scale=resolved(spec.group_prior_scale, WEIGHT_SCALE),
        total_weight=float(table.weight.sum()),
        noise_unit=None if spec.n_classes else unit if spec.has_auto_weights else given_unit,
    )


def settle_feature_units(spec: Specification, table: Table) -> Table:
    """Let the evidence choose between the columns' two scales, where they have two.

    If the rows can't pin the weights, the prior alone bounds the predictor in a column's tail. So
    then every heavy-tailed column has two.
    """
    units = table.feature_units
    is_literal = not (spec.autoscale or spec.has_auto_weights)
    if is_literal or (units.tail_scales == units.scales).all():
        return table
    spec = spec.with_default_priors(len(units.scales))

    def fit(table: Table) -> Point:
        return find_start(build_model(spec, table, choose_units(spec, table, Widening())))

    point = fit(table)
    n_rows = point.expansion.information if spec.n_classes else table.weight.sum()
    scales = units.rival_scales if n_rows >= ROWS_PER_WEIGHT * len(point.u) else units.tail_scales
    if (scales == units.scales).all():
        return table
    rival = replace(table, feature_units=units.rescaled(scales))
    return rival if log_mass(fit(rival)) > np.nan_to_num(log_mass(point), nan=-np.inf) else table


def fit_default_priors(spec: Specification, table: Table) -> tuple[Point, Widening]:
    """Find how wide the default priors must be, and a typical point under them."""
    spec = spec.with_default_priors(table.features.shape[0])

    def refit(widening: Widening, values: dict[str, Array] | None = None) -> Point:
        return find_start(build_model(spec, table, choose_units(spec, table, widening)), values)

    def can_estimate(point: Point, n_weights: int) -> bool:
        n_rows = point.expansion.information if spec.n_classes else table.weight.sum()
        return bool(n_rows >= ROWS_PER_WEIGHT * n_weights)

    widening, n_weights = Widening(), table.features.shape[0] + 1
    point = refit(widening)
    if spec.infers_noise and not shows_scale(point):  # perhaps only at a lesser mode, on the ridge
        unbounded = replace(table, response=Response(table.response.y))
        line = find_start(build_model(spec, unbounded, choose_units(spec, table, widening)))
        point = max(point, refit(widening, named_values(line)), key=lambda each: each.value)
    # A collinear column's weight acts through what the other columns leave of it, which may be a
    # thousandth of its spread. Evidence can't see a weak effect there, but the rows may afford it.
    inflation = variance_inflation(table, spec.intercept_scale is not None)
    collinear = inflation > COLLINEAR
    if collinear.any() and can_estimate(point, int(collinear.sum())):
        factors = np.where(collinear, np.sqrt(inflation), 1.0)
        # The columns' means obey their near-dependence, and their robust centres need not.
        centres, scales, *_ = table.feature_units
        gaps = (table.features @ table.weight / table.weight.sum() - centres) / scales
        off_centre = np.linalg.norm((factors * gaps)[collinear])
        widening = Widening(1.0, factors, float(off_centre))
        point = refit(widening, named_values(point))
    for _ in range(_MAX_WIDENINGS):
        gains = log_bayes_factors(point, _RUNGS)
        # The best scale is about the weights' own size, and would still shrink them visibly. But
        # if the rows can't pin the weights, as when classes are separable, only the prior does.
        is_pinned = can_estimate(point, point.objective.model.likelihood.n_vectors * n_weights)
        needed, room = (POSITIVE_EVIDENCE, 2) if is_pinned else (STRONG_EVIDENCE, 1)
        # Where the likelihood is all but flat, its parabola promises gains that a refit disproves.
        for rung in _RUNGS[np.argsort(-gains)[: np.sum(gains > needed)]]:
            wider = widening._replace(shared=widening.shared * room * rung)
            trial = refit(wider, named_values(point))
            if log_mass(trial) + len(trial.u) * np.log(room) > log_mass(point):
                point, widening = trial, wider
                break
        else:
            break
    if spec.infers_noise and can_estimate(point, n_weights):
        limit = _noise_limit(point, table)
        if limit < WEIGHT_SCALE:
            widening = widening._replace(noise_limit=limit)
            point = refit(widening, named_values(point))
    return point, widening


def _noise_limit(point: Point, table: Table) -> float:
    """Return the scale of sigma's prior that offsets the volume of a bounded outcome's ridge.

    The line can retreat behind a bound as sigma grows, and the room that the weights have there
    grows as a high power of sigma. Under a wide prior that alone inflates them several times.
    """
    hidden = 1 - point.expansion.information / table.weight.sum()
    if hidden < _ROUNDING:
        return np.inf
    sigma = named_values(point)["noise_scale"].item()
    return float(sigma / table.y_spread / np.sqrt(RIDGE_TILT * hidden))


def variance_inflation(table: Table, centred: bool) -> Array:
    """Return each column's variance over what is left after regressing it on the others.

    Exact dependences, such as a full set of dummies, don't count: no data could resolve them.
    """
    features, scales = table.features, table.feature_units.scales
    (p, n), share = features.shape, table.weight / table.weight.sum()
    if not 1 < p <= min(n - 1, MAX_MATRIX):
        return np.ones(p)
    if sparse.issparse(features):
        scaled = sparse.diags_array(1 / scales) @ features
        mean, products = scaled @ share, ((scaled * share) @ scaled.T).toarray()
    else:
        mean, products = np.zeros(p), np.zeros((p, p))
        for rows in chunks(n, min(p, 128)):
            block = (features[:, rows] - table.feature_units.centres[:, None]) / scales[:, None]
            mean += block @ share[rows]
            block *= np.sqrt(share[rows])
            products += block @ block.T
    covariance = products - centred * np.outer(mean, mean)
    varies = np.diag(covariance) > _SINGULAR * np.diag(products)
    spread = np.sqrt(np.where(varies, np.diag(covariance), np.inf))
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    resolved = values > _SINGULAR * values[-1]
    return vectors[:, resolved] ** 2 @ (1 / values[resolved])


def log_bayes_factors(point: Point, factors: Array) -> Array:
    """Return the rise in log evidence if the weights' and intercept's priors were so much wider.

    It is the posterior mean of the ratio of the two priors, under the normal approximation at
    `point` with the noise held fixed. Where the likelihood levels off, so does the gain.
    """
    parameters = point.objective.model.parameters
    widened = parameters.mask("intercept", "coef")
    location = parameters.mask(*(term.name for term in parameters.location))
    if len(location) > MAX_MATRIX:
        variances, means = 1 / point.diagonal()[widened], point.u[widened]
    else:
        root = inverse_root(point.matrix()[np.ix_(location, location)])
        part = root[:, widened[location]]
        variances, axes = np.linalg.eigh(part.T @ part)
        means = (point.u[widened] + root @ point.gradient[location] @ part) @ axes
    factors = factors[:, None]
    left = 1 - np.minimum(variances, 1) * (1 - factors**-2)
    return 0.5 * ((1 - factors**-2) * means**2 / left - np.log(factors**2 * left)).sum(axis=1)
