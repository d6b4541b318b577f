"""Simulation-based calibration of the public ``fit``.

Draw parameters from the prior and outcomes from the likelihood, then fit. If the draws come from
the posterior, the rank of any function of the true parameters among them is uniform.
"""

import argparse
import itertools
import sys
import time
import warnings
import zlib
from typing import NamedTuple

import joblib
import numpy as np
from scipy import optimize, stats

from benchmarks import REPOSITORY
from benchmarks.report import markdown_table, write_section
from benchmarks.validation.planted import BUGS, planted
from benchmarks.validation.small_models import SMALL_MODELS
from benchmarks.validation.stated_model import Parameters, StatedModel, as_scalars

N_CHAINS, N_DRAWS, THINNING = 8, 48, 8  # ranks need nearly independent draws
N_RANKS = N_CHAINS * N_DRAWS // THINNING + 1
LEVELS = np.arange(1, N_RANKS) / N_RANKS
FALSE_ALARM = 0.01  # the chance that a right sampler fails a whole run
PAGE = REPOSITORY / "docs" / "validation.md"


class Result(NamedTuple):
    """One model's ranks, ``(replicates, quantities)``."""

    model: str
    quantities: list[str]
    ranks: np.ndarray
    n_divergent_fits: int
    seconds: float

    @property
    def counts(self) -> np.ndarray:
        """How many ranks lie below each of `LEVELS`, for each quantity."""
        return (self.ranks.T[..., None] < np.arange(1, N_RANKS)).sum(axis=1)

    @property
    def tails(self) -> np.ndarray:
        """Each quantity's smallest binomial tail probability along its ECDF."""
        binomial = stats.binom(len(self.ranks), LEVELS)
        return np.minimum(binomial.cdf(self.counts), binomial.sf(self.counts - 1)).min(axis=1)

    @property
    def worst(self) -> str:
        return self.quantities[self.tails.argmin()]

    @property
    def p_value(self) -> float:
        """The chance of so extreme an ECDF, with Bonferroni's allowance for the quantities."""
        chance = escape_probability(len(self.ranks), self.tails.min() * (1 + 1e-9))
        return min(1.0, len(self.quantities) * chance)


def band(n_replicates: int, tail: float) -> np.ndarray:
    """Mark the counts, ``(levels, n_replicates + 1)``, whose two tails both exceed `tail`."""
    binomial, counts = stats.binom(n_replicates, LEVELS[:, None]), np.arange(n_replicates + 1)
    return np.minimum(binomial.cdf(counts), binomial.sf(counts - 1)) > tail


def escape_probability(n_replicates: int, tail: float) -> float:
    """Return the exact chance that the ECDF of uniform ranks leaves `band` anywhere.

    The ranks' histogram is distributed as independent Poisson counts given their total, so the
    chance of each running total follows by convolution.
    """
    counts = np.arange(n_replicates + 1)
    step = stats.poisson.pmf(counts, n_replicates / N_RANKS)
    inside, escaped = 1.0 * (counts == 0), 0.0
    for level, allowed in zip(LEVELS, band(n_replicates, tail), strict=True):
        inside = np.convolve(inside, step)[: len(counts)]
        rest = stats.poisson.pmf(n_replicates - counts, n_replicates * (1 - level))
        escaped += (inside * rest)[~allowed].sum()
        inside *= allowed
    return float(escaped / stats.poisson.pmf(n_replicates, n_replicates))


def _quantities(model: StatedModel, parameters: Parameters, y: np.ndarray) -> dict[str, np.ndarray]:
    # Ranks of parameters alone would pass a sampler that ignored the data, and barely feel a
    # prior that is slightly too wide.
    return as_scalars(parameters) | {
        "log likelihood": model.log_likelihood(parameters, y),
        "sum of squared weights": np.sum(parameters["coef"] ** 2, axis=(1, 2)),
    }


def _simulate(model: StatedModel, rng: np.random.Generator) -> tuple[Parameters, np.ndarray]:
    """Redraw a y that is constant or lacks a class. Selecting on y alone changes no posterior."""
    while True:
        truth = model.prior(rng.random(1) for _ in itertools.count())
        y = model.simulate(truth, rng)
        if len(set(y)) >= max(2, model.n_classes):
            return truth, y


