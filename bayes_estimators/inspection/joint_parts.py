"""The conditional distributions that make up `joint_distribution`. Imports TensorFlow."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.estimators.columns import as_table
from bayes_estimators.estimators.levels import level_codes, sorted_levels
from bayes_estimators.estimators.settings import weight_prior
from bayes_estimators.model.rows import Rows
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.learned import Learned
from bayes_estimators.priors.normal import Normal
from bayes_estimators.probability import tf, tfp
from bayes_estimators.tensors import TENSORFLOW

tfd = tfp.distributions


def build_joint(estimator: Any, X: Any, rows: Rows) -> Any:
    """Assemble the distribution for X, whose validated form is `rows`."""
    fitted = estimator._fitted
    units, draws = fitted.units, fitted.posterior.draws
    classes = (len(fitted.labels.classes),) if fitted.labels.classes else ()
    parts: dict[str, Any] = {}
    if fitted.labels.features:
        scales = np.tile(units.weight_scales, (*classes, 1))
        prior = weight_prior(estimator, units.total_weight)
        parts |= _coefficients("w", prior, scales)
        if "global_scale" in parts and units.noise_unit is not None:

            def global_scale(sigma: Tensor = units.y_scale, prior: Prior = prior) -> Any:
                given = prior.given_noise(sigma / units.noise_unit)
                return given.tfp_form(tfp, scales.shape).hyperpriors["global_scale"]

            parts["global_scale"] = (
                _given(["sigma"], global_scale) if "noise_scale" in draws else global_scale()
            )
    if "intercept" in draws:

        def intercept(**values: Tensor) -> Any:
            w = values.get("w", np.empty((*classes, 0)))
            centre = units.y_centre - tf.reduce_sum(w * units.feature_centres, axis=-1)
            return tfd.Normal(centre, units.intercept_scale)

        parts["b"] = _given(parts.keys() & {"w"}, intercept)
    if "noise_scale" in draws:
        parts["sigma"] = tfd.HalfNormal(np.float64(units.noise_prior_scale))
    if "noise_coef" in draws:
        parts |= _coefficients("noise_coef", Normal(), 1 / units.noise_scales)
    codes = []
    for index in range(len(fitted.labels.groups)):
        numbers, n_levels = _level_numbers(estimator, X, rows, index)
        codes.append(numbers)
        prior = Learned(Normal(), units.group_prior_scale, f"group_scale_{index}")
        parts |= _coefficients(f"group_intercept_{index}", prior, np.ones((*classes, n_levels)))

    def outcome(**values: Tensor) -> Any:
        location = tf.zeros((*classes, len(rows)), tf.float64)
        if "w" in values:
            location += _product(values["w"], rows.features)
        if "b" in values:
            location += values["b"][..., None]
        for index, numbers in enumerate(codes):
            location += tf.gather(values[f"group_intercept_{index}"], numbers, axis=-1)
        location = tf.transpose(location[1:] - location[:1]) if classes else location[:, None]
        scale = values.get("sigma", np.float64(units.y_scale))
        if "noise_coef" in values:
            scale *= tf.exp(_product(values["noise_coef"], rows.noise - units.noise_centres))
        return estimator._family.tfp_form(tfp, location, scale, rows.lower, rows.upper)

    return tfd.JointDistributionNamedAutoBatched({**parts, "y": _given(parts, outcome)})


def _given(names: Iterable[str], function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function the signature from which TFP reads a distribution's parents."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])

    def conditional(*args: Tensor, **kwargs: Tensor) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        return function(
            **{name: tf.convert_to_tensor(value, tf.float64) for name, value in given.items()}
        )

    conditional.__signature__ = signature  # type: ignore[attr-defined]
    return conditional


def _coefficients(name: str, prior: Prior, scales: Array) -> dict[str, Any]:
    """Return the distributions of a prior's own scales, and of `scales` times its coefficients."""
    scaled, hyperpriors = prior.tfp_form(tfp, scales.shape)
    if not hyperpriors:
        return {name: scaled(scales)}

    def conditional(**values: Tensor) -> Any:
        hyper = tf.math.log(tf.concat([tf.reshape(values[key], [-1]) for key in hyperpriors], 0))
        flat = scales.ravel() * tf.math.rsqrt(prior.precision(TENSORFLOW, hyper))
        return scaled(tf.reshape(flat, scales.shape))

    return {**hyperpriors, name: _given(hyperpriors, conditional)}


def _level_numbers(estimator: Any, X: Any, rows: Rows, index: int) -> tuple[Array, int]:
    """Number a grouping's levels, the new ones last, and count them."""
    assert rows.groups is not None
    columns, numbers = estimator._fitted.columns, rows.groups[:, index]
    n_known = len(columns.levels[index])
    if (numbers < 0).any():
        column, numbers = columns.groups[index], numbers.copy()
        new = columns.labels(as_table(X, estimator, mixed=True), column)[numbers < 0]
        numbers[numbers < 0] = n_known + level_codes(new, sorted_levels(new), columns.names[column])
    return numbers, max(n_known, int(numbers.max()) + 1)


def _product(weights: Tensor, features: Any) -> Tensor:
    """Multiply ``(..., p)`` weights by ``(n, p)`` features, which stay sparse if they are."""
    if not sparse.issparse(features):
        return tf.linalg.matvec(features.astype(np.float64), weights)
    cells = features.tocoo()
    terms = tf.transpose(tf.gather(weights, cells.col, axis=-1) * cells.data)
    return tf.transpose(tf.math.unsorted_segment_sum(terms, cells.row, features.shape[0]))
