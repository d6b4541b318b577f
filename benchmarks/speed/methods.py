"""Time the prediction methods and inspection functions: ``python -m benchmarks.speed.methods``."""

import copy
import functools
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import bayes_estimators as be
from bayes_estimators.arrays import Array, chunks
from benchmarks.report import markdown_table

SIZES = (1_000, 100_000)
N_FEATURES = 10
FEW_DRAWS = 80
PLAIN_ROWS = 1_000  # a chunk of the plain expressions: 32 MB for each temporary


class Task(NamedTuple):
    """A fit on the first 1,000 rows, the same with `FEW_DRAWS` draws, and all the rows."""

    model: Any
    short: Any
    X: Array
    y: Array


def make_tasks() -> dict[str, Task]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * SIZES[-1], N_FEATURES))
    X[:, -1] = X[:, -1] > 0
    line = X @ np.linspace(-0.5, 0.5, N_FEATURES)
    y = line + rng.normal(size=len(X))
    seen = (y > -1) & (y < 2)
    problems = {
        "classifier": (be.BayesianLogisticClassifier(), X, line > rng.logistic(size=len(X))),
        "truncated": (be.BayesianTruncatedRegressor(lower=-1, upper=2), X[seen], y[seen]),
        "censored": (be.BayesianCensoredRegressor(lower=0), X, np.maximum(y, 0)),
    }
    tasks = {}
    for name, (model, rows, outcomes) in problems.items():
        training = rows[: SIZES[0]], outcomes[: SIZES[0]]
        model.set_params(random_state=0).fit(*training)
        short = clone(model).set_params(n_draws=FEW_DRAWS // model.n_chains).fit(*training)
        tasks[name] = Task(model, short, rows[: SIZES[-1]], outcomes[: SIZES[-1]])
    return tasks


def seconds(call: Callable[[], object], budget: float = 0.3) -> float:
    """Return the least time over as many calls as the budget allows, and at least one."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def shown(duration: float) -> str:
    return f"{duration:.2f} s" if duration >= 0.9995 else f"{1000 * duration:.3g} ms"


def joint_log_prob(model: Any, X: Array, y: Array) -> Any:
    point = {"w": model.coef_, "b": model.intercept_, "sigma": model.noise_scale_}
    return be.joint_distribution(model, X).log_prob({**point, "y": y})


CALLS: dict[str, Callable[[Any, Array, Array], object]] = {
    "predict": lambda m, X, y: m.predict(X),
    "predict(return_std=True)": lambda m, X, y: m.predict(X, return_std=True),
    "predict_proba": lambda m, X, y: m.predict_proba(X),
    "predict_log_proba": lambda m, X, y: m.predict_log_proba(X),
    "decision_function": lambda m, X, y: m.decision_function(X),
    "predict_interval": lambda m, X, y: m.predict_interval(X),
    "predict_quantiles(0.5)": lambda m, X, y: m.predict_quantiles(X, 0.5),
    "predict_draws": lambda m, X, y: m.predict_draws(X),
    "sample_y(10)": lambda m, X, y: m.sample_y(X, 10, random_state=0),
    "log_predictive_density": lambda m, X, y: m.log_predictive_density(X, y),
    "predict_distribution, log_prob": lambda m, X, y: m.predict_distribution(X).log_prob(y),
    "predict_distribution, sample": lambda m, X, y: m.predict_distribution(X).sample(seed=(0, 0)),
    "unwrap": lambda m, X, y: be.unwrap(m, X),
    "log_density_scorer": be.log_density_scorer,
    "marginal_effects": lambda m, X, y: be.marginal_effects(m, X),
    "loo": be.loo,
    "compare, two models": lambda m, X, y: be.compare({"a": m, "b": m}, X, y),
    "to_arviz": be.to_arviz,
    "joint_distribution, log_prob": joint_log_prob,
}
CLASSIFIER_ONLY = {"predict_log_proba", "decision_function"}
ROWS = {
    "classifier": [
        *(
            "predict",
            "predict_proba",
            *sorted(CLASSIFIER_ONLY),
            "predict_interval",
            "predict_draws",
        ),
        *("sample_y(10)", "log_predictive_density", "predict_distribution, log_prob"),
        *("marginal_effects", "loo", "compare, two models"),
    ],
    "truncated": [name for name in CALLS if name not in {*CLASSIFIER_ONLY, "compare, two models"}],
    "censored": ["predict", "predict_interval", "log_predictive_density"],
}


def growth_rows(tasks: dict[str, Task]) -> Iterator[list[str]]:
    for kind, names in ROWS.items():
        _, model, X, y = tasks[kind]
        for name in names:
            calls = [functools.partial(CALLS[name], model, X[:n], y[:n]) for n in SIZES]
            calls[0]()  # imports and caches
            small, large = map(seconds, calls)
            yield [kind, f"`{name}`", shown(small), shown(large), f"{large / small:.0f}x"]


def arviz_rows(kind: str, task: Task) -> Iterator[list[str]]:
    import arviz
    from arviz_stats.base import array_stats

    model, X, y = task.model, task.X[: SIZES[0]], task.y[: SIZES[0]]
    data = be.to_arviz(model, X, y)
    pointwise = data.log_likelihood["y"].values
    peers = {
        "`to_arviz`, then `arviz.loo`": lambda: arviz.loo(be.to_arviz(model, X, y), pointwise=True),
        "`arviz.loo`, given the log likelihood": lambda: arviz.loo(data, pointwise=True),
        "arviz-stats, given the log likelihood": lambda: array_stats.loo(pointwise, 0, 1),
    }
    for peer, theirs in peers.items():
        yield versus(f"{kind} `loo`", lambda: be.loo(model, X, y), peer, theirs)
    arviz.summary(data)  # imports and caches
    summaries = lambda: be.summary(model), "`arviz.summary`", lambda: arviz.summary(data)
    yield versus(f"{kind} `summary`", *summaries)
    sensitivity = seconds(lambda: be.prior_sensitivity(model))
    yield [f"{kind} `prior_sensitivity`", shown(sensitivity), "", "", ""]


def versus(name: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> list[str]:
    own, other = np.min([(seconds(ours), seconds(theirs)) for _ in range(3)], axis=0)
    return [name, shown(own), peer, shown(other), f"{other / own:.2f}x"]


def plain_probability(model: Any, X: Array) -> Array:
    logits = X @ model.coef_samples_[:, 0].T + model.intercept_samples_[:, 0]
    return special.expit(logits).mean(axis=1)


def plain_truncated_mean(model: Any, X: Array) -> Array:
    line, sigma = X @ model.coef_samples_.T + model.intercept_samples_, model.noise_scale_samples_
    a, b = (model.lower - line) / sigma, (model.upper - line) / sigma
    densities = (np.exp(-0.5 * a**2) - np.exp(-0.5 * b**2)) / np.sqrt(2 * np.pi)
    return (line + sigma * densities / (special.ndtr(b) - special.ndtr(a))).mean(axis=1)


def in_chunks(plain: Callable[[Any, Array], Array], model: Any, X: Array) -> Array:
    return np.concatenate([plain(model, X[rows]) for rows in chunks(len(X), 1, PLAIN_ROWS)])


def peak_megabytes(call: Callable[[], object]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def prediction_rows(tasks: dict[str, Task]) -> Iterator[list[str]]:
    for kind, method, plain in (
        ("classifier", "predict_proba", plain_probability),
        ("truncated", "predict", plain_truncated_mean),
    ):
        model, _, X, _ = tasks[kind]
        predict, name = getattr(model, method), f"{kind} `{method}`"
        found = predict(X[:100]).reshape(100, -1)[:, -1]
        np.testing.assert_allclose(found, plain(model, X[:100]), atol=1e-5)
        ours = functools.partial(predict, X)
        theirs = functools.partial(in_chunks, plain, model, X)
        label = f"{name}, {len(X):,} rows (peak {peak_megabytes(ours):.0f} MB)"
        yield versus(label, ours, "NumPy and SciPy", theirs)
        yield [f"{name}, one row", shown(seconds(functools.partial(predict, X[:1]))), "", "", ""]
    model, _, X, y = tasks["classifier"]
    peer = functools.partial(LogisticRegression().fit(X[:1000], y[:1000]).predict_proba, X)
    for mode in ("map", "kde_map"):
        ours = functools.partial(copy.copy(model).set_params(prediction=mode).predict_proba, X)
        ours()
        yield versus(
            f"`{mode}` `predict_proba`, {len(X):,} rows", ours, "`LogisticRegression`", peer
        )


def import_seconds() -> float:
    script = (
        "import time, sklearn.linear_model; start = time.perf_counter(); "
        "import bayes_estimators; print(time.perf_counter() - start)"
    )
    return float(
        np.median(
            [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3)]
        )
    )


def report() -> str:
    tasks = make_tasks()
    n_draws = len(tasks["truncated"].model.coef_samples_)
    against = ["call", "time", "beside", "its time", "speed-up"]
    return "\n\n".join(
        [
            f"Measured by `python -m benchmarks.speed.methods`, on models of {N_FEATURES} features "
            f"fitted to {SIZES[0]:,} rows. The classifier is binary, the truncated model has two "
            "bounds and the censored one has one. Each time is the least of the calls that fit in "
            "0.3 s, or that of a single call. Two calls that are compared take three such turns.",
            f"Prediction from all {n_draws:,} draws. The plain expressions take {PLAIN_ROWS:,} "
            "rows at a time.",
            markdown_table(against, prediction_rows(tasks)),
            f"`import bayes_estimators` adds {shown(import_seconds())} to importing "
            "`sklearn.linear_model`.",
            f"Beside ArviZ, on the same {n_draws:,} draws and {SIZES[0]:,} rows. The time of `loo` "
            "includes computing the log likelihood. `summary` reuses the fit's R-hat and effective "
            "sizes. It and `prior_sensitivity` read no rows.",
            markdown_table(
                against,
                [row for k in ("classifier", "truncated") for row in arviz_rows(k, tasks[k])],
            ),
            f"Growth with rows, from fits of {FEW_DRAWS} draws at both sizes. Linear growth is "
            f"{SIZES[1] // SIZES[0]}x.",
            markdown_table(
                ["model", "call", *(f"{n:,} rows" for n in SIZES), "growth"], growth_rows(tasks)
            ),
        ]
    )


def main() -> None:
    # The short fits are only timed, so their warnings of too few draws don't matter.
    warnings.filterwarnings("ignore", "The draws may not represent|Pareto k is above")
    print(report())


if __name__ == "__main__":
    main()
