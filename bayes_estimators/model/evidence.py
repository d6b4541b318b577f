"""How wide the data need the default priors to be."""

from dataclasses import replace

import numpy as np

from bayes_estimators.arrays import Array, Matrix, cut
from bayes_estimators.data.collinearity import variance_inflation
from bayes_estimators.data.scaling import RobustUnits
from bayes_estimators.families.base import Response
from bayes_estimators.model.basins import log_mass
from bayes_estimators.model.build import build_model
from bayes_estimators.model.defaults import WEIGHT_SCALE, Widening, choose_priors
from bayes_estimators.model.existence import shows_scale
from bayes_estimators.model.mode import MAX_MATRIX, Point, inverse_root
from bayes_estimators.model.specification import Specification
from bayes_estimators.model.start import find_start, named_values
from bayes_estimators.model.table import Table
from bayes_estimators.terms.base import Term

COLLINEAR = 10.0  # the variance inflation factor from which textbooks call a column collinear
ROWS_PER_WEIGHT = 5.0  # to estimate it unaided (Vittinghoff and McCulloch 2007)
POSITIVE_EVIDENCE, STRONG_EVIDENCE = 1.0, 3.0  # log Bayes factors (Kass and Raftery 1995)
RIDGE_TILT = 8.0  # the power of 1 / sigma that offsets the ridge, if the bounds hide everything
_RUNGS = 2.0 ** np.arange(1, 13)
_MAX_WIDENINGS = 6
_ROUNDING = 1e-3  # of the information, which comes from finite differences


def settle_units(spec: Specification, table: Table) -> tuple[Table, Point | None]:
    """Let the evidence choose between the columns' two scales; also return any fit that it made.

    If the rows can't pin the weights, the prior alone bounds the predictor in a column's tail. So
    then every heavy-tailed column has two.
    """
    if all((units.tail_scales == units.scales).all() for units in table.units):
        return table, None
    point = _fit(spec, table, Widening())
    is_pinned = _is_pinned(point)
    rivals = [u.rescaled(u.rival_scales if is_pinned else u.tail_scales) for u in table.units]
    if any((a.scales != b.scales).any() for a, b in zip(rivals, table.units, strict=True)):
        rival = replace(table, units=tuple(rivals))
        other = _fit(spec, rival, Widening())
        if log_mass(other) > np.nan_to_num(log_mass(point), nan=-np.inf):
            return rival, other
    return table, point


def fit_default_priors(
    spec: Specification, table: Table, point: Point | None
) -> tuple[Point, Widening]:
    """Find how wide the default priors must be, and a typical point under them.

    `point` is the fit before any widening, if one has been made.
    """
    widening = Widening()
    point = point or _fit(spec, table, widening)
    infers_noise = point.objective.model.parameters.infers_noise
    if infers_noise and not shows_scale(point):  # perhaps only at a lesser mode, on the ridge
        line = _fit(spec, replace(table, response=Response(table.response.y)), widening)
        point = max(point, _fit(spec, table, widening, line), key=lambda each: each.value)
    # A collinear column's weight acts through what the other columns leave of it, which may be a
    # thousandth of its spread. Evidence can't see a weak effect there, but the rows may afford it.
    collinear, n_collinear = _collinear_widening(spec, table)
    if n_collinear and _can_estimate(point, n_collinear):
        point, widening = _fit(spec, table, collinear, point), collinear
    for _ in range(_MAX_WIDENINGS):
        if (wider := _widen(spec, table, point, widening)) is None:
            break
        point, widening = wider
    if infers_noise and _is_pinned(point) and (limit := _noise_limit(point)) < WEIGHT_SCALE:
        widening = widening._replace(noise_limit=limit)
        point = _fit(spec, table, widening, point)
    return point, widening


def _fit(spec: Specification, table: Table, widening: Widening, near: Point | None = None) -> Point:
    model = build_model(choose_priors(spec, table, widening), table)
    return find_start(model, None if near is None else named_values(near))


def _can_estimate(point: Point, n_weights: int) -> bool:
    """An outcome with a scale tells as much in every row; another, as its information says."""
    likelihood = point.objective.model.likelihood
    n_rows = likelihood.weight.sum() if likelihood.family.has_scale else point.expansion.information
    return bool(n_rows >= ROWS_PER_WEIGHT * n_weights)


