"""Additive models of raw public frames, beside a scaled linear model and gradient boosting.

Every model has its defaults, and is scored by three-fold cross-validation on the same folds.
"""

import argparse
import sys
import time
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bayes_estimators import BayesianLogisticClassifier, BayesianTruncatedRegressor
from benchmarks import REPOSITORY
from benchmarks.report import markdown_table, write_section
from benchmarks.validation.public_data import CLASSIFICATION, REGRESSION, raw

CONTINUOUS = 10  # distinct values, from which a column gets a smooth; mgcv's needs as many
SMALL = 5000  # rows


class Result(NamedTuple):
    name: str
    n_rows: int
    n_smooths: int
    n_converged: int
    ours: float
    linear: float
    boosting: float

    @property
    def wins(self) -> bool:
        return self.ours < min(self.linear, self.boosting)


def _models(X: pd.DataFrame, smooths: list[str], is_classifier: bool) -> list[Any]:
    labels = list(X.select_dtypes("category"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    scaled = make_column_transformer((encoder, labels), remainder=StandardScaler())
    if is_classifier:
        ours = BayesianLogisticClassifier(smooth_columns=smooths, random_state=0)
        linear, boosting = LogisticRegression(max_iter=10_000), HistGradientBoostingClassifier
    else:
        ours = BayesianTruncatedRegressor(smooth_columns=smooths, random_state=0)
        linear, boosting = Ridge(), HistGradientBoostingRegressor
    return [ours, make_pipeline(scaled, linear), boosting(random_state=0)]


def measure(name: str) -> Result:
    (X, y), is_classifier, started = raw(name), name in CLASSIFICATION, time.perf_counter()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    smooths = [c for c in X.select_dtypes("number") if X[c].nunique() >= CONTINUOUS]
    folds = (StratifiedKFold if is_classifier else KFold)(3, shuffle=True, random_state=0)
    scoring = "neg_log_loss" if is_classifier else "neg_mean_squared_error"
    with warnings.catch_warnings(action="ignore"):  # the table reports convergence
        runs = [
            cross_validate(
                model, X, y, cv=folds, scoring=scoring, return_estimator=True, error_score="raise"
            )
            for model in _models(X, smooths, is_classifier)
        ]
    n_converged = sum(model.diagnostics_.converged for model in runs[0]["estimator"])
    losses = [-run["test_score"].mean() / (1 if is_classifier else np.var(y)) for run in runs]
    result = Result(name, len(X), len(smooths), n_converged, *map(float, losses))
    print(f"{result}, {time.perf_counter() - started:.0f} s", file=sys.stderr)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    parser.add_argument("--write", action="store_true", help="update docs/validation.md")
    options = parser.parse_args()
    tasks = map(delayed(measure), CLASSIFICATION | REGRESSION)
    results = Parallel(options.jobs, batch_size=1)(tasks)
    small = [result for result in results if result.n_rows < SMALL]
    header = ["data", "rows", "smooths", "folds converged", "ours", "linear", "boosting", "best"]
    rows = [
        [
            r.name,
            f"{r.n_rows:,}",
            *r[2:4],
            *(f"{x:.3g}" for x in r[4:]),
            header[4 + np.argmin(r[4:])],
        ]
        for r in results
    ]
    text = (
        f"Of the {len(small)} tables under {SMALL:,} rows, ours has the lowest loss on "
        f"{sum(r.wins for r in small)}; it beats the linear model on "
        f"{sum(r.ours < r.linear for r in small)} and boosting on "
        f"{sum(r.ours < r.boosting for r in small)}.\n\n{markdown_table(header, rows)}"
    )
    print(text)
    if options.write:
        write_section(REPOSITORY / "docs/validation.md", "raw_frames", text)


if __name__ == "__main__":
    main()
