"""The problem of a model with categories, named priors, an offset, varying slopes or smooths.

Unlike `standardise`, this reads the bases, centres and scales from a fitted model's description,
so agreement between the posteriors tests the samplers alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.speed.peers.problem import Levels, Problem, Smooths, VaryingSlopes


@dataclass(frozen=True)
class TermUnits:
    """The way back from a peer's draws to those that the estimator stores."""

    description: Any

    def restore(self, standard: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        description, draws = self.description, {}
        chains = standard["intercept"].shape[:2]
        standard = {
            k: np.reshape(v, (np.prod(chains), -1)).astype(float) for k, v in standard.items()
        }
        for term in description.terms:
            if term.is_constant:
                draws[term.key] = description.y_scale * standard[term.key][:, None]
                continue
            values = standard[term.key][:, None]
            if term.is_linear:
                means, scales = _named_normals(term)
                draws[term.key] = means + values * scales
            else:
                draws[term.key] = term.from_sampled(values, description.y_scale)
            if term.scale_keys:
                hyper = np.log(standard[f"{term.key}_scales"])
                if term.has_levels:
                    hyper = np.c_[hyper, np.arctanh(2 * standard[f"{term.key}_beta"] - 1)]
                draws |= term.scales_from(hyper)
        shifts = sum(draws[term.key] @ term.centre for term in description.centred_terms)
        draws["intercept"] += np.expand_dims(description.y_centre - shifts, -1)
        return {key: values.reshape(*chains, -1) for key, values in draws.items()}


def _named_normals(linear: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each weight's prior mean and scale. A named prior must be normal."""
    means, scales = np.zeros(linear.size), linear.scale.copy()
    for column, prior in linear.named:
        at, arguments = linear.columns.index(column), prior.recipe.arguments
        means[at], scales[at] = arguments["loc"], arguments["scale"]
    return means, scales


def standardise_terms(X: Any, y: Any, fitted: Any) -> tuple[Problem, TermUnits]:
    """Restate a binary or unbounded model with an intercept, and one slope for each grouping.

    Every coefficient's prior has unit scale, and its variable is scaled to match.
    """
    from bayes_estimators.estimators.reading import read_rows

    description, rows = fitted.posterior_.description, read_rows(fitted, X)
    unit, is_binary = description.y_scale, hasattr(fitted, "classes_")
    y = np.unique(y, return_inverse=True)[1] if is_binary else np.asarray(y, float)
    offset, levels, slopes, smooths = 0.0 if rows.offset is None else rows.offset, [], [], None
    for term, values in zip(description.terms, rows.values, strict=True):
        if term.is_linear:
            (means, scales), centred = _named_normals(term), values - term.centre
            design, offset = centred * scales / unit, offset + centred @ means
        elif term.is_grouping:
            multipliers = term.multipliers(values) * term.by_effect(term.scale)[:, 0] / unit
            codes = values[:, 0].astype(int)
            slopes.append(VaryingSlopes(codes, multipliers.T, term.key, len(term.levels)))
        elif term.has_levels:
            levels.append(Levels(values[:, 0], term.centre, term.scale[0] / unit, term.key))
        elif term.is_pooled:
            sizes = [basis.shape[1] for basis in term.bases]
            owners = np.repeat(np.arange(len(sizes)), sizes)
            smooths = Smooths((values * term.scale / unit).T.copy(), owners, len(sizes))
    offset = (offset + description.y_centre) / unit
    problem = Problem(
        family="binary" if is_binary else "normal",
        prior="normal",
        n_features=design.shape[1],
        n_classes=2 * is_binary,
        n_levels=(),
        n_below=0,
        n_above=0,
        X=design.T.copy(),
        y=y if is_binary else y / unit - offset,
        prior_scale=1.0,
        intercept_scale=fitted.intercept_scale_ / unit,
        noise_prior_scale=getattr(fitted, "noise_prior_scale_", 1.0) / unit,
        groups=(),
        noise_X=None,
        lower=None,
        upper=None,
        offset=offset if is_binary else None,
        categories=tuple(levels),
        slopes=tuple(slopes),
        smooths=smooths,
    )
    return problem, TermUnits(description)
