"""Whether the likelihood of a bounded outcome has a maximum at a finite sigma.

Far beyond a bound, a normal's tail is an exponential distribution. If that fits better than any
normal, the likelihood rises for ever as sigma grows and the line retreats, and only the prior stops
it (del Castillo 1994).
"""

from dataclasses import replace

import numpy as np

from bayes_estimators.model.mode import Objective, Point, climb
from bayes_estimators.model.parameters import Parameters
from bayes_estimators.model.segment import Segment
from bayes_estimators.priors.learned import Learned
from bayes_estimators.priors.noise import Noise
from bayes_estimators.priors.normal import Normal

_HIDDEN = 0.3  # on such a ridge the bounds leave less than this share of the rows' information
_FAR = 10.0  # times the typical sigma
_FLAT = 1e5  # times the default scales, which leaves the line free to retreat


def has_maximum(point: Point) -> bool:
    """Fit the line freely at a far larger sigma than `point`'s, and see if it still rises."""
    model = point.objective.model
    parameters, is_sigma = (
        model.parameters,
        np.arange(len(point.u)) == model.likelihood.location.size,
    )
    if not parameters.infers_noise or shows_scale(point):
        return True
    flat = Learned(Normal(), 1.0, "flat")
    sigma = parameters.noise_at(point.u)
    pinned = replace(parameters.scale[0], prior=Noise(1e-9 * sigma, _FAR * sigma))
    free = Parameters(
        tuple(Segment.of(segment.shape, flat) for segment in parameters.location),
        (pinned, *parameters.scale[1:]),
    )
    hypers = [np.full(segment.n_hyper, np.log(_FLAT)) for segment in free.location]
    hypers += point.objective.hypers[len(hypers) :]
    u = np.where(is_sigma, np.log(1e-9 * sigma), point.u)
    objective = Objective(replace(model, parameters=free), hypers, typical=True, tolerance=1e-10)
    return not climb(objective, u).expansion.gradient[is_sigma][0] > 0


def shows_scale(point: Point) -> bool:
    """Tell cheaply that the bounds hide too little for such a ridge."""
    likelihood = point.objective.model.likelihood
    y, *bounds = likelihood.response
    inside = np.ones(len(y), bool)
    for bound in bounds:
        inside &= y != bound
    least = min(point.expansion.information, float(likelihood.weight @ inside))
    return bool(least > _HIDDEN * likelihood.weight.sum())
