"""The likelihoods against mpmath, and the properties that any likelihood must have."""

import functools
from itertools import pairwise
from math import inf

import mpmath
import numpy as np
import pytest
from helpers import backend, public_subclasses
from numpy.testing import assert_allclose
from scipy import integrate

from bayes_estimators import families
from bayes_estimators.families.base import Chunk, Response
from bayes_estimators.families.censored import Censored
from bayes_estimators.families.logistic import ClassFamily
from bayes_estimators.families.regression import RegressionFamily
from bayes_estimators.families.truncated import Truncated

mp = mpmath.mp.clone()
mp.dps = 60

SCALE = 0.5
DISTANCES = (0, 0.3, 1, 2.5, 6, 9, 19, 21, 36, 40, 150, 1000)
LOCATIONS = SCALE * np.unique(np.outer([-1, 1], DISTANCES))
# None is "no row has this bound"; infinity is "this row has none".
BOUNDS = [(None, None), (0, None), (None, 0), (0, 1), (0, 2**-7), (0, inf), (-inf, 0), (-inf, inf)]

every_bound = pytest.mark.parametrize("bounds", BOUNDS, ids=str)
every_regression_family = pytest.mark.parametrize(
    "kind", public_subclasses(families, RegressionFamily)
)
every_precision = pytest.mark.parametrize(
    ("library", "dtype"),
    [("numpy", np.float64), ("tensorflow", np.float64), ("tensorflow", np.float32)],
)


def limits(bounds):
    return (-inf if bounds[0] is None else bounds[0], inf if bounds[1] is None else bounds[1])


def normal_mass(a, b):
    return mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a)


class ExactTruncated:
    """Textbook formulas, with enough digits to survive their cancellations."""

    def __init__(self, location, scale, bounds):
        self.location, self.scale = mp.mpf(location), mp.mpf(scale)
        self.a, self.b = map(self.standard, limits(bounds))
        self.mass = normal_mass(self.a, self.b)

    def standard(self, y):
        return (mp.mpf(y) - self.location) / self.scale

    def density(self, y):
        return mp.npdf(self.standard(y)) / (self.scale * self.mass)

    def cdf(self, y):
        return normal_mass(self.a, self.standard(y)) / self.mass

    def partial_moment(self, k):
        """Integrate t^k times the standard normal density from a to b, for k = 1 or 2."""
        near, far = (t ** (k - 1) * mp.npdf(t) if mp.isfinite(t) else 0 for t in (self.a, self.b))
        return (k - 1) * self.mass + near - far

    def standard_moment(self, k):
        return self.partial_moment(k) / self.mass

    def moments(self):
        first, second = self.standard_moment(1), self.standard_moment(2)
        return float(self.location + self.scale * first), float(self.scale**2 * (second - first**2))


class ExactCensored(ExactTruncated):
    def atoms(self):
        atoms = {self.a: mp.ncdf(self.a), self.b: mp.ncdf(-self.b)}
        return {t: mass for t, mass in atoms.items() if mp.isfinite(t)}

    def density(self, y):
        t = self.standard(y)
        return self.atoms().get(t, mp.npdf(t) / self.scale)

    def cdf(self, y):
        return mp.ncdf(self.standard(y)) if self.standard(y) < self.b else 1

    def standard_moment(self, k):
        return self.partial_moment(k) + sum(t**k * mass for t, mass in self.atoms().items())


EXACT = {Truncated: ExactTruncated, Censored: ExactCensored}


def pointwise(family, location, log_scale, y, bounds, library="numpy", dtype=np.float64):
    """Return the log density and its two derivatives, each of the inputs' common shape."""
    xp, shape = backend(library), np.broadcast(location, log_scale, y).shape

    def tensor(value):
        if value is None:
            return None
        return xp.asarray(np.broadcast_to(value, shape).astype(dtype).reshape(1, -1))

    response = Response(*map(tensor, (y, *bounds)))
    results = family.pointwise(xp, tensor(location), tensor(log_scale), response)
    return np.reshape(results, (3, *shape))


def outcome(kind, location, scale, bounds):
    """Return the distributions with these locations as rows of one draw each."""
    location = np.reshape(location, (-1, 1, 1)).astype(float)
    columns = (None if bound is None else np.full_like(location, bound) for bound in bounds)
    return kind().outcome(location, np.array([float(scale)]), *columns)


def outcomes_within(bounds):
    return np.unique(np.clip([-1.5, -(2**-10), 0, 2**-10, 0.75, 1.5], *limits(bounds)))


@functools.cache
def exact_pointwise(kind, location, y, bounds):
    def log_density(location, log_scale):
        return mp.log(EXACT[kind](location, mp.exp(log_scale), bounds).density(y))

    step, log_scale = mp.mpf(10) ** -20, mp.log(SCALE)
    value = log_density(location, log_scale)
    moved = log_density(mp.mpf(location) + step, log_scale), log_density(location, log_scale + step)
    return [float(value), *(float((other - value) / step) for other in moved)]


