"""The priors against SciPy's distributions."""

import numpy as np
import pytest
import tensorflow_probability as tfp
from helpers import backend, public_subclasses
from numpy.testing import assert_allclose
from scipy import integrate, stats

from bayes_estimators import priors
from bayes_estimators.arrays import NUMPY
from bayes_estimators.model.parameters import Parameters
from bayes_estimators.model.segment import Segment
from bayes_estimators.priors import NAMED_PRIORS
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.blockwise import Blockwise
from bayes_estimators.priors.correlated import Correlated
from bayes_estimators.priors.distribution import FromDistribution
from bayes_estimators.priors.learned import Learned
from bayes_estimators.priors.noise import Noise

tfd, tfb = tfp.distributions, tfp.bijectors
DF, N_ROWS, N_COEFFICIENTS = 3.0, 25.0, 4


def named(name):
    return NAMED_PRIORS[name](DF, N_ROWS)


# Each prior, with the distribution that its coefficient must have at precision 1.
SIMPLE = {
    "normal": (named("normal"), stats.norm()),
    "student_t": (named("student_t"), stats.t(DF)),
    "laplace": (named("laplace"), stats.laplace()),
    "noise": (Noise(2.0, 0.0), stats.loggamma(0.5, np.log(2 * 2.0**2) / 2, 0.5)),
}
FROM_TFP = {
    "Normal": (tfd.Normal(np.float64(300), 0.01), stats.norm(300, 0.01)),
    "float32 StudentT": (tfd.StudentT(7.0, 0.0, 2.5), stats.t(7, 0, 2.5)),
    "integer arguments": (tfd.Logistic(1, 2), stats.logistic(1, 2)),
    "HalfNormal": (tfd.HalfNormal(2.0), stats.halfnorm(scale=2)),
    "Gamma": (tfd.Gamma(3.0, 0.5), stats.gamma(3, scale=2)),
    "LogNormal": (tfd.LogNormal(0.5, 0.75), stats.lognorm(0.75, scale=np.exp(0.5))),
    "Uniform": (tfd.Uniform(-1.0, 3.0), stats.uniform(-1, 4)),
    "TruncatedNormal": (tfd.TruncatedNormal(0.0, 1.0, -1.0, 2.0), stats.truncnorm(-1, 2)),
    "Mixture": (
        tfd.MixtureSameFamily(tfd.Categorical(probs=[0.5, 0.5]), tfd.Normal(0.0, [0.5, 2.0])),
        stats.Mixture([stats.Normal(sigma=0.5), stats.Normal(sigma=2.0)]),
    ),
    "Scale(Beta)": (tfb.Scale(3.0)(tfd.Beta(2.0, 5.0)), stats.beta(2, 5, scale=3)),
    "Chain(Beta)": (
        tfb.Chain([tfb.Shift(-1.0), tfb.Scale(2.0)])(tfd.Beta(2.0, 3.0)),
        stats.beta(2, 3, -1, 2),
    ),
}


def horseshoe(w, tau, c, *local):
    lam = np.array(local)
    scale = tau * lam * c / np.sqrt(c**2 + tau**2 * lam**2)
    return (
        stats.norm.logpdf(w, scale=scale).sum()
        + stats.halfcauchy.logpdf(lam).sum()
        + stats.halfcauchy.logpdf(tau, scale=0.2 / np.sqrt(N_ROWS))
        + stats.invgamma.logpdf(c**2, DF / 2, scale=DF / 2)
        + np.log(2 * c)
    )


def learned(name):
    def log_density(w, scale, *others):
        unit = horseshoe(w / scale, *others) if others else SIMPLE[name][1].logpdf(w / scale).sum()
        return unit - len(w) * np.log(scale) + stats.halfnorm.logpdf(scale, scale=2.5)

    return Learned(named(name), 2.5, "prior_scale"), log_density


# Each prior, with the joint log density of its coefficients and scales.
HIERARCHICAL = {
    "horseshoe": (named("horseshoe"), horseshoe),
    **{f"learned {name}": learned(name) for name in NAMED_PRIORS},
}

every_library = pytest.mark.parametrize("library", ["numpy", "tensorflow"])


@pytest.fixture(params=[*SIMPLE, *FROM_TFP])
def simple(request):
    if request.param in SIMPLE:
        return SIMPLE[request.param]
    distribution, reference = FROM_TFP[request.param]
    return FromDistribution.of(distribution), reference


def test_every_prior_has_a_reference():
    covered = {type(prior) for prior, _ in (SIMPLE | HIERARCHICAL).values()} | {FromDistribution}
    covered |= {Blockwise, Correlated}
    assert covered == set(public_subclasses(priors, Prior))


@every_library
def test_coefficient_has_the_stated_distribution(simple, library):
    """Integrating over the coordinate checks the density, the map and its Jacobian together."""
    (prior, reference), xp = simple, backend(library)
    u = np.linspace(-3, 3, 1201)
    density = np.exp(prior.log_density(xp, xp.asarray(u)))
    mass = integrate.cumulative_simpson(density, x=u, initial=0)
    cdf = reference.cdf(prior.value(xp, xp.asarray(u)))
    assert np.ptp(cdf) > 0.9
    assert_allclose(mass / mass[-1], (cdf - cdf[0]) / (cdf[-1] - cdf[0]), atol=1e-7)


@pytest.mark.parametrize("name", FROM_TFP)
def test_density_without_its_jacobian_is_the_users(name):
    distribution, reference = FROM_TFP[name]
    prior, u = FromDistribution.of(distribution), np.linspace(-4, 4, 17)
    found = prior.log_density(NUMPY, u) - prior.log_jacobian(NUMPY, u)
    assert np.ptp(found - reference.logpdf(prior.value(NUMPY, u))) < 1e-8


