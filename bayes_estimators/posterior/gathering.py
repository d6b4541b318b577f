"""Put the weights that were sampled under priors of their own back among the others."""

from dataclasses import replace

import numpy as np

from bayes_estimators.arrays import cut
from bayes_estimators.posterior.draws import Posterior, as_matrix
from bayes_estimators.terms.base import Draws
from bayes_estimators.terms.linear import Linear, NamedWeight


def gathered(posterior: Posterior) -> Posterior:
    """Return the posterior with one block of weights, in the order of X's columns."""
    terms, diagnostics = posterior.description.terms, posterior.diagnostics
    parts = [term for term in terms if isinstance(term, Linear)]
    if not any(isinstance(part, NamedWeight) for part in parts):
        return posterior
    whole, order = Linear.of_parts(parts), np.argsort([c for part in parts for c in part.columns])
    description = replace(
        posterior.description, terms=(whole, *(t for t in terms if t not in parts))
    )

    def gather(draws: Draws) -> Draws:
        draws = draws | {whole.key: np.dstack([draws[part.key] for part in parts])[..., order]}
        return {key: draws[key] for key in description.stored_keys()}

    first = {key: values[:1] for key, values in posterior.draws.items()}
    places = cut(np.arange(float(len(diagnostics.rhat))), [each.size for each in first.values()])
    numbered = {
        key: each.reshape(first[key].shape) for key, each in zip(first, places, strict=True)
    }
    moved = as_matrix(gather(numbered))[0].astype(int)
    diagnostics = replace(
        diagnostics,
        parameter_names=description.parameter_names(),
        **{name: getattr(diagnostics, name)[moved] for name in ("rhat", "ess_bulk", "ess_tail")},
    )
    draws, mode = gather(posterior.draws), posterior.mode and gather(posterior.mode)
    return Posterior(
        description, draws, posterior.statistics, mode, diagnostics, posterior.training
    )