@every_precision
@every_bound
@every_regression_family
def test_density_and_gradient_match_mpmath(kind, bounds, library, dtype):
    locations, ys = LOCATIONS.astype(np.float32).astype(float), outcomes_within(bounds)
    found = pointwise(kind(), locations[:, None], np.log(SCALE), ys, bounds, library, dtype)
    exact = [[exact_pointwise(kind, location, y, bounds) for y in ys] for location in locations]
    # The derivatives are differences of terms as large as t and t^2, and a narrow window's mass
    # is a difference of tails; rounding may grow by those factors and no more.
    t = 1 + np.abs(locations[:, None]) / SCALE
    rounding = 100 * np.finfo(dtype).eps * max(1, SCALE / np.ptp(limits(bounds)))
    for power, (values, expected) in enumerate(zip(found, np.moveaxis(exact, -1, 0), strict=True)):
        assert_allclose((values - expected) / (np.abs(expected) + t**power), 0, atol=rounding)


@every_bound
@every_regression_family
def test_moments_match_mpmath(kind, bounds):
    found = outcome(kind, LOCATIONS, SCALE, bounds)
    mean, variance = np.transpose([EXACT[kind](at, SCALE, bounds).moments() for at in LOCATIONS])
    assert_allclose(found.mean().ravel(), mean, rtol=1e-9, atol=1e-13)
    assert_allclose(found.variance().ravel(), variance, rtol=1e-6, atol=1e-15)


@every_bound
@every_regression_family
def test_cdf_matches_mpmath(kind, bounds):
    found = outcome(kind, LOCATIONS, SCALE, bounds)
    for y in outcomes_within(bounds):
        exact = [float(EXACT[kind](at, SCALE, bounds).cdf(y)) for at in LOCATIONS]
        assert_allclose(found.cdf(y).ravel(), exact, rtol=1e-10, atol=1e-13)
    lower, upper = limits(bounds)
    assert_allclose(found.cdf(lower - 1), 0, atol=1e-13)
    assert_allclose(found.cdf(upper + 1), 1, atol=1e-13)


def assert_is_quantile(y, probability, components, bounds, tolerance):
    """On a bound the distribution function may jump past the probability."""
    lower, upper = limits(bounds)
    assert lower <= y <= upper
    just_below = mp.mpf(y) - mp.mpf(10) ** -30
    at_most = np.mean([float(part.cdf(y)) for part in components])
    below = 0 if y == lower else np.mean([float(part.cdf(just_below)) for part in components])
    assert below - tolerance <= probability <= at_most + tolerance


@every_bound
@every_regression_family
def test_quantiles_invert_mpmaths_cdf(kind, bounds):
    for probability in (1e-4, 0.05, 0.5, 0.95, 1 - 1e-4):
        found = outcome(kind, LOCATIONS, SCALE, bounds).ppf(probability).ravel()
        for location, y in zip(LOCATIONS, found, strict=True):
            assert_is_quantile(y, probability, [EXACT[kind](location, SCALE, bounds)], bounds, 1e-8)


@every_bound
@every_regression_family
def test_mixture_quantiles_invert_mpmaths_cdf(kind, bounds):
    locations = np.array([[-0.2, 0.1, 0.4], [-30, 0, 30], [-500, -400, -20], [20, 400, 500]])
    scales = np.array([0.5, 0.05, 2.0])
    mixture = kind().outcome(locations[:, None], scales, *bounds)
    for probability in (0.001, 0.25, 0.5, 0.95):
        for row, y in zip(locations, mixture.mixture_quantile(probability).ravel(), strict=True):
            components = [EXACT[kind](*pair, bounds) for pair in zip(row, scales, strict=True)]
            assert_is_quantile(y, probability, components, bounds, 1e-7)


@every_bound
@every_regression_family
def test_gradients_match_differences(kind, bounds):
    def evaluate(shift=0.0, log_scale=0.0):
        location = np.linspace(-6, 6, 9)[:, None] + shift
        return pointwise(kind(), location, log_scale - 0.3, outcomes_within(bounds), bounds)

    step = 1e-5
    differences = [evaluate(step) - evaluate(-step), evaluate(0, step) - evaluate(0, -step)]
    assert_allclose(evaluate()[1:], np.array(differences)[:, 0] / (2 * step), rtol=1e-6, atol=1e-6)


