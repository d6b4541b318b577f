"""Our NUTS kernel beside TFP's, in the same place: ``python -m benchmarks.speed.kernels``.

Both get the same warmed-up chains, metric, compiled density and threads. TFP's is tried at the
steps near ours that avoid its resonances, alone and in strides, and its best is reported.
"""

import argparse
import functools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import tensorflow_probability as tfp

from bayes_estimators.diagnostics.convergence import convergence
from bayes_estimators.runtime.tensorflow import tf
from bayes_estimators.sampler import run
from bayes_estimators.sampler.group import flat
from bayes_estimators.sampler.nuts import kernel
from benchmarks.report import markdown_table
from benchmarks.speed import ours
from benchmarks.speed.workloads import WORKLOADS, Workload

# (2^k - 1) steps span 1.35 pi, well clear of the turn that TFP's criterion misses.
TFP_STEPS = 1.35 * np.pi / (2.0 ** np.arange(2, 11) - 1)


def tfp_advance(
    stride: int, density: Callable[[Any], Any], settings: kernel.Settings, state: kernel.State
) -> kernel.State:
    """Do the work of `kernel.advance` with `tfp.mcmc.NoUTurnSampler`."""
    # With this step and force, TFP's leapfrog is the split integrator.
    h, step = state.step[0], tf.sin(state.step[0])
    gain = h / step
    spring = gain - 1 / tf.cos(h / 2) ** 2
    origin = density(state.sample.z)[0]  # keeps float32 log densities near 0

    @tf.custom_gradient
    def target(z: Any) -> Any:
        log_density, gradient = density(z)
        force = gain * gradient + spring * z
        return tf.cast(log_density - origin, z.dtype), lambda seed: seed[:, None] * force

    nuts = tfp.mcmc.NoUTurnSampler(target, step, unrolled_leapfrog_steps=stride)
    stream = tf.cast(settings.uniforms[0, 0, 0] * 2**24, tf.int32)

    def draw(index: Any, z: Any, results: Any, draws: Any) -> Any:
        z, results = nuts.one_step(z, results, seed=tf.stack([stream, index]))
        return index + 1, z, results, tf.tensor_scatter_nd_update(draws, [[index]], [z])

    start = (0, state.sample.z, nuts.bootstrap_results(state.sample.z), state.record[0])
    _, z, _, draws = tf.while_loop(lambda index, *_: index < settings.n_draws, draw, start)
    return state._replace(
        sample=state.sample._replace(z=z),
        record=(draws, *state.record[1:]),
        n_recorded=tf.fill(state.n_recorded.shape, settings.n_draws),
    )


def tfp_strides(step: float) -> list[tuple[float, int]]:
    """The two steps nearest ours, and the two longest strides of it that TFP can unroll."""
    nearest = TFP_STEPS[np.argsort(np.abs(np.log(TFP_STEPS / step)))[: 1 + (step < 1.5)]]
    spans = TFP_STEPS[(step < TFP_STEPS) & (10 * step >= TFP_STEPS)][:2]
    strides = {span: math.ceil(span / step) for span in spans}
    single = {(each, 1) for each in nearest}
    return sorted(single | {(span / stride, stride) for span, stride in strides.items()})


def _rate(chains: Any, state: Any, plan: Any) -> float:
    """Return the median effective draws per second, once the kernel is compiled."""
    chains.run(state, plan._replace(n_draws=1))
    rates = []
    for _ in range(3):
        start = time.perf_counter()
        state, window = chains.run(state, plan)
        seconds = time.perf_counter() - start
        draws = state.metric.unwhiten(flat(window.z))
        rates.append(np.nan_to_num(np.min(convergence(draws, len(window.z))[1:])) / seconds)
    return float(np.median(rates))


def compare(workload: Workload) -> tuple[float, float]:
    """Return our kernel's rate and TFP's, from the state in which a fit began to sample."""
    with mock.patch.object(run, "_first_run", wraps=run._first_run) as first_run:
        ours.make_estimator(workload, 0).fit(*workload.make_data())
    chains, state, plan, _ = first_run.call_args.args
    theirs = []
    for step, stride in tfp_strides(state.step):
        with mock.patch.object(kernel, "advance", functools.partial(tfp_advance, stride)):
            theirs.append(_rate(chains, state._replace(step=float(step)), plan))
    return _rate(chains, state, plan), max(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["blobs", "cars", "breast-cancer", "wells"])
    rates = {name: compare(WORKLOADS[name]) for name in parser.parse_args().workloads}
    rows = [[name, f"{a:,.0f}", f"{b:,.0f}", f"{a / b:.1f}x"] for name, (a, b) in rates.items()]
    print(markdown_table(["workload", "ours, ESS/s", "TFP's, ESS/s", "ratio"], rows))
    mean = statistics.geometric_mean(a / b for a, b in rates.values())
    print(f"The geometric mean of the ratios is {mean:.1f}.")


if __name__ == "__main__":
    main()
