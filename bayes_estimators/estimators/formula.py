"""The terms that an estimator's parameters ask for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.data.bounds import Bounds
from bayes_estimators.data.tables import Source, find_columns
from bayes_estimators.estimators import settings
from bayes_estimators.estimators.roles import Roles, find_roles, require_features
from bayes_estimators.families.base import Family
from bayes_estimators.model.description import Description
from bayes_estimators.model.specification import Specification
from bayes_estimators.priors import from_distribution
from bayes_estimators.priors.base import Prior
from bayes_estimators.terms.base import Term
from bayes_estimators.terms.category import Category
from bayes_estimators.terms.grouping import Grouping
from bayes_estimators.terms.intercept import Intercept
from bayes_estimators.terms.linear import Linear, NamedWeight
from bayes_estimators.terms.noise import NoiseCategory, NoiseScale, NoiseSlopes, NoiseSmooth
from bayes_estimators.terms.offset import Offset
from bayes_estimators.terms.slopes import Slopes
from bayes_estimators.terms.smooth import Smooth


def specification(
    estimator: Any, source: Source, family: Family, total_weight: float, bounds: Bounds
) -> Specification:
    """Check the parameters that describe the model, and make its terms."""
    for flag in ("autoscale", "fit_intercept"):
        if not isinstance(getattr(estimator, flag), bool | np.bool_):
            raise ValueError(f"{flag} must be True or False; got {getattr(estimator, flag)!r}.")
    roles = find_roles(estimator, source, bounds)
    if not (roles.features or roles.groups or estimator.fit_intercept):
        raise ValueError(
            "X has only bound columns or an offset, so the model needs fit_intercept=True."
        )
    if roles.offset is not None and family.outputs:
        raise ValueError(
            f"offset_column needs a single predictor, and y has {family.n_outputs} classes, each "
            "with its own. Use the column as a feature."
        )
    intercept = Intercept(scale=settings.scale(estimator, "intercept_scale"))
    smooth = Smooth(columns=roles.smooths, scale=settings.scale(estimator, "smooth_prior_scale"))
    terms = (
        *_weight_terms(estimator, roles, source.names, family, total_weight),
        *[intercept] * bool(estimator.fit_intercept),
        *[smooth] * bool(roles.smooths),
        *_groupings(roles, settings.scale(estimator, "group_prior_scale")),
        *(_noise_terms(estimator, roles) if family.has_scale else ()),
    )
    description = Description(source.names, family, terms, bounds, offset=Offset(roles.offset))
    return Specification(description, bool(estimator.autoscale))


def _weight_terms(
    estimator: Any, roles: Roles, names: list[str], family: Family, total_weight: float
) -> list[Term]:
    scales = np.ones(len(names))
    scales[roles.features] = settings.prior_scales(estimator, roles.features, names)
    shared = settings.weight_prior(estimator, total_weight)
    named = _named_priors(estimator.feature_priors, roles, names, family)

    def term(kind: type[Term], columns: list[int]) -> Term:
        prior = named.get(columns[0], shared)
        scale = np.ones(1) if prior.is_literal else scales[columns]
        return kind(columns=columns, prior=prior, scale=scale)

    plain = [column for column in roles.numbers if column not in named]
    return [
        *([term(Linear, plain)] if plain else []),
        *(term(NamedWeight, [column]) for column in roles.numbers if column in named),
        *(term(Category, [column]) for column in roles.categories),
    ]


def _named_priors(given: Any, roles: Roles, names: list[str], family: Family) -> dict[int, Prior]:
    if given is None:
        return {}
    if not (isinstance(given, Mapping) and all(hasattr(v, "log_prob") for v in given.values())):
        raise ValueError(
            "feature_priors must map columns to TensorFlow Probability distributions, as in "
            f"{{'price': tfd.Normal(-1.0, 0.3)}}; got {given!r}. For scales, use prior_scale."
        )
    columns = find_columns("feature_priors", list(given), names)
    priors: dict[int, Prior] = {}
    require_features("feature_priors", columns, roles.features, names)
    for column, source in zip(columns, given.values(), strict=True):
        label = f"feature_priors[{names[column]!r}]"
        priors[column] = prior = from_distribution(source, label)
        if (family.outputs or column in roles.categories) and not prior.is_symmetric:
            raise ValueError(
                f"{label} is not symmetric about 0, and the column has a weight for each "
                f"{'class' if family.outputs else 'level'}. Only their differences count, so a "
                "shared mean or sign would say nothing. Use a symmetric prior, or for a signed "
                "one a column of 0 and 1, and at most two classes."
            )
    return priors


def _groupings(roles: Roles, scale: Array) -> list[Term]:
    terms: list[Term] = []
    for index, (column, slopes) in enumerate(roles.groups.items()):
        shared: dict[str, Any] = {"columns": [column], "index": index, "scale": scale}
        levels: list[Any] = [np.empty(0) if each in roles.categories else None for each in slopes]
        term = Slopes(slopes=slopes, categories=levels, **shared) if slopes else Grouping(**shared)
        terms.append(term)
    return terms


def _noise_terms(estimator: Any, roles: Roles) -> list[Term]:
    sigma = NoiseScale(scale=settings.scale(estimator, "noise_prior_scale"))
    numbers = [column for column in roles.noise if column in roles.numbers]
    smooths = [column for column in numbers if column in roles.smooths]
    return [
        *[sigma] * (estimator.noise_scale is None),
        *[NoiseSlopes(columns=numbers)] * bool(numbers),
        *[NoiseSmooth(columns=smooths)] * bool(smooths),
        *(
            NoiseCategory(columns=[column], index=index)
            for index, column in enumerate(roles.noise)
            if column in roles.categories
        ),
    ]
