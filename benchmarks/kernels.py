"""Our NUTS kernel beside TFP's, in the same place: ``python -m benchmarks.kernels``.

Both get the same warmed-up chains, metric, compiled density and threads. TFP's is tried at the
steps near ours that avoid its resonances, alone and in strides, and its best is reported.
"""

import argparse
import functools
import math
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import tensorflow_probability as tfp

from bayes_estimators.sampler import kernel, program, run
from bayes_estimators.sampler.pace import Pace
from bayes_estimators.runtime.tensorflow import tf
from benchmarks import REPOSITORY, Unavailable, ours
from benchmarks.report import markdown_table, write_section
from benchmarks.workloads import WORKLOADS, Workload

# (2^k - 1) steps span 1.35 pi, well clear of the turn that TFP's criterion misses.
TFP_STEPS = 1.35 * np.pi / (2.0 ** np.arange(2, 11) - 1)


def tfp_advance(
    stride: int, density: Callable[[Any], Any], settings: kernel.Settings, state: kernel.State
) -> kernel.State:
    """Do the work of `kernel.advance` with `tfp.mcmc.NoUTurnSampler`."""
    h, rotates = state.step[0], settings.frequency > 0
    # With this step and force, TFP's leapfrog is the rotating integrator.
    step = tf.where(rotates, tf.sin(h), h)
    gain = h / step
    spring = tf.where(rotates, gain - 1 / tf.cos(h / 2) ** 2, 0.0)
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

    start = (0, state.sample.z, nuts.bootstrap_results(state.sample.z), state.record.z)
    _, z, _, draws = tf.while_loop(lambda index, *_: index < settings.n_draws, draw, start)
    return state._replace(
        sample=state.sample._replace(z=z),
        record=state.record._replace(z=draws),
        count=tf.fill(state.count.shape, settings.n_draws),
    )


def tfp_paces(step: float) -> list[Pace]:
    """The two steps nearest ours, and the two longest strides of it that TFP can unroll."""
    nearest = TFP_STEPS[np.argsort(np.abs(np.log(TFP_STEPS / step)))[: 1 + (step < 1.5)]]
    spans = TFP_STEPS[(step < TFP_STEPS) & (10 * step >= TFP_STEPS)][:2]
    strides = {span: math.ceil(span / step) for span in spans}
    paces = {Pace(each, 1) for each in nearest}
    return sorted(paces | {Pace(span / stride, stride) for span, stride in strides.items()})


def _measure(fit: Any, pace: Pace, n_draws: int) -> tuple[float, float]:
    """Return the seconds to compile, and the effective draws per second."""
    chains, plan = fit._chains, fit._warmup.plan._replace(stride=pace.stride)
    program._trace.cache_clear()
    start = time.perf_counter()
    chains.run(plan._replace(n_draws=1))
    began, rates = time.perf_counter(), []
    compilation = began - start
    while len(rates) < 5 and time.perf_counter() - began < 1:
        chains.step[:], start = pace.step, time.perf_counter()
        window = chains.run(plan._replace(n_draws=n_draws))
        seconds = time.perf_counter() - start
        fit._judge(window, 1)
        ess = min(fit.diagnostics.ess_bulk_min, fit.diagnostics.ess_tail_min)
        rates.append(np.nan_to_num(ess) / seconds)
    return compilation, float(np.median(rates))


def compare(workload: Workload) -> list[str]:
    figures = []

    def both(fit: Any) -> None:
        fit._warmup.run()
        fit._warmup.trial(80)
        step = fit._chains.step[0]
        n_draws = 150 if fit._chains.model.likelihood.work * 2 / step > 10**7 else 500
        figures.extend(_measure(fit, Pace(step, fit._warmup.plan.stride), n_draws))
        theirs = []
        for pace in tfp_paces(step):
            with mock.patch.object(kernel, "advance", functools.partial(tfp_advance, pace.stride)):
                theirs.append(_measure(fit, pace, n_draws))
        figures.extend(max(theirs, key=lambda figure: figure[1]))
        program._trace.cache_clear()

    # The fit's own verdict would be on the last trial alone.
    with (
        mock.patch.object(run._Run, "until_converged", both),
        warnings.catch_warnings(action="ignore"),
    ):
        ours.make_estimator(workload, 0).fit(*workload.make_data())
    our_compilation, our_rate, tfp_compilation, tfp_rate = figures
    return [
        workload.name,
        f"{our_rate:,.0f}",
        f"{tfp_rate:,.0f}",
        f"{our_rate / tfp_rate:.1f}x",
        f"{our_compilation:.1f} / {tfp_compilation:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS)[:10])
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.workloads:
        try:
            rows.append(compare(WORKLOADS[name]))
        except Unavailable as reason:
            rows.append([name, f"skipped: {reason}", "", "", ""])
    header = ["workload", "ours, ESS/s", "TFP's, ESS/s", "ratio", "compilation, s (ours / TFP's)"]
    mean = statistics.geometric_mean(float(row[3][:-1]) for row in rows if row[3])
    text = f"{markdown_table(header, rows)}\n\nThe geometric mean of the ratios is {mean:.1f}."
    print(text)
    if arguments.write:
        write_section(REPOSITORY / "docs/performance.md", "kernels", text)


if __name__ == "__main__":
    main()
