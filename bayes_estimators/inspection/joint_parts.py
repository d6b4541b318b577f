"""The conditional distributions that make up `joint_distribution`. Imports TensorFlow."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bayes_estimators.arrays import Matrix, Tensor
from bayes_estimators.data.design import linear_predictor
from bayes_estimators.data.rows import Rows
from bayes_estimators.model.description import Description
from bayes_estimators.runtime.probability import tf, tfp
from bayes_estimators.runtime.tensorflow import TENSORFLOW
from bayes_estimators.terms.base import Term

tfd = tfp.distributions


def build_joint(description: Description, rows: Rows) -> Any:
    """Assemble the distribution for rows whose levels all have coefficients."""
    family, terms, y_scale = description.family, description.terms, description.y_scale
    parts: dict[str, Any] = {}
    for term in terms:
        is_intercept = term is description.constant()
        parts |= _intercept(description, term) if is_intercept else _priors(description, term)

    def predictor(values: dict[str, Tensor], on_log_scale: bool, n_outputs: int) -> Tensor:
        pairs = zip(terms, rows.values, strict=True)
        own = [(term, read) for term, read in pairs if term.on_log_scale == on_log_scale]
        blocks = [
            tf.reshape(term.coefficients(TENSORFLOW, values[term.symbol], y_scale), (n_outputs, -1))
            for term, _ in own
        ]
        designs = [(term.size, term.design(read)) for term, read in own]
        return linear_predictor(tf.concat(blocks, axis=1), designs, _multiply)

    def outcome(**values: Tensor) -> Any:
        location = tf.transpose(family.predictors(predictor(values, False, family.n_outputs)))
        if rows.offset is not None:
            location += rows.offset[:, None]
        scale = np.float64(y_scale)
        if any(term.on_log_scale for term in terms):
            scale = y_scale * tf.exp(predictor(values, True, 1)[0])
        return family.tfp_form(tfp, location, scale, rows.lower, rows.upper)

    return tfd.JointDistributionNamedAutoBatched({**parts, "y": _given(parts, outcome)})


def _shape(description: Description, term: Term) -> tuple[int, ...]:
    outputs = [] if term.on_log_scale else description.family.outputs
    return (len(outputs),) * bool(outputs) + tuple(map(len, term.axes(description.names).values()))


def _intercept(description: Description, intercept: Term) -> dict[str, Any]:
    keys = {term.symbol: term.key for term in description.centred_terms}

    def conditional(**values: Tensor) -> Any:
        mean = description.intercept_mean(TENSORFLOW, {keys[s]: values[s] for s in keys})
        return tfd.Normal(mean + np.zeros(_shape(description, intercept)), intercept.scale[0])

    return {intercept.symbol: _given(keys, conditional)}


def _priors(description: Description, term: Term) -> dict[str, Any]:
    """Return the distributions of a term's coefficients, and of their prior's own scales."""
    (prior, scale), shape = term.stated_prior(), _shape(description, term)
    scales = np.ones(shape) * scale.reshape(() if term.is_constant else -1)
    prior = prior.repeated(scales.size // term.size)
    scaled, hyperpriors, given = prior.tfp_form(tfp, shape)
    if not hyperpriors:
        return {term.symbol: scaled(scales)}
    if term.has_levels and term.has_weights:  # only the shared scales are the other weights' too
        hyperpriors = {
            name if name in prior.scale_names else f"{term.symbol}_{name}": each
            for name, each in hyperpriors.items()
        }

    def conditional(**values: Tensor) -> Any:
        if given is not None:
            return given(*(values[key] for key in hyperpriors))
        hyper = tf.math.log(tf.concat([tf.reshape(values[key], [-1]) for key in hyperpriors], 0))
        flat = scales.ravel() * tf.math.rsqrt(prior.precision(TENSORFLOW, hyper))
        return scaled(tf.reshape(flat, shape))

    def given_noise(name: str, **values: Tensor) -> Any:
        (sigma,) = values.values()
        return prior.given_noise(sigma / description.y_scale).tfp_form(tfp, shape).hyperpriors[name]

    if noise := description.constant(on_log_scale=True):
        for name in prior.noise_scaled:
            hyperpriors[name] = _given([noise.symbol], functools.partial(given_noise, name))
    return {**hyperpriors, term.symbol: _given(hyperpriors, conditional)}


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


def _multiply(weights: Tensor, design: Matrix) -> Tensor:
    """Multiply ``(k, p)`` weights by an ``(n, p)`` design, which stays sparse if it is."""
    if isinstance(design, np.ndarray):
        return tf.matmul(weights, design.astype(np.float64), transpose_b=True)
    cells = design.tocoo()
    products = tf.transpose(tf.gather(weights, cells.col, axis=-1) * cells.data)
    return tf.transpose(tf.math.unsorted_segment_sum(products, cells.row, design.shape[0]))