def test_noise_without_its_jacobian_is_half_normal_in_sigma():
    prior, u = SIMPLE["noise"][0], np.linspace(-20, 3, 17)
    found = prior.log_density(NUMPY, u) - prior.log_jacobian(NUMPY, u)
    assert np.ptp(found - stats.halfnorm.logpdf(np.exp(u), scale=2)) < 1e-12


def test_gradients_match_differences(simple):
    from bayes_estimators.runtime.tensorflow import TENSORFLOW, tf

    prior, u, step = simple[0], np.linspace(-3, 3, 12), 1e-4
    slope = (prior.log_density(NUMPY, u + step) - prior.log_density(NUMPY, u - step)) / (2 * step)
    assert_allclose(prior.derivatives(u)[0], slope, rtol=1e-5, atol=1e-6)
    point = tf.constant(u)
    with tf.GradientTape() as tape:
        tape.watch(point)
        log_density = prior.log_density(TENSORFLOW, point)
    assert_allclose(tape.gradient(log_density, point), slope, rtol=1e-5, atol=1e-6)


@every_library
@pytest.mark.parametrize("name", HIERARCHICAL)
def test_hierarchical_joint_density(name, library, rng):
    (prior, reference), xp = HIERARCHICAL[name], backend(library)
    hyper = prior.initial_hyper(N_COEFFICIENTS)
    hyper = hyper + rng.normal(0, 1.5, (30, len(hyper)))
    root = np.sqrt(prior.precision(xp, xp.asarray(hyper)))
    w = rng.normal(0, 2, (30, N_COEFFICIENTS)) / root
    if library == "tensorflow":
        prior = with_tensor_fields(prior)
    found = np.sum(prior.log_density(xp, xp.asarray(w * root)) + np.log(root), axis=1)
    found += np.sum(prior.log_hyperprior(xp, xp.asarray(hyper)), axis=1)
    expected = [reference(row, *np.exp(h)) + h.sum() for row, h in zip(w, hyper, strict=True)]
    assert np.ptp(found - expected) < 1e-9


def test_each_block_has_a_half_normal_scale_that_the_classes_share(rng):
    prior = Blockwise((1, 2), np.array([0.5, 3.0]), ("scale",)).repeated(2)
    hyper = rng.normal(size=(30, 2))
    assert_allclose(prior.precision(NUMPY, hyper), np.exp(-2 * hyper[:, [0, 1, 1, 0, 1, 1]]))
    expected = stats.halfnorm.logpdf(np.exp(hyper), scale=[0.5, 3.0]) + hyper
    assert np.ptp(prior.log_hyperprior(NUMPY, hyper) - expected, axis=0).max() < 1e-9


@every_library
@pytest.mark.parametrize("n", [2, 4])
def test_correlations_have_the_lkj_density(n, library, rng):
    prior, xp = Correlated((3,) * n, np.ones(n), ("scale", "correlation")), backend(library)

    def correlation(angles):
        root = np.asarray(prior.root(xp, xp.asarray(np.r_[np.zeros(n), angles][None])))[0]
        return root @ root.T

    gaps = []
    for angles in rng.normal(0, 0.7, (5, prior.n_fitted - n)):
        assert_allclose(np.diag(correlation(angles)), 1)
        steps = 1e-5 * np.eye(len(angles))
        changes = [correlation(angles + step) - correlation(angles - step) for step in steps]
        jacobian = np.array(changes)[:, *np.tril_indices(n, -1)]
        expected = np.linalg.slogdet(correlation(angles))[1] + np.linalg.slogdet(jacobian)[1]
        found = prior.log_hyperprior(xp, xp.asarray(np.r_[np.zeros(n), angles]))
        gaps.append(np.sum(found) - expected)
    assert np.ptp(gaps) < 1e-6


def with_tensor_fields(prior):
    """Return the prior as the compiled sampler sees it."""
    from bayes_estimators.runtime.program import flatten, unflatten

    leaves = []
    return unflatten(flatten(prior, leaves), map(backend("tensorflow").asarray, leaves))


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (tfd.Normal([0.0, 1.0], 1.0), "scalar"),
        (tfd.MultivariateNormalDiag([0.0, 0.0]), "scalar"),
        (tfd.Poisson(2.0), "continuous"),
        (tfd.Bernoulli(probs=0.5), "continuous"),
    ],
)
def test_unsuitable_distributions_are_refused(distribution, message):
    with pytest.raises(ValueError, match=message):
        FromDistribution.of(distribution)


def test_the_sampled_horseshoe_is_conditional_on_sigma(rng):
    weights = Segment.of((1, N_COEFFICIENTS), named("horseshoe"))
    parameters = Parameters((weights,), (Segment.of((1, 1), Noise(2.0, 0.0), is_constant=True),))
    (w, log_sigma), (hyper, _), found = parameters.unpack(
        NUMPY, rng.normal(size=(30, parameters.size))
    )
    sigma, (tau, *others) = np.exp(log_sigma[:, 0]), np.exp(hyper).T
    expected = [horseshoe(*each) for each in zip(w, tau, *others, strict=True)]
    expected += stats.halfnorm.logpdf(sigma, scale=2) + log_sigma[:, 0] + hyper.sum(axis=1)
    for sign, scale in ((1, sigma), (-1, 1)):
        expected += sign * stats.halfcauchy.logpdf(tau, scale=0.2 * scale / np.sqrt(N_ROWS))
    log_jacobian = -0.5 * np.log(weights.prior.precision(NUMPY, hyper)).sum(axis=1)
    assert np.ptp(found - log_jacobian - expected) < 1e-9
