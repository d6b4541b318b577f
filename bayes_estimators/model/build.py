"""Assemble a density on a flat vector from a description and the training rows."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from bayes_estimators.arrays import NUMPY, Array, Matrix, chunks
from bayes_estimators.data.design import Design
from bayes_estimators.model.description import Description
from bayes_estimators.model.likelihood import Likelihood
from bayes_estimators.model.parameters import Parameters
from bayes_estimators.model.readout import Readout, Span
from bayes_estimators.model.table import Table
from bayes_estimators.terms.base import Term

_FEW_ROWS = 10  # for each weight; with fewer, sigma and the weights form a funnel
_MAX_COMPONENTS = 3000


@dataclass(frozen=True)
class Model:
    """A posterior density on a flat vector."""

    likelihood: Likelihood
    parameters: Parameters
    readout: Readout

    @property
    def is_linear(self) -> bool:
        """Whether the vector holds the location's coefficients as they are, and nothing else."""
        parameters = self.parameters
        bent = any(part.centring or part.prior.is_transformed for part in parameters.segments)
        return not (bent or parameters.constraints or parameters.scale)

    def log_density(self, vectors: Array) -> Array:
        """Return each vector's log density in float64, up to a constant."""
        unpacked = self.parameters.unpack(NUMPY, vectors)
        values = self.parameters.join(self.parameters.values(NUMPY, unpacked.coordinates))
        likelihood = self.likelihood
        return unpacked.log_prior + [likelihood.evaluate(likelihood.channels(v))[0] for v in values]


def build_model(
    description: Description, table: Table, is_scaled: bool = True, precision: Array | float = 1.0
) -> Model:
    """Bring the data to units in which every prior has scale 1, and lay out the parameters.

    The other arguments guide the choice of coordinates alone: whether the priors follow the
    variables' units, and a guess at how the rows' noise differs.
    """
    family, n = description.family, len(table.weight)
    n_weights = 1 + sum(term.size for term in description.terms if term.has_weights)
    infers_noise = description.constant(on_log_scale=True) is not None
    few_rows = infers_noise and n < _FEW_ROWS * n_weights
    has_funnel = few_rows or description.varies_noise  # a few rows' noise sets a weight's spread

    builder = _Builder(description, table, table.weight * precision, is_scaled or few_rows)
    location, spans = builder.design(on_log_scale=False)
    scale, scale_spans = builder.design(on_log_scale=True)
    basis = family.basis(all(span.prior.is_spherical for span in spans))
    segments = tuple(span.segment(basis.shape[1], has_funnel) for span in spans)
    # Centring can follow sigma only where the data, or a rotation, single out each weight.
    is_singled_out = n > n_weights or any(span.axes is not None for span in spans)
    follows_noise = bool(scale_spans) and is_singled_out and any(s.centring for s in segments)
    response = table.response.standardised(description.y_centre, description.y_scale)
    return Model(
        Likelihood(
            family,
            location,
            scale if scale_spans else None,
            family.predictors(basis),
            response,
            table.weight,
        ),
        Parameters(segments, tuple(span.segment(1) for span in scale_spans), follows_noise),
        Readout(description, basis, (*spans, *scale_spans)),
    )


@dataclass(frozen=True)
class _Builder:
    description: Description
    table: Table
    weight: Array  # under which principal components are uncorrelated
    always_rotates: bool

    def design(self, on_log_scale: bool) -> tuple[Design, list[Span]]:
        """Stack one predictor's variables: the constant, the other dense ones, the sparse ones."""
        description = self.description
        pairs = zip(description.terms, self.table.variables, strict=True)
        ordered = sorted(
            (pair for pair in pairs if pair[0].on_log_scale == on_log_scale),
            key=lambda pair: (not pair[0].is_constant, sparse.issparse(pair[1])),
        )
        size = sum(len(variables) for _, variables in ordered if not sparse.issparse(variables))
        dense, end = np.empty((size, len(self.weight))), 0
        spans: list[Span] = []
        blocks, shifts = [], []
        for term, variables in ordered:
            prior, factors = term.sampled_prior(description.y_centre, description.y_scale)
            spans.append(Span((term,), prior, None))
            if sparse.issparse(variables):
                blocks.append(sparse.diags_array(factors) @ variables)
                shifts.append(term.centre * factors)
                continue
            start, end = end, end + term.size
            np.subtract(variables, term.centre[:, None], out=dense[start:end])
            dense[start:end] *= factors[:, None]
            if self._rotates(term, variables):
                # Unless the weights' scale is learned, the intercept's prior is theirs too.
                if len(spans) == 2 and spans[0].terms[-1].is_constant and spans[0].prior == prior:
                    start, spans = 0, [Span((*spans[0].terms, term), prior, None)]
                axes = _rotate(dense[start:end], self.weight)
                spans[-1], end = spans[-1]._replace(axes=axes), start + axes.shape[1]
        shift = np.concatenate([np.zeros(end), *shifts])
        return Design(
            dense[:end],
            sparse.vstack(blocks, format="csr") if blocks else None,
            shift / dense[0, 0] if shift.any() else None,
        ), spans

    def _rotates(self, term: Term, variables: Matrix) -> bool:
        """Literal priors leave variables on scales that a rotation would mix, so it must pay."""
        p, n = variables.shape
        pays = self.always_rotates or p > n or bool(term.prior.scale_names)
        return (
            term.has_weights and term.prior.is_spherical and pays and min(p, n) <= _MAX_COMPONENTS
        )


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
