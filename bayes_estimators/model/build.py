"""Assemble a density on a flat vector from a description and the training rows."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from bayes_estimators.arrays import NUMPY, Array, Matrix, chunks
from bayes_estimators.data.design import Design
from bayes_estimators.model.correlated import CorrelatedSegment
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
    response = family.standardised(table.response, description.y_centre, description.y_scale)
    offset = None if table.offset is None else table.offset + description.y_centre
    n_fixed = 0
    if any(isinstance(segment, CorrelatedSegment) for segment in segments):
        ends = np.cumsum([segment.shape[1] for segment in segments])
        n_fixed = int(np.sum(ends <= len(location.dense)))
    scale_segments = tuple(span.segment(1) for span in scale_spans)
    return Model(
        Likelihood(
            family,
            location,
            scale if scale_spans else None,
            family.predictors(basis),
            response,
            table.weight,
            offset,
        ),
        Parameters(segments, scale_segments, follows_noise, n_fixed),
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
            (pair for pair in pairs if pair[0].on_log_scale == on_log_scale), key=_place
        )
        size = sum(len(variables) for _, variables in ordered if not sparse.issparse(variables))
        dense, end = np.empty((size, len(self.weight))), 0
        spans: list[Span] = []
        blocks, shifts = [], []
        for run in _runs(ordered):
            start, terms = end, tuple(term for term, _ in run)
            for term, variables in run:
                prior, factors = term.sampled_prior(description.y_centre, description.y_scale)
                if sparse.issparse(variables):
                    blocks.append(sparse.diags_array(factors) @ variables)
                    shifts.append(term.centre * factors)
                    continue
                own, end = dense[end : end + term.size], end + term.size
                np.subtract(variables, term.centre[:, None], out=own)
                own *= factors[:, None]
            spans.append(Span(terms, prior, None))
            if not blocks and self._rotates(term, end - start):
                # Unless the weights' scale is learned, the intercept's prior is theirs too.
                if len(spans) == 2 and spans[0].terms[-1].is_constant and spans[0].prior == prior:
                    start, spans = 0, [Span((*spans[0].terms, *terms), prior, None)]
                axes = _rotate(dense[start:end], self.weight)
                spans[-1], end = spans[-1]._replace(axes=axes), start + axes.shape[1]
        shift = np.concatenate([np.zeros(end), *shifts])
        return Design(
            dense[:end],
            sparse.vstack(blocks, format="csr") if blocks else None,
            shift / dense[0, 0] if shift.any() else None,
        ), spans

    def _rotates(self, term: Term, p: int) -> bool:
        """Literal priors leave variables on scales that a rotation would mix, so it must pay."""
        n = len(self.weight)
        pays = self.always_rotates or p > n or bool(term.prior.scale_names)
        return (
            term.has_weights and term.prior.is_spherical and pays and min(p, n) <= _MAX_COMPONENTS
        )


def _place(pair: tuple[Term, Matrix]) -> tuple[bool, ...]:
    """Weights that share a learned scale meet where the dense variables end."""
    term, is_sparse = pair[0], sparse.issparse(pair[1])
    shares = term.has_weights and bool(term.prior.scale_names)
    return not term.is_constant, is_sparse, shares != is_sparse, term.prior.is_literal


def _runs(ordered: list[tuple[Term, Matrix]]) -> list[list[tuple[Term, Matrix]]]:
    """Join the terms whose weights share a learned scale, or can be rotated together."""

    def key(pair: tuple[Term, Matrix]) -> object:
        term, variables = pair
        can_rotate = term.prior.is_spherical and not sparse.issparse(variables)
        return None if term.has_weights and (term.prior.scale_names or can_rotate) else term

    return [list(run) for _, run in itertools.groupby(ordered, key)]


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
