"""NumPyro's NUTS. `MCMC.run` recompiles on every call, so it runs inside one `jax.pmap`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import erfc, log_ndtr
from numpyro.infer import MCMC, NUTS

from benchmarks.speed.peers import N_CHAINS, N_DRAWS, N_WARMUP, Draws, Sample
from benchmarks.speed.peers.problem import (
    HORSESHOE_GLOBAL_SCALE,
    HORSESHOE_SLAB,
    HYPERPRIOR_SCALE,
    STUDENT_DF,
    Levels,
    Problem,
    Smooths,
    SparseRows,
    VaryingSlopes,
)

numpyro.set_host_device_count(N_CHAINS)
# Data and prior scale are arguments of the program, so problems of one shape share it.
jax.tree_util.register_dataclass(
    Problem,
    data_fields=[
        "X",
        "y",
        "prior_scale",
        "intercept_scale",
        "noise_prior_scale",
        "groups",
        "noise_X",
        "lower",
        "upper",
        *("offset", "categories", "slopes", "smooths"),
    ],
    meta_fields=["family", "prior", "n_features", "n_classes", "n_levels", "n_below", "n_above"],
)
jax.tree_util.register_dataclass(Levels, ["codes", "shares", "scale"], ["name"])
jax.tree_util.register_dataclass(VaryingSlopes, ["codes", "multipliers"], ["name", "n_levels"])
jax.tree_util.register_dataclass(Smooths, ["X", "owners"], ["n_scales"])


def _coef(problem: Problem, sigma: jax.Array) -> jax.Array:
    shape, scale = (*problem.class_shape, problem.n_features), problem.prior_scale
    direct = {
        "normal": dist.Normal,
        "student_t": partial(dist.StudentT, STUDENT_DF),
        "laplace": dist.Laplace,
    }
    if problem.prior in direct:
        return numpyro.sample("coef", direct[problem.prior](0, scale).expand(shape))

    if problem.prior == "learned":
        scale = numpyro.sample("prior_scale", dist.HalfNormal(HYPERPRIOR_SCALE))
    else:
        global_prior = dist.HalfCauchy(sigma * HORSESHOE_GLOBAL_SCALE / len(problem.y) ** 0.5)
        spread = numpyro.sample("global_scale", global_prior)
        spread *= numpyro.sample("local_scale", dist.HalfCauchy(1.0).expand(shape))
        slab_variance = numpyro.sample("slab_variance", dist.InverseGamma(*HORSESHOE_SLAB))
        scale *= spread * jax.lax.rsqrt(1 + spread**2 / slab_variance)
    return numpyro.deterministic("coef", scale * numpyro.sample("z", dist.Normal().expand(shape)))


def _group_intercepts(index: int, n_levels: int, centred: bool) -> jax.Array:
    name = f"group_intercept_{index}"
    scale = numpyro.sample(f"group_scale_{index}", dist.HalfNormal(HYPERPRIOR_SCALE))
    if centred:
        return numpyro.sample(name, dist.Normal(0, scale).expand([n_levels]))
    z = numpyro.sample(f"z_{index}", dist.Normal().expand([n_levels]))
    return numpyro.deterministic(name, scale * z)


def _normal(name: str, mean: Any, scale: jax.Array, centred: bool) -> jax.Array:
    if centred:
        return numpyro.sample(f"{name}_centred", dist.Normal(mean, scale))
    return mean + scale * numpyro.sample(f"{name}_z", dist.Normal().expand(scale.shape))


def _other_terms(problem: Problem, centred: bool) -> list[jax.Array]:
    parts = [] if problem.offset is None else [problem.offset]
    for term in problem.categories:
        parts.append(term.times(numpyro.sample(term.name, dist.Normal().expand(term.shares.shape))))
    for term in problem.slopes:
        scales = numpyro.sample(f"{term.name}_scales", dist.HalfNormal().expand([2]))
        rho, ones = (
            2 * numpyro.sample(f"{term.name}_beta", dist.Beta(2, 2)) - 1,
            jnp.ones(term.n_levels),
        )
        first = _normal(f"{term.name}_0", 0, scales[0] * ones, centred)
        mean, scale = rho * scales[1] / scales[0] * first, scales[1] * jnp.sqrt(1 - rho**2)
        second = _normal(f"{term.name}_1", mean, scale * ones, centred)
        numpyro.deterministic(term.name, jnp.stack([first, second]))
        parts.append(term.times(first, second))
    if term := problem.smooths:
        scales = numpyro.sample("smooth_scales", dist.HalfNormal().expand([term.n_scales]))
        weights = _normal("smooth", 0, scales[term.owners], centred)
        parts.append(numpyro.deterministic("smooth", weights) @ term.X)
    return parts


def _log_mass(lower: jax.Array, upper: jax.Array) -> jax.Array:
    """Up to a constant. Three times as fast as the two-sided `dist.TruncatedNormal`."""
    factor = jnp.where(lower + upper > 0, 0.5**0.5, -(0.5**0.5))  # reflect into the upper tail
    return jnp.log(jnp.abs(erfc(factor * lower) - erfc(factor * upper)))


def _observe_normal(problem: Problem, mean: jax.Array, sigma: jax.Array) -> None:
    y, observed = problem.y, problem.observed
    if problem.noise_X is not None:
        noise_coef = numpyro.sample("noise_coef", dist.Normal().expand(problem.noise_X.shape[:1]))
        sigma *= jnp.exp(noise_coef @ problem.noise_X)

    lower, upper = problem.lower, problem.upper
    if (lower is None) != (upper is None):
        outcome = dist.TruncatedNormal(mean, sigma, low=lower, high=upper)
        numpyro.sample("y", outcome, obs=y)
        return
    z = (y - mean) / sigma
    log_density = -0.5 * z**2 - jnp.log(sigma)
    if lower is not None:
        log_density -= _log_mass((lower - mean) / sigma, (upper - mean) / sigma)
    numpyro.factor("y", log_density[observed])
    numpyro.factor("below", log_ndtr(z[: observed.start]))
    numpyro.factor("above", log_ndtr(-z[observed.stop :]))


def _model(problem: Problem, centred: bool) -> None:
    sigma = 1.0
    if problem.family == "normal":
        sigma = numpyro.sample("noise_scale", dist.HalfNormal(problem.noise_prior_scale))
    X, coef = problem.X, _coef(problem, sigma)
    intercept_prior = dist.Normal(0, problem.intercept_scale).expand(problem.class_shape)
    linear_predictor = numpyro.sample("intercept", intercept_prior)[..., None]
    if isinstance(X, SparseRows):
        # XLA is slower when it fuses these gathers into the likelihood.
        linear_predictor += jax.lax.optimization_barrier(X.times(coef))
    else:
        linear_predictor += coef @ X
    for index, (levels, n_levels) in enumerate(zip(problem.groups, problem.n_levels, strict=True)):
        linear_predictor += _group_intercepts(index, n_levels, centred)[levels]
    linear_predictor = sum(_other_terms(problem, centred), linear_predictor)

    if problem.family == "binary":
        numpyro.sample("y", dist.BernoulliLogits(linear_predictor), obs=problem.y)
    elif problem.family == "multiclass":
        chosen = linear_predictor * jax.nn.one_hot(problem.y, problem.n_classes, axis=0)
        numpyro.factor("y", chosen.sum(axis=0) - jax.nn.logsumexp(linear_predictor, axis=0))
    else:
        _observe_normal(problem, linear_predictor, sigma)


@cache
def _compile(structure: Any, leaves: tuple, dense: bool, centred: bool) -> Callable:
    def run_chain(key: jax.Array, problem: Problem) -> tuple[dict[str, jax.Array], jax.Array]:
        kernel = NUTS(partial(_model, centred=centred), dense_mass=dense)
        mcmc = MCMC(kernel, num_warmup=N_WARMUP, num_samples=N_DRAWS, progress_bar=False)
        mcmc.run(key, problem)
        return mcmc.get_samples(), mcmc.get_extra_fields()["diverging"]

    program = jax.pmap(run_chain, in_axes=(0, None))
    return program.lower(_keys(0), structure.unflatten(leaves)).compile()


def _keys(seed: int) -> np.ndarray:
    return np.asarray(jax.random.split(jax.random.PRNGKey(seed), N_CHAINS))


def prepare(
    problem: Problem, dense: bool = False, float64: bool = False, centred: bool = False
) -> Sample:
    numpyro.enable_x64(float64)
    numpyro.enable_validation(False)
    problem = jax.tree.map(lambda leaf: np.asarray(jnp.asarray(leaf)), problem)
    leaves, structure = jax.tree.flatten(problem)
    shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
    program = _compile(structure, shapes, dense, centred)

    def sample(seed: int) -> Draws:
        parameters, diverging = jax.device_get(program(_keys(seed), problem))
        return Draws(parameters, int(diverging.sum()))

    return sample
