"""Three overlapping clouds: the chains, and the decision regions that they give."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bayes_estimators import BayesianLogisticClassifier, TraceDisplay, unwrap

rng = np.random.default_rng(0)
y = np.repeat([0, 1, 2], 800)
X = np.array([[1, 1], [4, 4], [0, 4.5]])[y] + np.sqrt(2) * rng.normal(size=(len(y), 2))
X_train, X_rest, y_train, y_rest = train_test_split(X, y, train_size=0.6, random_state=0)
X_valid, X_test, y_valid, y_test = train_test_split(X_rest, y_rest, train_size=0.5, random_state=0)

classifier = BayesianLogisticClassifier(fit_intercept=False, random_state=0)
model = make_pipeline(StandardScaler(), classifier).fit(X_train, y_train)
print(unwrap(model)[0].diagnostics_)
print(f"validation accuracy {model.score(X_valid, y_valid):.3f}")
print(f"test accuracy {model.score(X_test, y_test):.3f}")

colors = ["C0", "C1", "C2"]
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
TraceDisplay.from_estimator(model, parameters=[f"coef[{k}, x0]" for k in range(3)], ax=left)
DecisionBoundaryDisplay.from_estimator(
    model,
    X_test,
    response_method="predict_proba",
    grid_resolution=300,
    alpha=0.45,
    target_colors=colors,
    ax=right,
)
right.scatter(*X_test.T, c=[colors[k] for k in y_test], s=16, edgecolors="white", linewidths=0.4)
right.set(title="Test rows on the likeliest class's probability", xlabel="x0", ylabel="x1")
plt.show()
