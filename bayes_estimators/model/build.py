"""Assemble a model from validated data and the estimator's settings."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from bayes_estimators.arrays import NUMPY, Array, chunks
from bayes_estimators.model.design import Design
from bayes_estimators.model.likelihood import Likelihood
from bayes_estimators.model.parameters import Parameters, Term
from bayes_estimators.model.specification import Specification
from bayes_estimators.model.table import Table
from bayes_estimators.model.units import Readout, Units
from bayes_estimators.priors.learned import Learned
from bayes_estimators.priors.noise import Noise
from bayes_estimators.priors.normal import Normal


@dataclass(frozen=True)
class Model:
    """A posterior density on a flat vector."""

    likelihood: Likelihood
    parameters: Parameters
    readout: Readout

    @property
    def is_linear(self) -> bool:
        """Whether the vector holds the location's coefficients as they are, and nothing else."""
        bent = any(term.anchor or term.prior.is_transformed for term in self.parameters.terms)
        return not (bent or self.parameters.constraints or self.parameters.scale)

    def log_density(self, vectors: Array) -> Array:
        """Return each vector's log density in float64, up to a constant."""
        unpacked = self.parameters.unpack(NUMPY, vectors)
        values = self.parameters.join(self.parameters.values(NUMPY, unpacked.coordinates))
        likelihood = self.likelihood
        return unpacked.log_prior + [likelihood.evaluate(likelihood.channels(v))[0] for v in values]


def build_model(
    spec: Specification, table: Table, units: Units, precision: Array | float = 1.0
) -> Model:
    """Bring the data to units in which every prior has scale 1, and name the parameters.

    `precision` guesses how the rows' noise differs. It guides the choice of coordinates alone.
    """
    features, weight = table.features, table.weight
    n_features, n = features.shape
    n_apart, is_sparse = int(spec.intercept_scale is not None), sparse.issparse(features)
    few_rows = spec.infers_noise and n < 10 * (n_features + 1)
    has_funnel = few_rows or len(table.noise) > 0  # where a few rows' noise sets a weight's spread
    dense = np.empty((n_apart + (0 if is_sparse else n_features), n))
    dense[:n_apart] = units.intercept_scale / units.y_scale
    factors = units.weight_scales / units.y_scale
    blocks, centre, axes = [], None, None
    if is_sparse:
        blocks.append(sparse.diags_array(factors) @ features)
        if units.feature_centres.any():
            shifts = units.feature_centres * factors / dense[0, 0]
            centre = np.r_[0, shifts, np.zeros(sum(spec.n_levels))]
    else:
        features = np.subtract(features, units.feature_centres[:, None], out=dense[n_apart:])
        features *= factors[:, None]
        if spec.prior.is_spherical and _worth_rotating(spec, features, few_rows):
            # Unless the weights' scale is learned, the intercept's prior is theirs too.
            n_apart *= bool(spec.prior.scale_names)
            axes = _rotate(dense[n_apart:], weight * precision)
            dense = dense[: n_apart + axes.shape[1]]
    n_variables = n_features if axes is None else axes.shape[1]

    classes, mixing = _class_matrices(spec.n_classes, spec.prior.is_spherical)
    n_vectors = mixing.shape[1]
    terms = [Term.of("intercept", (n_vectors, 1), Normal(), has_funnel)] * n_apart
    if n_variables:
        prior = spec.prior.given_noise(units.y_scale / (units.noise_unit or units.y_scale))
        terms.append(Term.of("coef", (n_vectors, n_variables), prior, has_funnel))
    for index, n_levels in enumerate(spec.n_levels):
        cells = (table.groups[index], np.arange(n))
        blocks.append(sparse.csr_array((np.ones(n), cells), shape=(n_levels, n)))
        prior = Learned(Normal(), units.group_prior_scale / units.y_scale, f"group_scale_{index}")
        terms.append(Term.of(f"group_intercept_{index}", (n_vectors, n_levels), prior))
    location = Design(dense, sparse.vstack(blocks, format="csr") if blocks else None, centre)

    scale, scale_terms = _noise_terms(spec, units, table.noise)
    # An anchor sharpens with sigma only where the data, or a rotation, single out each weight.
    sharpens = bool(scale_terms) and (axes is not None or n > n_features + 1)
    sharpens = sharpens and any(term.anchor for term in terms)
    response = table.response.standardised(units.y_centre, units.y_scale)
    return Model(
        Likelihood(spec.family, location, scale, mixing, response, weight),
        Parameters(tuple(terms), scale_terms, sharpens),
        Readout(units, classes, axes),
    )


def _worth_rotating(spec: Specification, features: Array, few_rows: bool) -> bool:
    """Literal priors leave the variables on scales that a rotation would mix, so it must pay."""
    p, n = features.shape
    pays = (
        spec.autoscale or spec.has_auto_weights or p > n or few_rows or bool(spec.prior.scale_names)
    )
    return pays and p > 0 and min(p, n) <= 3000


def _rotate(features: Array, weight: Array) -> Array:
    """Overwrite the features with their principal components, and return the axes.

    A spherical prior is the same on any axes. On these the weights are nearly uncorrelated, and
    there are no more of them than rows.
    """
    p, n = features.shape
    if p > n:
        axes = linalg.svd(features * np.sqrt(weight), full_matrices=False, check_finite=False)[0]
    else:
        design = Design(features)
        axes = np.linalg.eigh(design.gram(weight, design))[1]
    for chunk in chunks(n, min(p, 128)):
        features[: axes.shape[1], chunk] = axes.T @ features[:, chunk]
    return axes


def _class_matrices(n_classes: int, spherical: bool) -> tuple[Array, Array]:
    """Map coefficient vectors to centred classes, and to logits against the first class.

    The sum over classes changes no probability. Under a spherical prior it is independent of the
    contrasts between them, so only those are sampled. Either way, each logit is a vector of its own
    plus a combination that all of them share.
    """
    if n_classes <= 2:
        return np.ones((1, 1)), np.ones((1, 1))
    classes = np.eye(n_classes) - 1 / n_classes
    if spherical:  # the orthonormal contrasts that treat all classes after the first alike
        classes = classes[:, 1:] - classes[:, :1] / (1 + n_classes**0.5)
    return classes, classes[1:] - classes[0]


def _noise_terms(
    spec: Specification, units: Units, noise: Array
) -> tuple[Design | None, tuple[Term, ...]]:
    variables = (noise - units.noise_centres[:, None]) / units.noise_scales[:, None]
    terms = [Term.of("noise_coef", (1, len(noise)), Normal())] if len(noise) else []
    if spec.infers_noise:
        scale = units.noise_prior_scale / units.y_scale
        floor = max(1e-10 * min(scale, 1.0), 1e-14 * abs(units.y_centre) / units.y_scale)
        terms.insert(0, Term.of("noise_scale", (1, 1), Noise(scale, floor)))
        variables = np.vstack([np.ones(noise.shape[1]), variables])
    return Design(variables) if terms else None, tuple(terms)
