"""Plain TensorFlow Probability: NUTS with dual averaging and no metric, compiled by XLA."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from benchmarks import Unavailable
from benchmarks.speed.peers import N_CHAINS, N_DRAWS, N_WARMUP, Draws, Sample
from benchmarks.speed.peers.problem import Problem

tfd = tfp.distributions

N_THREADS = 2
_FAR = 1e3  # stands in for an infinite bound, at which TruncatedNormal's gradient is NaN


def _unpack(problem: Problem, state: tf.Tensor) -> dict[str, tf.Tensor]:
    """Name the parts of a state, whose last axis holds weights, intercepts and log sigma."""
    n_logits = int(np.prod(problem.class_shape))
    coef, intercept, log_sigma = tf.split(state, [n_logits * problem.n_features, n_logits, -1], -1)
    shape = [*state.shape[:-1], *problem.class_shape]
    parts = {
        "coef": tf.reshape(coef, [*shape, problem.n_features]),
        "intercept": tf.reshape(intercept, shape),
    }
    if problem.family == "normal":
        parts["noise_scale"] = tf.exp(log_sigma[..., 0])
    return parts


def _log_density(problem: Problem) -> Callable[[tf.Tensor], tf.Tensor]:
    X, y = tf.constant(problem.X, tf.float32), tf.constant(problem.y, tf.float32)
    lower = np.float32(-_FAR if problem.lower is None else problem.lower)
    upper = np.float32(_FAR if problem.upper is None else problem.upper)

    def log_density(state: tf.Tensor) -> tf.Tensor:
        parts = _unpack(problem, state)
        coef, intercept = parts["coef"], parts["intercept"]
        terms = [
            tfd.Normal(0.0, problem.prior_scale).log_prob(coef),
            tfd.Normal(0.0, problem.intercept_scale).log_prob(intercept),
        ]
        linear_predictor = tf.einsum("...p,pn->...n", coef, X) + intercept[..., None]
        if problem.family == "binary":
            outcome = tfd.Bernoulli(logits=linear_predictor)
        elif problem.family == "multiclass":
            outcome = tfd.Categorical(logits=tf.linalg.matrix_transpose(linear_predictor))
        else:
            sigma = parts["noise_scale"][:, None]
            noise_prior = tfd.HalfNormal(problem.noise_prior_scale)
            terms.append(noise_prior.log_prob(sigma) + tf.math.log(sigma))
            outcome = tfd.TruncatedNormal(linear_predictor, sigma, lower, upper)
        terms.append(outcome.log_prob(y))
        return sum(tf.reduce_sum(term, list(range(1, term.shape.rank))) for term in terms)

    return log_density


def prepare(problem: Problem) -> Sample:
    extras = problem.n_levels or problem.n_below or problem.n_above or problem.noise_X is not None
    if extras or problem.prior != "normal" or not isinstance(problem.X, np.ndarray):
        raise Unavailable("this adapter covers only the plain models on dense data")
    n_logits = int(np.prod(problem.class_shape))
    n_parameters = n_logits * (problem.n_features + 1) + (problem.family == "normal")
    kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(
        tfp.mcmc.NoUTurnSampler(_log_density(problem), step_size=0.01),
        num_adaptation_steps=int(0.8 * N_WARMUP),
    )

    # The number of steps is a tensor, so that a run of one step compiles the whole program.
    @tf.function(jit_compile=True)
    def run_chains(seed: tf.Tensor, n_steps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        state = 0.1 * tf.random.stateless_normal([N_CHAINS // N_THREADS, n_parameters], seed)
        results = kernel.bootstrap_results(state)
        states = tf.TensorArray(tf.float32, N_WARMUP + N_DRAWS, element_shape=state.shape)
        diverged = tf.TensorArray(tf.bool, N_WARMUP + N_DRAWS, element_shape=state.shape[:1])
        for step in tf.range(n_steps):
            step_seed = tf.random.experimental.stateless_fold_in(seed, step)
            state, results = kernel.one_step(state, results, seed=step_seed)
            states = states.write(step, state)
            diverged = diverged.write(step, results.inner_results.has_divergence)
        return states.stack()[N_WARMUP:], diverged.stack()[N_WARMUP:]

    def sample(seed: int) -> Draws:
        seeds = [tf.constant([seed, thread]) for thread in range(N_THREADS)]
        with ThreadPoolExecutor(N_THREADS) as pool:
            runs = pool.map(run_chains, seeds, [tf.constant(N_WARMUP + N_DRAWS)] * N_THREADS)
        states, diverged = (np.concatenate(part, axis=1) for part in zip(*runs, strict=True))
        parts = _unpack(problem, tf.constant(states.swapaxes(0, 1)))
        return Draws({name: part.numpy() for name, part in parts.items()}, int(diverged.sum()))

    run_chains(tf.constant([0, 0]), tf.constant(1))
    return sample
