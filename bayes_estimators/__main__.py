"""Two worked examples, run by ``python -m bayes_estimators``."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import classification_report
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from bayes_estimators import (
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
    log_density_scorer,
    summary,
)


def search_prior_scale() -> None:
    """Choose a classifier's prior by cross-validation, and report on held-out rows."""
    print(
        "Breast cancer: a grid search over the prior's scale (the first fit compiles)", flush=True
    )
    data = load_breast_cancer()
    X, X_test, y, y_test = train_test_split(
        data.data, data.target_names[data.target], stratify=data.target, random_state=0
    )
    steps = [("scale", StandardScaler()), ("model", BayesianLogisticClassifier(random_state=0))]
    grid = {"model__prior_scale": [0.1, 0.3, 1.0]}
    search = GridSearchCV(Pipeline(steps), grid, scoring=log_density_scorer, cv=3).fit(X, y)
    print(f"best: {search.best_params_}, log density {search.best_score_:.3f} per row\n")
    print(classification_report(y_test, search.predict(X_test)))


def fit_cars() -> None:
    """Recover a line from rows that were kept only if y fell within bounds."""
    rng = np.random.default_rng(0)
    time = rng.uniform(0, 2, 1000)
    position = 3 * time - 1 + rng.normal(size=1000)
    seen = (position > 1) & (position < 5)
    X, y = time[seen, None], position[seen]
    print(f"Cars: position = 3 * time - 1 + N(0, 1), seen only between 1 and 5 ({len(y)} of 1000)")
    model = BayesianTruncatedRegressor(lower=1, upper=5, noise_scale=1, random_state=0).fit(X, y)
    for name, fit in (("least squares", LinearRegression().fit(X, y)), ("truncated", model)):
        print(f"{name:>13}: slope {fit.coef_[0]:.2f}, intercept {fit.intercept_:.2f}")
    print(f"\n{summary(model).round(3).round({'ess_bulk': 0, 'ess_tail': 0}).to_string()}")


if __name__ == "__main__":
    search_prior_scale()
    fit_cars()
