"""Three blobs, classified by the posterior average and by the mode of a KDE of the draws."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

from bayes_estimators import BayesianLogisticClassifier

X, y = make_blobs(500, 2, centers=3, random_state=42)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = BayesianLogisticClassifier(
    prior_scale=1, intercept_scale=5, autoscale=False, random_state=0
)
model.fit(X_train, y_train)

colors = ["C0", "C1", "C2"]
figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax, prediction in zip(axes, ["average", "kde_map"], strict=True):
    model.set_params(prediction=prediction)  # no refit
    print(prediction, classification_report(y_test, model.predict(X_test)), sep="\n")
    DecisionBoundaryDisplay.from_estimator(
        model,
        X,
        response_method="predict_proba",
        eps=4,
        grid_resolution=300,
        alpha=0.45,
        target_colors=colors,
        ax=ax,
    )
    ax.scatter(*X.T, c=[colors[label] for label in y], s=14, edgecolors="white", linewidths=0.4)
    ax.set(title=f'prediction="{prediction}"', xlabel="x0")
axes[0].set_ylabel("x1")
plt.show()
