"""Do the default priors' intervals hold a fixed truth as often as maximum likelihood's do?

Calibration draws the truth from the prior, so it can't see a bad prior. This can.
"""

import argparse
import itertools
import sys
import warnings
import zlib
from typing import NamedTuple

import joblib
import numpy as np
from scipy import special, stats

import bayes_estimators as be
from benchmarks import REPOSITORY
from benchmarks.report import markdown_table, write_section
from benchmarks.validation.maximum_likelihood import wald_intervals

# Each estimator, with the share of latent outcomes that are below its bound.
OUTCOMES = [
    ("classifier", 0.0),
    *(("truncated", share) for share in (0.0, 0.5, 0.9)),
    *(("censored", share) for share in (0.5, 0.9, 0.99)),
]
COLUMNS = ("normal", "lognormal", "contaminated", "rare", "polynomial")
EFFECTS = {"weak": 0.3, "strong": 3.0}  # in logits or sigmas, for a typical change in the column
ROWS = (50, 500, 5000)
REFERENCE_COVERS, MUST_COVER, WIDEST = 0.85, 0.8, 1.2
FALSE_ALARM = 0.01  # the chance that intervals which cover 80% everywhere fail a whole run


class Cell(NamedTuple):
    kind: str
    hidden: float
    column: str
    effect: str
    n_rows: int

    @property
    def outcome(self) -> str:
        return self.kind if self.kind == "classifier" else f"{self.kind} {self.hidden:.0%}"

    def __str__(self) -> str:
        return f"{self.outcome}, {self.column}, {self.effect}, {self.n_rows:,} rows"


CELLS = [
    Cell(*outcome, *rest) for outcome, *rest in itertools.product(OUTCOMES, COLUMNS, EFFECTS, ROWS)
]


class Result(NamedTuple):
    cell: Cell
    n_replicates: int
    n_covered: int
    reference_coverage: float
    width_ratio: float  # of the medians
    n_warned: int

    def covers(self, n_cells: int) -> bool:
        chance = stats.binom.cdf(self.n_covered, self.n_replicates, MUST_COVER)
        return chance > FALSE_ALARM / n_cells

    def passes(self, n_cells: int) -> bool:
        return self.covers(n_cells) and self.width_ratio <= WIDEST


