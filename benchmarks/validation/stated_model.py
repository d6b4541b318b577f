"""The models as the documentation states them, in SciPy alone and in the user's units.

Calibration simulates from them and the tests integrate them. They share no code with the package:
an estimator is read only for its public parameters and attributes.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special, stats

Parameters = dict[str, np.ndarray]
"""Named as the estimators' ``*_samples_`` attributes, each with a leading axis of draws."""


def robust_centre_and_scale(column: np.ndarray, centred: bool) -> tuple[float, float]:
    """Return the units of an unweighted column."""
    median = np.median(column) * centred
    distances = np.abs(column - median)
    if np.isin(column, [column.min(), column.max()]).all():
        scale = (np.ptp(column) if centred else distances.max()) or 1.0
    else:
        scale = 1.4826 * np.median(distances[distances > 0])
    return centred * np.clip(column, median - 3 * scale, median + 3 * scale).mean(), scale


def quantiles(uniforms: Iterator[np.ndarray], distribution: Any, *shape: int) -> np.ndarray:
    """Turn the next arrays of uniform numbers into ``(draws, *shape)``."""
    cube = np.stack([next(uniforms) for _ in range(np.prod(shape, dtype=int))], axis=-1)
    return distribution.ppf(cube).reshape(-1, *shape)


def centred_across_classes(drawn: Parameters, n_vectors: int) -> Parameters:
    return {
        name: values - values.mean(1, keepdims=True)
        if n_vectors > 1 and values.ndim > 1
        else values
        for name, values in drawn.items()
    }