def _is_pinned(point: Point) -> bool:
    model = point.objective.model
    n_weights = 1 + sum(term.size for term in model.readout.description.terms if term.has_weights)
    return _can_estimate(point, model.likelihood.n_vectors * n_weights)


def _collinear_widening(spec: Specification, table: Table) -> tuple[Widening, int]:
    """Return the factors that undo the variance inflation, and how many variables need one."""
    factors, shifts, centred = {}, [np.empty(0)], spec.description.constant() is not None
    for parts in _compared(spec, table):
        terms, matrices, each = zip(*parts, strict=True)
        variables = matrices[0] if len(parts) == 1 else np.vstack(matrices)
        units = RobustUnits(*np.hstack(each))
        inflation = variance_inflation(variables, units, table.weight, centred)
        collinear = inflation > COLLINEAR
        if collinear.any():
            widened = np.where(collinear, np.sqrt(inflation), 1.0)
            for term, own in zip(terms, cut(widened, [t.size for t in terms]), strict=True):
                factors[term.key] = own.max(keepdims=True) if term.has_levels else own
            # The means obey their near-dependence, and the robust centres need not.
            gaps = variables @ table.weight / table.weight.sum() - units.centres
            shifts.append((widened * gaps / units.scales)[collinear])
    shift = np.concatenate(shifts)
    return Widening(1.0, factors, float(np.linalg.norm(shift))), len(shift)


def _compared(spec: Specification, table: Table) -> list[list[tuple[Term, Matrix, RobustUnits]]]:
    """Return the sets of weights within which to seek collinearity: the dense, and each other.

    Categories join the numbers if there is room, since a product with one is collinear with it.
    """

    def fits(parts: list[tuple[Term, Matrix, RobustUnits]]) -> bool:
        return 1 < sum(part[0].size for part in parts) <= min(len(table.weight) - 1, MAX_MATRIX)

    every = zip(spec.terms, table.variables, table.units, strict=True)
    parts = [part for part in every if part[0].has_weights]
    dense = [part for part in parts if isinstance(part[1], np.ndarray)]
    others = [[part] for part in parts if not isinstance(part[1], np.ndarray)]
    sets = [dense if fits(dense) else [part for part in dense if not part[0].has_levels], *others]
    return [each for each in sets if fits(each) and not all(part[0].has_levels for part in each)]


def _widen(
    spec: Specification, table: Table, point: Point, widening: Widening
) -> tuple[Point, Widening] | None:
    """Take the most promising factor that a refit confirms, if there is one."""
    gains = log_bayes_factors(point, _RUNGS)
    # The best scale is about the weights' own size, and would still shrink them visibly. But if
    # the rows can't pin the weights, as when classes are separable, only the prior does.
    needed, room = (POSITIVE_EVIDENCE, 2) if _is_pinned(point) else (STRONG_EVIDENCE, 1)
    # Where the likelihood is all but flat, its parabola promises gains that aren't there.
    for rung in _RUNGS[np.argsort(-gains)[: np.sum(gains > needed)]]:
        wider = widening._replace(shared=widening.shared * room * rung)
        trial = _fit(spec, table, wider, point)
        if log_mass(trial) + len(trial.u) * np.log(room) > log_mass(point):
            return trial, wider
    return None


def _noise_limit(point: Point) -> float:
    """Return the scale of sigma's prior that offsets the volume of a bounded outcome's ridge.

    The line can retreat behind a bound as sigma grows, and the room that the weights have there
    grows as a high power of sigma. Under a wide prior that alone inflates them several times.
    """
    model = point.objective.model
    hidden = 1 - point.expansion.information / model.likelihood.weight.sum()
    if hidden < _ROUNDING:
        return np.inf
    return model.parameters.noise_at(point.u) / float(np.sqrt(RIDGE_TILT * hidden))


def log_bayes_factors(point: Point, factors: Array) -> Array:
    """Return the rise in log evidence if the weights' and intercept's priors were so much wider.

    It is the posterior mean of the ratio of the two priors, under the normal approximation at
    `point` with the noise held fixed. Where the likelihood levels off, so does the gain.
    """
    parameters = point.objective.model.parameters
    widened = parameters.location_mask(lambda part: part.has_weights or part.is_constant)
    location = parameters.location_mask(lambda _: True)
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
