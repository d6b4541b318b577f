"""Do the default priors' intervals hold a fixed truth under each kind of term?

Maximum likelihood offers no fair interval for a smooth or for a few groups, so every cell counts.
"""

import argparse
import itertools
import sys
import warnings
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import stats

import bayes_estimators as be
from benchmarks import REPOSITORY
from benchmarks.report import markdown_table, write_section
from benchmarks.validation.coverage import FALSE_ALARM, MUST_COVER

N_ROWS = 400
OUTCOMES = ("classifier", "unbounded", "truncated", "censored")  # the last two, at the median


class Problem(NamedTuple):
    """Rows, their true predictor, and one quantity to recover."""

    X: pd.DataFrame
    line: np.ndarray
    params: dict[str, Any]
    truth: float
    draws: Callable[[Any], np.ndarray]


def _first_weight(model: Any) -> np.ndarray:
    return model.coef_samples_[..., 0].ravel()


def _category(rng: np.random.Generator, n: int) -> Problem:
    """The rarest level's contrast with the commonest."""
    level, x = rng.choice(5, n, p=[0.6, 0.2, 0.1, 0.05, 0.05]), rng.normal(size=n)
    X = pd.DataFrame({"x": 100 + x, "c": np.array(list("abcde"))[level]})
    line = x + np.array([-0.5, 0, 1, -1, 1.5])[level]
    return Problem(X, line, {}, 2.0, lambda m: m.posterior_["coef_c"] @ [-1, 0, 0, 0, 1])


def _named_prior(rng: np.random.Generator, n: int) -> Problem:
    """The default weight of a skewed column, beside a correlated one whose sign is given."""
    import tensorflow_probability as tfp

    price = rng.normal(size=n)
    x, negative = rng.lognormal(price), tfp.distributions.TruncatedNormal(-1.0, 1.0, -np.inf, 0.0)
    X, params = pd.DataFrame({"x": x, "price": 20 + price}), {"feature_priors": {"price": negative}}
    return Problem(X, 0.5 * (x - 1) - price, params, 0.5, _first_weight)


def _offset(rng: np.random.Generator, n: int) -> Problem:
    x, known = rng.normal(size=(2, n))
    X = pd.DataFrame({"x": x, "known": 500 + 2 * known + x})
    return Problem(X, 2 * x + 2 * known, {"offset_column": "known"}, 1.0, _first_weight)


def _slopes(rng: np.random.Generator, n: int, n_levels: int, of_scale: bool) -> Problem:
    """The common slope on the year, or the slopes' standard deviation."""
    level, year = rng.integers(n_levels, size=n), rng.uniform(-15, 15, n)
    intercept, slope = rng.normal([0, 0.1], [0.8, 0.08], (n_levels, 2))[level].T
    X, params = pd.DataFrame({"year": 2005 + year, "g": level}), {"group_slopes": {"g": "year"}}
    if of_scale:
        target = 0.08, lambda model: model.posterior_["group_slope_scale_g"][:, 0]
        return Problem(X, intercept + slope * year, params, *target)
    return Problem(X, intercept + slope * year, params, 0.1, _first_weight)


def _smooth(x: np.ndarray, curve: Callable[[np.ndarray], np.ndarray]) -> Problem:
    """The curve's rise between two rows, which differ from one data set to the next."""
    ends = pd.DataFrame({"x": x[:2]})

    def rise(model: Any) -> np.ndarray:
        if hasattr(model, "classes_"):
            logs = np.log(model.predict_draws(ends))
            return np.diff(logs[..., 1] - logs[..., 0])[:, 0]
        return np.diff(model.predict_draws(ends, latent=True))[:, 0]

    truth = np.diff(curve(x[:2]))[0]
    return Problem(pd.DataFrame({"x": x}), curve(x), {"smooth_columns": "x"}, truth, rise)


TERMS: dict[str, Callable[[np.random.Generator, int], Problem]] = {
    "a rare level": _category,
    "beside a signed prior": _named_prior,
    "beside a far offset": _offset,
    "the common slope of 6 groups": lambda rng, n: _slopes(rng, n, 6, False),
    "the spread of 40 slopes": lambda rng, n: _slopes(rng, n, 40, True),
    "a smooth wave": lambda rng, n: _smooth(rng.normal(size=n), lambda x: 1.5 * np.sin(2 * x)),
    "a smooth logarithm": lambda rng, n: _smooth(rng.lognormal(0, 1.5, n), np.log),
    "a smooth of a line": lambda rng, n: _smooth(rng.uniform(-2, 2, n), lambda x: x),
}


def measure(term: str, outcome: str, n_replicates: int) -> tuple[int, int]:
    """Count the 90% intervals that hold the truth, and the fits that warn."""
    n_covered = n_warned = 0
    for replicate in range(n_replicates):
        rng = np.random.default_rng([zlib.crc32(f"{term} {outcome}".encode()), replicate])
        X, line, params, truth, draws = TERMS[term](rng, N_ROWS)
        y = rng.logistic(line) > 0 if outcome == "classifier" else rng.normal(line)
        if outcome == "truncated":
            y = stats.truncnorm.rvs(-line, np.inf, line, random_state=rng)
        model = {
            "classifier": be.BayesianLogisticClassifier(),
            "unbounded": be.BayesianTruncatedRegressor(),
            "truncated": be.BayesianTruncatedRegressor(lower=0),
            "censored": be.BayesianCensoredRegressor(lower=0),
        }[outcome].set_params(random_state=replicate, **params)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            model.fit(X, y.clip(0) if outcome == "censored" else y)
        low, high = np.quantile(draws(model), [0.05, 0.95])
        n_covered, n_warned = n_covered + int(low < truth < high), n_warned + bool(caught)
    print(f"{term}, {outcome}: {n_covered} cover, {n_warned} warn", file=sys.stderr)
    return n_covered, n_warned


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=30, help="data sets for each cell")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    parser.add_argument("--write", action="store_true", help="update docs/validation.md")
    options = parser.parse_args()
    cells, n = list(itertools.product(TERMS, OUTCOMES)), options.replicates
    tasks = (joblib.delayed(measure)(*cell, n) for cell in cells)
    covered, warned = np.transpose(joblib.Parallel(options.jobs, batch_size=1)(tasks))
    n_failed = np.sum(stats.binom.cdf(covered, n, MUST_COVER) <= FALSE_ALARM / len(cells))
    shares = covered.reshape(len(TERMS), -1) / n
    rows = [[term, *map("{:.0%}".format, row)] for term, row in zip(TERMS, shares, strict=True)]
    text = (
        f"With {n} data sets in each cell, {shares.mean():.0%} of the intervals cover, "
        f"{n_failed} cells undercover, and {warned.sum()} of {n * len(cells)} fits warn.\n\n"
        + markdown_table(["quantity", *OUTCOMES], rows)
    )
    print(text)
    if options.write:
        write_section(REPOSITORY / "docs" / "validation.md", "term_coverage", text)
    return int(n_failed > 0)


if __name__ == "__main__":
    sys.exit(main())