class StatedModel:
    """The prior and the likelihood that an estimator's parameters ask for, on the rows of `X`.

    Columns are given by position, and group labels count from 0. `n_classes` is 0 for a
    regressor, whose scales in the data's units need `y`. `weight_prior` is SciPy's twin of a TFP
    prior. Weights are whole numbers. Scales that are "auto" are read from the fitted estimator.
    """

    def __init__(
        self,
        estimator: Any,
        X: np.ndarray,
        n_classes: int = 0,
        weight_prior: Any = None,
        y: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> None:
        self.estimator, self.X, self.n_classes = estimator, X, n_classes
        self._weight_prior = weight_prior
        self._weight = np.ones(len(X)) if sample_weight is None else sample_weight
        self._censored = "Censored" in type(estimator).__name__
        settings = estimator.get_params()
        groups = settings["group_columns"] or []
        bounds = {side: settings.get(f"{side}_column") for side in ("lower", "upper")}
        self._bounds = [
            settings.get(side) if column is None else X[:, column]
            for side, column in bounds.items()
        ]
        self._groups = {f"x{column}": X[:, column].astype(int) for column in groups}
        reserved = {*groups, *bounds.values()}
        self._features = X[:, [column for column in range(X.shape[1]) if column not in reserved]]
        self._noise = X[:, settings.get("noise_columns") or []]
        self._is_feature = np.array([column not in reserved for column in range(X.shape[1])])
        self._y_centre, self.y_scale = (0.0, 1.0) if y is None or n_classes else self._y_units(y)

    def _describe(self, columns: np.ndarray, centred: bool) -> np.ndarray:
        repeated = np.repeat(columns, self._weight.astype(int), axis=0)
        return np.reshape([robust_centre_and_scale(x, centred) for x in repeated.T], (-1, 2)).T

    def _y_units(self, y: np.ndarray) -> tuple[float, float]:
        """Return y's mean, and the sigma of a model with no features within its limits."""
        mean = np.average(y, weights=self._weight)
        spread = np.sqrt(np.average((y - mean) ** 2, weights=self._weight))

        def loss(point: np.ndarray) -> float:
            line, sigma = (np.full((1, len(y)), spread * part) for part in point)
            return -self._log_density(mean + line, sigma, y)[0]

        limits = [(None, None), (1, 1000 if self._censored else 4)]
        spread *= optimize.minimize(loss, [0, 1], bounds=limits, tol=1e-12).x[1]
        return (mean, spread) if self.estimator.fit_intercept else (0.0, np.hypot(mean, spread))

    def _scale(self, name: str) -> float:
        """Return a prior's scale in y's units."""
        given = getattr(self.estimator, name)
        if given == "auto":
            return getattr(self.estimator, f"{name}_")
        return given * (self.y_scale if self.estimator.autoscale else 1.0)

    def prior(self, uniforms: Iterator[np.ndarray]) -> Parameters:
        """Turn uniform numbers, one array of draws for each scalar, into draws from the prior."""
        draw = partial(quantiles, uniforms)
        settings, normal, half_normal = self.estimator, stats.norm, stats.halfnorm
        n_vectors = self.n_classes if self.n_classes > 2 else 1
        shape = (n_vectors, self._features.shape[1])
        centres, scales = self._describe(self._features, settings.fit_intercept)
        is_auto = isinstance(settings.prior_scale, str) and settings.prior_scale == "auto"
        drawn = {}
        if not self.n_classes and settings.noise_scale is None:
            drawn["noise_scale"] = self._scale("noise_prior_scale") * draw(half_normal)
        if self._weight_prior is None:
            df, scale = settings.prior_df, settings.prior_scale
            y_unit, units = (self.y_scale, self.y_scale / scales) if settings.autoscale else (1, 1)
            if is_auto:
                y_unit, scale, units = self.y_scale, 1, settings.prior_scale_[self._is_feature]
            elif isinstance(scale, str):
                drawn["prior_scale"] = 2.5 * draw(half_normal)
                scale = drawn["prior_scale"][:, None, None]
            named = {"student_t": stats.t(df), "laplace": stats.laplace}
            unit = draw(named.get(settings.prior, normal), *shape)
            if settings.prior == "horseshoe":
                drawn["global_scale"] = draw(stats.halfcauchy) * 0.2 / np.sqrt(self._weight.sum())
                if not self.n_classes:
                    drawn["global_scale"] *= drawn.get("noise_scale", settings.noise_scale) / y_unit
                local = drawn["global_scale"][:, None, None] * draw(stats.halfcauchy, *shape)
                slab = np.sqrt(draw(stats.invgamma(df / 2, scale=df / 2), 1, 1))
                unit *= local * slab / np.hypot(slab, local)
            drawn["coef"] = unit * scale * units
        else:
            drawn["coef"] = draw(self._weight_prior, *shape)
        if settings.fit_intercept:
            drawn["intercept"] = self._scale("intercept_scale") * draw(normal, n_vectors)
            if settings.autoscale or settings.intercept_scale == "auto":
                drawn["intercept"] += self._y_centre - drawn["coef"] @ centres
        for name, codes in self._groups.items():
            tau = self._scale("group_prior_scale") * draw(half_normal)
            levels = tau[:, None, None] * draw(normal, n_vectors, codes.max() + 1)
            drawn |= {f"group_scale_{name}": tau, f"group_intercept_{name}": levels}
        if self._noise.size:
            repeated = np.repeat(self._noise, self._weight.astype(int), axis=0)
            centred = repeated - repeated.mean(axis=0)
            leverage = np.diag(centred @ np.linalg.pinv(centred))
            scales = np.maximum(centred.std(axis=0), np.abs(leverage * centred.T).max(axis=1))
            drawn["noise_coef"] = draw(normal, len(scales)) / scales
        return centred_across_classes(drawn, n_vectors)

    def stored(self, fitted: Any) -> Parameters:
        """Read a fitted estimator's draws, in the order and shapes of `prior`."""
        draws = {}
        for name, example in self.prior(itertools.repeat(np.array([0.5]))).items():
            if name.startswith("group_"):
                kind, _, column = name.rpartition("_")
                values = getattr(fitted, f"{kind}_samples_")[column]
            else:
                values = getattr(fitted, f"{name}_samples_")
            values = values[..., self._is_feature] if name == "coef" else values
            draws[name] = values.reshape(-1, *example.shape[1:])
        return draws

    def _linear(self, parameters: Parameters) -> np.ndarray:
        total = np.tensordot(parameters["coef"], self._features, (2, 1))
        if "intercept" in parameters:
            total += parameters["intercept"][..., None]
        for name, codes in self._groups.items():
            total += parameters[f"group_intercept_{name}"][..., codes]
        return total

    def class_log_probabilities(self, parameters: Parameters) -> np.ndarray:
        """Return ``(draws, classes, rows)``."""
        logits = self._linear(parameters)
        if self.n_classes == 2:
            return special.log_expit(np.hstack([-logits, logits]))
        return special.log_softmax(logits, axis=1)

    def latent(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and sigma of y before the bounds act, each ``(draws, rows)``."""
        mean = self._linear(parameters)[:, 0]
        sigma = np.reshape(parameters.get("noise_scale", self.estimator.noise_scale), (-1, 1))
        if self._noise.size:
            centred = self._noise - np.average(self._noise, 0, self._weight)
            sigma = sigma * np.exp(parameters["noise_coef"] @ centred.T)
        return mean, np.broadcast_to(sigma, mean.shape)

    def log_likelihood(self, parameters: Parameters, y: np.ndarray) -> np.ndarray:
        """Return each draw's weighted log likelihood."""
        if self.n_classes:
            return self.class_log_probabilities(parameters)[:, y, np.arange(len(y))] @ self._weight
        return self._log_density(*self.latent(parameters), y)

    def _log_density(self, mean: np.ndarray, sigma: np.ndarray, y: np.ndarray) -> np.ndarray:
        lower, upper = self._bounds
        t = (y - mean) / sigma
        density = -0.5 * t**2 - np.log(np.sqrt(2 * np.pi) * sigma)
        if self._censored:
            density[:, y == lower] = special.log_ndtr(t[:, y == lower])
            density[:, y == upper] = special.log_ndtr(-t[:, y == upper])
        else:
            # Measure the mass in whichever tail holds it, where its logarithm keeps its digits.
            a, b = (lower - mean) / sigma, (upper - mean) / sigma
            near, far = special.log_ndtr([np.minimum(b, -a), np.minimum(a, -b)])
            density -= near + np.log1p(-np.exp(far - near))
        return density @ self._weight

    def simulate(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        """Return an outcome for each row under the first draw."""
        if self.n_classes:
            log_probabilities = self.class_log_probabilities(parameters)[0]
            return (log_probabilities + rng.gumbel(size=log_probabilities.shape)).argmax(axis=0)
        mean, sigma = (part[0] for part in self.latent(parameters))
        if self._censored:
            return np.clip(rng.normal(mean, sigma), *self._bounds)
        a, b = ((bound - mean) / sigma for bound in self._bounds)
        return np.clip(stats.truncnorm.rvs(a, b, mean, sigma, random_state=rng), *self._bounds)


def as_scalars(parameters: Parameters) -> dict[str, np.ndarray]:
    """Name each scalar's draws. Scales become logarithms, whose moments are well behaved."""
    scalars = {}
    for name, values in parameters.items():
        if "scale" in name:
            scalars[f"log {name}"] = np.log(values)
        else:
            columns = values.reshape(len(values), -1).T
            scalars |= {f"{name}[{index}]": column for index, column in enumerate(columns)}
    return scalars
