"""Find the high-leverage rows that act as hard constraints near a mode."""

from dataclasses import replace

import numpy as np

from bayes_estimators.arrays import Array, Indices
from bayes_estimators.model.build import Model
from bayes_estimators.model.constraints import Constraints
from bayes_estimators.model.likelihood import Likelihood
from bayes_estimators.model.mode import FAR, Point, inverse_root
from bayes_estimators.sampler.adaptation.metric import Dense

_STEEP = 30.0  # the least posterior standard deviation of a constraint's margin
_MAX_ROWS = 32
_IN_REACH = 4.0  # in posterior standard deviations
_PARALLEL = 0.9  # the cosine between two constraints that count as one, or as opposed


def constrained(point: Point) -> tuple[Model, Dense] | None:
    """Return the model in unconstrained coordinates and their metric; None if no row needs it."""
    model = point.objective.model
    likelihood, parameters = model.likelihood, model.parameters
    if any(segment.centring or segment.prior.is_transformed for segment in parameters.location):
        return None
    lengths = likelihood.location.remoteness
    far = np.flatnonzero(lengths > FAR)
    rows, normals, offsets = _margins(
        likelihood, far[np.argsort(-lengths[far])[:_MAX_ROWS]], parameters.size
    )
    while len(rows):
        weight = likelihood.weight.copy()
        weight[rows] = 0
        others = replace(model, likelihood=replace(likelihood, weight=weight))
        loose = Point(replace(point.objective, model=others), point.u)
        root = inverse_root(loose.matrix())
        spreads = np.linalg.norm(normals @ root.T, axis=1)
        axes = normals @ root.T / spreads[:, None]
        # Rows on both sides hold a weight in a narrow, smooth valley, which the metric can follow.
        is_held = ((axes @ axes.T).min(axis=1) < -_PARALLEL) | (spreads < _STEEP)
        if not is_held.any():
            break
        kept = ~np.isin(rows, rows[is_held])
        rows, normals, offsets = rows[kept], normals[kept], offsets[kept]
    else:
        return None
    near = np.flatnonzero(normals @ point.u + offsets < _IN_REACH * spreads)
    chosen: list[int] = []
    for index in near[np.argsort(-spreads[near])]:
        if np.linalg.norm(np.linalg.qr(axes[chosen].T)[0].T @ axes[index]) < _PARALLEL:
            chosen.append(index)
    if not chosen:
        return None
    softness = 1 / spreads[chosen]
    constraints = Constraints(
        normals[chosen] * softness[:, None],
        offsets[chosen] * softness,
        np.linalg.pinv(axes[chosen]).T @ root,
        softness,
    )
    metric = Dense(constraints.inside(point.u, loose.gradient), root)
    return replace(model, parameters=replace(parameters, constraints=constraints)), metric


def _margins(likelihood: Likelihood, far: Indices, size: int) -> tuple[Indices, Array, Array]:
    """Return the row, the normal and the offset of each margin that these rows keep positive."""
    parts: list[tuple[Indices, Array, Array]] = [
        (np.empty(0, int), np.empty((0, size)), np.empty(0))
    ]
    for row in far:
        contrasts, offsets = likelihood.family.margins(
            likelihood.response.take(row), len(likelihood.mixing)
        )
        if likelihood.offset is not None:
            offsets = offsets + contrasts[:, 0] * likelihood.offset[row]
        normals = np.kron(contrasts @ likelihood.mixing, likelihood.location.rows(row[None]))
        padded = np.pad(normals, [(0, 0), (0, size - normals.shape[1])])
        parts.append((np.full(len(offsets), row), padded, offsets))
    rows, normals, offsets = map(np.concatenate, zip(*parts, strict=True))
    return rows, normals, offsets