@every_bound
@every_regression_family
@pytest.mark.parametrize("location", [-3, 0.2, 4])
def test_density_sums_to_one_and_gives_the_outcomes_moments(kind, bounds, location):
    def density(y):
        return np.exp(pointwise(kind(), location, np.log(SCALE), y, bounds)[0])

    distribution = outcome(kind, location, SCALE, bounds)
    ends = np.clip(limits(bounds), -30, 30)
    atoms = [y for y in ends if distribution.cdf(y) > distribution.cdf(y, inclusive=False)]

    def moment(k):
        inside = sum(
            integrate.fixed_quad(lambda y: y**k * density(y), *piece, n=100)[0]
            for piece in pairwise(np.linspace(*ends, 7))
        )
        return inside + sum(y**k * density(y) for y in atoms)

    mean, variance = distribution.mean().item(), distribution.variance().item()
    assert_allclose([moment(k) for k in range(3)], [1, mean, variance + mean**2], atol=1e-9)


def exact_class_probabilities(logits):
    odds = [mp.exp(logit) for logit in (0, *logits)]
    return [each / sum(odds) for each in odds]


def class_family(n_classes):
    return ClassFamily.of(np.arange(n_classes))


def class_logits(n_classes):
    """Return ``(predictors, rows)``, from the centre out to 1,000 in either direction."""
    rng = np.random.default_rng(0)
    logits = [rng.permutation(np.tile(LOCATIONS / SCALE, 3)) for _ in range(n_classes - 1)]
    return np.array(logits, np.float32).astype(float)


@every_precision
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_class_density_and_gradient_match_mpmath(n_classes, library, dtype):
    xp, logits = backend(library), class_logits(n_classes)
    exact = np.array([exact_class_probabilities(row) for row in logits.T]).T
    rounding = 10 * np.finfo(dtype).eps
    for label in range(n_classes):
        y = xp.asarray(np.full((1, logits.shape[1]), label, dtype))
        found = class_family(n_classes).pointwise(
            xp, xp.asarray(logits.astype(dtype)), None, Response(y)
        )
        log_density = [float(mp.log(probability)) for probability in exact[label]]
        gradient = (np.eye(n_classes)[:, [label]] - exact)[1:].astype(float)
        assert_allclose(found.log_density[0], log_density, rtol=rounding, atol=rounding)
        assert_allclose(found.d_location, gradient, atol=rounding)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_class_probabilities_keep_their_digits_when_small(n_classes):
    family, logits = class_family(n_classes), class_logits(n_classes).T
    exact = np.array([exact_class_probabilities(row) for row in logits], float)
    assert_allclose(family.probabilities(logits[..., None])[..., 0], exact, rtol=1e-12, atol=1e-300)
    two_draws = np.stack([logits[:-1], logits[1:]], axis=-1)
    mean = (exact[:-1] + exact[1:]) / 2
    assert_allclose(family.mean(Chunk(None, two_draws, *[None] * 3)), mean, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("library", ["numpy", "tensorflow"])
class TestFaultsOfOtherTools:
    @pytest.mark.parametrize(
        ("mean", "sigma", "bounds", "y", "expected"),
        [(-1, 1, (14.91, 20.06), 17, -32.66509), (-0.39, 0.02, (0, 1), 0.01, -2.98995)],
    )
    def test_density_in_a_far_tail(self, library, mean, sigma, bounds, y, expected):
        found = pointwise(Truncated(), mean, np.log(sigma), y, bounds, library)
        assert found[0] == pytest.approx(expected, abs=1e-5)

    @pytest.mark.parametrize("upper", [None, inf])
    def test_gradient_with_an_infinite_bound(self, library, upper):
        found = pointwise(Truncated(), 0, 0, 0.5, (0, upper), library)
        assert found[1:] == pytest.approx([-0.29788, -0.75], abs=1e-5)


def test_simulation_20_sigma_beyond_a_bound_stays_inside(rng):
    uniforms = np.r_[1e-16, rng.random(1000), 1 - 1e-16]
    y = outcome(Truncated, 1.1, 0.005, (-1, 1)).ppf(uniforms)
    assert np.all((y > 0.99) & (y <= 1))


@pytest.mark.parametrize(
    ("mean", "bounds", "quantity", "expected", "digits"),
    [
        (-9, (0, inf), "median", 0.075787, 5),
        (-9, (0, inf), "mean", 0.10852, 5),
        (-40, (0, 1), "variance", 6.2267e-4, 5),
        (-1000, (0, 1), "mean", 1e-3, 5),
        (-1000, (0, 1), "variance", 1e-6, 5),
        (0, (1, 1 + 1e-6), "variance", 8.33e-14, 3),
    ],
)
def test_tails(mean, bounds, quantity, expected, digits):
    distribution = outcome(Truncated, mean, 1, bounds)
    found = distribution.ppf(0.5) if quantity == "median" else getattr(distribution, quantity)()
    assert_allclose(found, expected, rtol=5 * 10.0**-digits)
