"""nutpie's NUTS, on a PyMC model compiled by Numba."""

from typing import Any

import nutpie
import pymc as pm
import pytensor.tensor as pt
from threadpoolctl import threadpool_limits

from benchmarks.speed.peers import N_CHAINS, N_DRAWS, Draws, Sample
from benchmarks.speed.peers.problem import (
    HORSESHOE_GLOBAL_SCALE,
    HORSESHOE_SLAB,
    HYPERPRIOR_SCALE,
    STUDENT_DF,
    Problem,
    SparseRows,
)


def _coef(problem: Problem, sigma: pt.TensorVariable) -> pt.TensorVariable:
    shape, scale = (*problem.class_shape, problem.n_features), problem.prior_scale
    if problem.prior == "normal":
        return pm.Normal("coef", 0, scale, shape=shape)
    if problem.prior == "student_t":
        return pm.StudentT("coef", nu=STUDENT_DF, sigma=scale, shape=shape)
    if problem.prior == "laplace":
        return pm.Laplace("coef", 0, scale, shape=shape)

    if problem.prior == "learned":
        scale = pm.HalfNormal("prior_scale", HYPERPRIOR_SCALE)
    else:
        usual = sigma * HORSESHOE_GLOBAL_SCALE / len(problem.y) ** 0.5
        spread = pm.HalfCauchy("global_scale", usual)
        spread *= pm.HalfCauchy("local_scale", 1, shape=shape)
        slab_variance = pm.InverseGamma("slab_variance", *HORSESHOE_SLAB)
        scale *= spread / pt.sqrt(1 + spread**2 / slab_variance)
    return pm.Deterministic("coef", scale * pm.Normal("z", shape=shape))


def _group_intercepts(index: int, n_levels: int, centred: bool) -> pt.TensorVariable:
    name = f"group_intercept_{index}"
    scale = pm.HalfNormal(f"group_scale_{index}", HYPERPRIOR_SCALE)
    if centred:
        return pm.Normal(name, 0, scale, shape=n_levels)
    return pm.Deterministic(name, scale * pm.Normal(f"z_{index}", shape=n_levels))


def _normal(
    name: str, mean: Any, scale: pt.TensorVariable, size: int, centred: bool
) -> pt.TensorVariable:
    if centred:
        return pm.Normal(f"{name}_centred", mean, scale, shape=size)
    return mean + scale * pm.Normal(f"{name}_z", shape=size)


def _other_terms(problem: Problem, centred: bool) -> list[pt.TensorVariable]:
    parts = [] if problem.offset is None else [problem.offset]
    parts += [
        term.times(pm.Normal(term.name, shape=len(term.shares))) for term in problem.categories
    ]
    for term in problem.slopes:
        scales = pm.HalfNormal(f"{term.name}_scales", shape=2)
        rho = 2 * pm.Beta(f"{term.name}_beta", 2, 2) - 1
        first = _normal(f"{term.name}_0", 0, scales[0], term.n_levels, centred)
        mean, scale = rho * scales[1] / scales[0] * first, scales[1] * pt.sqrt(1 - rho**2)
        second = _normal(f"{term.name}_1", mean, scale, term.n_levels, centred)
        pm.Deterministic(term.name, pt.stack([first, second]))
        parts.append(term.times(first, second))
    if term := problem.smooths:
        scales = pm.HalfNormal("smooth_scales", shape=term.n_scales)
        weights = _normal("smooth", 0, scales[term.owners], len(term.owners), centred)
        parts.append(pm.Deterministic("smooth", weights) @ term.X)
    return parts


def _observe_normal(problem: Problem, mean: pt.TensorVariable, sigma: pt.TensorVariable) -> None:
    y, observed = problem.y, problem.observed
    if problem.noise_X is not None:
        noise_coef = pm.Normal("noise_coef", shape=problem.noise_X.shape[0])
        sigma *= pt.exp(noise_coef @ problem.noise_X)

    if problem.lower is not None or problem.upper is not None:
        pm.TruncatedNormal("y", mean, sigma, lower=problem.lower, upper=problem.upper, observed=y)
        return
    z = (y - mean) / sigma
    log_density = -0.5 * z**2 - pt.log(sigma)
    pm.Potential("y", log_density[observed])
    if problem.n_below:
        pm.Potential("below", pm.logcdf(pm.Normal.dist(), z[: observed.start]))
    if problem.n_above:
        pm.Potential("above", pm.logcdf(pm.Normal.dist(), -z[observed.stop :]))


def _define_model(problem: Problem, centred: bool) -> None:
    sigma = 1.0
    if problem.family == "normal":
        sigma = pm.HalfNormal("noise_scale", problem.noise_prior_scale)
    X, y, coef = problem.X, problem.y, _coef(problem, sigma)
    intercept = pm.Normal("intercept", 0, problem.intercept_scale, shape=problem.class_shape)
    linear_predictor = pt.shape_padright(intercept)
    linear_predictor += X.times(coef) if isinstance(X, SparseRows) else coef @ X
    for index, (levels, n_levels) in enumerate(zip(problem.groups, problem.n_levels, strict=True)):
        linear_predictor += _group_intercepts(index, n_levels, centred)[levels]
    linear_predictor = sum(_other_terms(problem, centred), linear_predictor)

    if problem.family == "binary":
        pm.Potential("y", -pt.softplus((1 - 2 * y) * linear_predictor))
    elif problem.family == "multiclass":
        # pm.Categorical would turn the logits into probabilities, check them and take logs.
        chosen = linear_predictor[y, pt.arange(len(y))]
        pm.Potential("y", chosen - pt.logsumexp(linear_predictor, axis=0))
    else:
        _observe_normal(problem, linear_predictor, sigma)


def prepare(problem: Problem, low_rank: bool = False, centred: bool = False) -> Sample:
    with pm.Model(check_bounds=False) as model:
        _define_model(problem, centred)
    program = nutpie.compile_pymc_model(model)
    threadpool_limits(1)  # the chains already occupy every core

    def sample(seed: int, **settings: int) -> Draws:
        trace = nutpie.sample(
            program,
            chains=N_CHAINS,
            seed=seed,
            low_rank_modified_mass_matrix=low_rank,
            save_warmup=False,
            progress_bar=False,
            **{"draws": N_DRAWS} | settings,
        )
        parameters = {name: values.to_numpy() for name, values in trace.posterior.items()}
        return Draws(parameters, int(trace.sample_stats["diverging"].sum()))

    sample(0, tune=5, draws=5, maxdepth=1)  # part of the program is compiled on first use
    return sample