def calibrate(name: str, n_replicates: int, bug: str | None = None) -> Result:
    """Rank the truth among the draws in each of some simulated data sets."""
    model, started = SMALL_MODELS[name](), time.perf_counter()
    estimator = model.estimator.set_params(n_chains=N_CHAINS, n_draws=N_DRAWS)
    ranks, n_divergent_fits = [], 0
    with planted(bug), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # every fit counts, whatever it warns of
        for replicate in range(n_replicates):
            rng = np.random.default_rng([zlib.crc32(name.encode()), replicate])
            truth, y = _simulate(model, rng)
            estimator.set_params(random_state=int(rng.integers(2**31))).fit(model.X, y)
            n_divergent_fits += estimator.diagnostics_.n_divergences > 0
            both = {
                key: np.concatenate([truth[key], draws[THINNING - 1 :: THINNING]])
                for key, draws in model.stored(estimator).items()
            }
            quantities = _quantities(model, both, y)
            values = np.array(list(quantities.values()))
            below, tied = (values < values[:, :1]).sum(1), (values == values[:, :1]).sum(1)
            ranks.append(below + rng.integers(tied))
    seconds = time.perf_counter() - started
    return Result(name, list(quantities), np.array(ranks), n_divergent_fits, seconds)


def draw_figure(results: list[Result], limit: float) -> None:
    """Plot each ECDF less the uniform one, in the band outside which its model fails."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 2.2 * -(-len(results) // 3)), layout="constrained")
    axes = figure.subplots(-(-len(results) // 3), 3, sharex=True, sharey=True)
    for ax, result in zip(axes.flat, results, strict=False):
        n, chance = len(result.ranks), limit / len(result.quantities)
        tail = optimize.brentq(
            lambda tail, n, chance: escape_probability(n, tail) - chance,
            *(chance / (4 * N_RANKS), chance),
            args=(n, chance),
            rtol=0.01,
        )
        allowed = band(n, tail)
        low, high = allowed.argmax(axis=1), n - allowed[:, ::-1].argmax(axis=1)
        ax.fill_between(LEVELS, low / n - LEVELS, high / n - LEVELS, color="0.9")
        curves = dict(zip(result.quantities, result.counts / n - LEVELS, strict=True))
        (likelihood,) = ax.plot(LEVELS, curves.pop("log likelihood"), color="C1", zorder=3)
        others = ax.plot(LEVELS, np.transpose(list(curves.values())), color="C0", linewidth=0.6)
        ax.set_title(result.model, fontsize=10)
    labels = ["parameters", "log likelihood"]
    figure.legend([others[0], likelihood], labels, loc="outside upper center", ncols=2)
    figure.supxlabel("rank of the true value among the draws, as a fraction")
    figure.supylabel("ECDF minus uniform")
    (PAGE.parent / "figures").mkdir(parents=True, exist_ok=True)
    figure.savefig(PAGE.parent / "figures" / "calibration.png", dpi=90)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.validation.calibration", description=__doc__
    )
    parser.add_argument("--replicates", type=int, default=500, help="data sets for each model")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    parser.add_argument("--planted", action="store_true", help="plant each bug in turn")
    parser.add_argument("--write", action="store_true", help="update docs/validation.md")
    options = parser.parse_args()

    runs = [(name, None) for name in SMALL_MODELS]
    if options.planted:
        runs = [(name, bug) for bug, (_, name) in BUGS.items()]
    limit = FALSE_ALARM / len(SMALL_MODELS)
    tasks = (joblib.delayed(calibrate)(name, options.replicates, bug) for name, bug in runs)
    results = []
    for result in joblib.Parallel(options.jobs, return_as="generator", batch_size=1)(tasks):
        print(f"{result.model}: p = {result.p_value:.2g}, {result.seconds:.0f} s", file=sys.stderr)
        results.append(result)

    header = ["model", "quantities", "fits with a divergence", "least uniform", "p", "calibrated"]
    passed = [result.p_value >= limit for result in results]
    rows = [
        [r.model, len(r.quantities), r.n_divergent_fits, r.worst, f"{r.p_value:.2g}", verdict]
        for r, verdict in zip(results, np.where(passed, "yes", "no"), strict=True)
    ]
    if options.planted:
        header = ["bug", *header]
        rows = [[bug, *row] for bug, row in zip(BUGS, rows, strict=True)]
    text = f"{options.replicates} replicates of each model, which fails if p < {limit:.2g}.\n\n"
    text += markdown_table(header, rows)
    print(text)
    if options.write and options.planted:
        write_section(PAGE, "planted", text)
    elif options.write:
        draw_figure(results, limit)
        picture = "![Rank ECDFs and their simultaneous bands](figures/calibration.png)"
        write_section(PAGE, "calibration", f"{text}\n\n{picture}")
    return int(any(passed) if options.planted else not all(passed))


if __name__ == "__main__":
    sys.exit(main())
