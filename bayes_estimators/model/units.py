"""From the sampler's unit-scale coefficients to named parameters in the user's units."""

from dataclasses import dataclass

import numpy as np

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.parameters import Parameters, Term, Unpacked


@dataclass(frozen=True)
class Units:
    """Where the priors are centred and how wide they are, in the user's units."""

    y_centre: float
    y_scale: float  # the unit of y inside the model
    feature_centres: Array  # the intercept's prior applies here
    weight_scales: Array  # the weight that a coefficient of 1 stands for
    intercept_scale: float
    noise_prior_scale: float
    noise_centres: Array  # `noise_scale` is sigma here
    noise_scales: Array
    group_prior_scale: float
    total_weight: float
    noise_unit: float | None  # a horseshoe's global scale is proportional to sigma over this


@dataclass(frozen=True)
class Readout:
    """Everything that the model did to the data, to be undone for the draws."""

    units: Units
    classes: Array  # (outputs, n_vectors), centring across classes
    axes: Array | None  # (variables, components) of a rotation, which may include the constant

    def named(
        self, parameters: Parameters, unpacked: Unpacked, rng: np.random.Generator | None
    ) -> tuple[dict[str, Array], Array]:
        """Return the named parameters, and the log density of their top-level priors.

        Weights in directions that no row reaches have their prior as posterior. They are drawn
        from it here, or left at its mode if there is no `rng`.
        """
        units, log_prior = self.units, np.zeros(len(unpacked.log_prior))
        named = {"coef": np.empty((len(log_prior), len(self.classes), 0))}
        sigma = parameters.noise(NUMPY, unpacked.coordinates)
        for term, u, hyper in zip(
            parameters.terms, unpacked.coordinates, unpacked.hypers, strict=True
        ):
            if term.name == "coef" and self.axes is not None:
                u = self._rotate_back(term, u, hyper, rng)
            log_prior += _top_level_log_density(term.given_noise(sigma), u, hyper)
            value = term.prior.value(NUMPY, u)
            if not term.name.startswith("noise_"):
                value = self.classes @ value.reshape(len(u), term.shape[0], -1)
            named[term.name] = value
            named.update(zip(term.prior.scale_names, np.exp(hyper.T), strict=False))
        for name in named:
            if name.startswith("group_"):
                named[name] = named[name] * units.y_scale
        if named["coef"].shape[-1] > len(units.weight_scales):
            named["intercept"], named["coef"] = np.split(named["coef"], [1], axis=-1)
        named["coef"] = named["coef"] * units.weight_scales
        if "intercept" in named:
            at_centres = units.y_centre + units.intercept_scale * named["intercept"][..., 0]
            named["intercept"] = at_centres - named["coef"] @ units.feature_centres
        if "noise_scale" in named:
            named["noise_scale"] = units.y_scale * np.exp(named["noise_scale"][:, 0])
        if "noise_coef" in named:
            named["noise_coef"] = named["noise_coef"] / units.noise_scales
        return named, log_prior

    def coordinates(self, parameters: Parameters, named: dict[str, Array]) -> Array:
        """Undo `named` for the coefficients of one draw."""
        units, values = self.units, {name: draw[0] for name, draw in named.items()}
        if "intercept" in values:
            at_centres = values["intercept"] + values["coef"] @ units.feature_centres
            values["intercept"] = (at_centres[:, None] - units.y_centre) / units.intercept_scale
        values["coef"] = values["coef"] / units.weight_scales
        if self.axes is not None:
            if len(self.axes) > len(units.weight_scales):
                values["coef"] = np.hstack([values["intercept"], values["coef"]])
            values["coef"] = values["coef"] @ self.axes
        parts = []
        for term in parameters.terms:
            value = values[term.name]
            if term.name == "noise_scale":
                value = np.log(value / units.y_scale)
            elif term.name == "noise_coef":
                value = value * units.noise_scales
            else:
                value = self.classes.T @ value  # its columns are orthonormal, or it only centres
                value = value / units.y_scale if term.name.startswith("group_") else value
            parts.append(term.prior.coordinate(np.reshape(value, (1, -1))))
        return parameters.join(parts)[0]

    def _rotate_back(
        self, term: Term, u: Array, hyper: Array, rng: np.random.Generator | None
    ) -> Array:
        assert self.axes is not None
        n_features, n_axes = self.axes.shape
        along = u.reshape(-1, n_axes)
        if rng is None or n_axes == n_features:
            return (along @ self.axes.T).reshape(len(u), -1)
        free = rng.standard_normal((len(u), term.shape[0] * n_features))
        free /= term.prior.precision(NUMPY, hyper) ** 0.5
        free = free.reshape(-1, n_features)
        free += (along - free @ self.axes) @ self.axes.T
        return free.reshape(len(u), -1)


def _top_level_log_density(term: Term, u: Array, hyper: Array) -> Array:
    prior, n_shared = term.prior, len(term.prior.scale_names)
    if n_shared:
        return (prior.log_hyperprior(NUMPY, hyper) - hyper)[:, :n_shared].sum(axis=1)
    return (prior.log_density(NUMPY, u) - prior.log_jacobian(NUMPY, u)).sum(axis=1)
