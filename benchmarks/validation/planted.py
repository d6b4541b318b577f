"""Bugs to plant in the package, to show that its checks can fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from bayes_estimators.estimators import settings
from bayes_estimators.families.truncated import Truncated
from bayes_estimators.priors.noise import Noise


def _no_normaliser() -> Any:
    right = Truncated.pointwise

    def wrong(self: Any, xp: Any, location: Any, log_scale: Any, response: Any) -> Any:
        return right(self, xp, location, log_scale, response._replace(lower=None, upper=None))

    return mock.patch.object(Truncated, "pointwise", wrong)


def _no_jacobian() -> Any:
    right = Noise.log_density
    return mock.patch.object(Noise, "log_density", lambda self, xp, u: right(self, xp, u) - u)


def _wide_prior() -> Any:
    right = settings.prior_scales
    return mock.patch.object(settings, "prior_scales", lambda *given: 1.2 * right(*given))


def _wrong_acceptance() -> Any:
    """Weight points by the normal approximation; the force stays right."""
    from bayes_estimators.runtime.tensorflow import tf
    from bayes_estimators.sampler.nuts import kernel

    right = kernel.advance

    def wrong(density: Any, settings: Any, state: Any) -> Any:
        def approximate(z: Any) -> tuple[Any, Any]:
            log_density, gradient = density(z)
            normal = tf.cast(-0.5 * tf.reduce_sum(z * z, axis=-1), log_density.dtype)
            return normal, gradient

        return right(approximate, settings, state)

    return mock.patch.object(kernel, "advance", wrong)


# Each bug's patch, and a small model that it affects.
BUGS = {
    "no truncation normaliser": (_no_normaliser, "truncated by row, Student-t"),
    "no Jacobian for sigma": (_no_jacobian, "unbounded, three rows"),
    "prior 1.2 times too wide": (_wide_prior, "unbounded, more features than rows"),
    "points weighted by the normal approximation": (_wrong_acceptance, "binary, nearly separable"),
}


@contextmanager
def planted(bug: str | None) -> Iterator[None]:
    """Plant a bug, or none. Compiled programs hold the code they were traced from, so they go."""
    if bug is None:
        yield
        return
    from bayes_estimators.runtime.program import _trace

    _trace.cache_clear()
    try:
        with BUGS[bug][0]():
            yield
    finally:
        _trace.cache_clear()