def _columns(cell: Cell, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the columns, the shape of their effect, and the first one's weight in that shape."""
    x = rng.normal(size=n)
    if cell.column == "polynomial":
        year = rng.uniform(1990, 2020, n)
        return np.c_[year**2, year], ((year - 2005) ** 2 - 75) / 67, 1 / 67
    if cell.column == "lognormal":
        return np.exp(2 * x)[:, None], (np.exp(2 * x) - 1) / 3, 1 / 3
    if cell.column == "contaminated":
        x = np.where(rng.random(n) < 0.02, 100 * x, x)
    if cell.column == "rare":
        x = 1.0 * (rng.random(n) < max(0.02, 5 / cell.n_rows))
    return x[:, None], x, 1.0


def simulate(cell: Cell, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return X, y, the lower bound and the first column's true weight."""
    size = EFFECTS[cell.effect]

    def population(n: int) -> tuple[np.ndarray, np.ndarray, float]:
        X, shape, weight = _columns(cell, n, rng)
        other = rng.normal(size=n)
        return np.c_[X, other], size * shape + 0.5 * other, size * weight

    lower = -np.inf
    if cell.hidden:
        lower = float(np.quantile(rng.normal(population(20_000)[1]), cell.hidden))
    while True:
        X, line, truth = population(
            round(2 * cell.n_rows / (1 - cell.hidden * (cell.kind == "truncated")))
        )
        y = (
            1.0 * (rng.random(len(X)) < special.expit(line))
            if cell.kind == "classifier"
            else rng.normal(line)
        )
        kept = np.flatnonzero((y > lower) | (cell.kind != "truncated"))[: cell.n_rows]
        X, y = X[kept], np.maximum(y[kept], lower)
        if np.ptp(y) and np.ptp(X[:, 0]):
            return X, y, lower, truth


def measure(cell: Cell, n_replicates: int) -> Result | None:
    """Fit some data sets both ways; None if maximum likelihood is no fair reference here.

    Every fit counts, whatever it warns of.
    """
    key = zlib.crc32(str(cell).encode())
    tables = [simulate(cell, np.random.default_rng([key, each])) for each in range(n_replicates)]
    truth = tables[0][-1]

    def summarise(intervals: list[np.ndarray]) -> tuple[int, float]:
        low, high = np.transpose(intervals)
        width = np.median(np.nan_to_num(high - low, nan=np.inf))
        return np.sum((low < truth) & (truth < high)), width

    n_reference, reference_width = summarise(
        [wald_intervals(cell.kind, X, y, lower)[0] for X, y, lower, _ in tables]
    )
    if n_reference < REFERENCE_COVERS * n_replicates:
        return None
    intervals, n_warned = [], 0
    for replicate, (X, y, lower, _) in enumerate(tables):
        model = {
            "classifier": be.BayesianLogisticClassifier(),
            "truncated": be.BayesianTruncatedRegressor(lower=lower),
            "censored": be.BayesianCensoredRegressor(lower=lower),
        }[cell.kind]
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.set_params(n_draws=150, random_state=replicate).fit(X, y)
        n_warned += bool(caught)
        intervals.append(np.quantile(model.coef_samples_[..., 0], [0.05, 0.95]))
    n_covered, width = summarise(intervals)
    reference = n_reference / n_replicates
    return Result(cell, n_replicates, n_covered, reference, width / reference_width, n_warned)


def _row(outcome: str, results: list[Result]) -> list[object]:
    shares = [result.n_covered / result.n_replicates for result in results]
    widths = np.array([result.width_ratio for result in results])
    return [
        outcome,
        len(results),
        f"{np.mean([result.reference_coverage for result in results]):.0%}",
        f"{np.mean(shares):.0%} ({min(shares):.0%})",
        f"{np.median(widths):.2f} ({widths.max():.2f})",
        f"{sum(r.n_warned for r in results) / sum(r.n_replicates for r in results):.1%}",
        sum(not result.covers(len(CELLS)) for result in results),
        np.sum(widths > WIDEST),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.validation.coverage", description=__doc__
    )
    parser.add_argument("--replicates", type=int, default=30, help="data sets for each cell")
    parser.add_argument("--match", default="", help="run only the cells whose names hold this")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    parser.add_argument("--write", action="store_true", help="update docs/validation.md")
    options = parser.parse_args()

    cells = [cell for cell in CELLS if options.match in str(cell)]
    tasks = (joblib.delayed(measure)(cell, options.replicates) for cell in cells)
    results = []
    outputs = joblib.Parallel(options.jobs, return_as="generator", batch_size=6)(tasks)
    for result in filter(None, outputs):
        verdict = "" if result.passes(len(CELLS)) else " FAILS"
        print(
            f"{result.cell}: {result.n_covered / result.n_replicates:.0%} against "
            f"{result.reference_coverage:.0%}, width {result.width_ratio:.2f}, "
            f"{result.n_warned} warned{verdict}",
            file=sys.stderr,
        )
        results.append(result)

    header = ["outcome", "cells that count", "reference covers", "default covers (worst cell)"]
    header += ["width ratio (largest)", "fits that warn", "cells that undercover", "cells too wide"]
    by_outcome = itertools.groupby(results, lambda result: result.cell.outcome)
    rows = [_row(outcome, list(group)) for outcome, group in by_outcome]
    text = f"{options.replicates} data sets in each cell.\n\n{markdown_table(header, rows)}"
    print(text)
    if options.write:
        write_section(REPOSITORY / "docs" / "validation.md", "coverage", text)
    return int(not all(result.passes(len(CELLS)) for result in results))


if __name__ == "__main__":
    sys.exit(main())
