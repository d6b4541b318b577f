"""Cars seen only on one stretch of road: least squares misses their speed."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from bayes_estimators import BayesianTruncatedRegressor, RegressionDisplay, summary

rng = np.random.default_rng(0)
cars = pd.DataFrame({"time": rng.uniform(0, 2, 1000)})
cars["position"] = 3 * cars["time"] - 1 + rng.normal(size=len(cars))
seen = cars["position"].between(1, 5)
X, y = cars.loc[seen, ["time"]], cars.loc[seen, "position"]

# The noise is known here. Leave noise_scale out to infer it, for a wider interval.
model = BayesianTruncatedRegressor(
    lower=1, upper=5, noise_scale=1, n_prediction_draws=20, random_state=0
)
model.fit(X, y)
least_squares = LinearRegression().fit(X, y)
print(summary(model).round(2).to_string())
print(f"least squares: slope {least_squares.coef_[0]:.2f}")

figure, ax = plt.subplots(figsize=(9, 4.6), layout="constrained")
RegressionDisplay.from_estimator(model, X, y, ax=ax)
ends = pd.DataFrame({"time": [0.0, 2.0]})
ax.scatter(*cars[~seen].T.to_numpy(), s=7, color="0.82", linewidths=0, label="never seen", zorder=0)
ax.plot(ends["time"], least_squares.predict(ends), color="C3", label="least squares")
ax.plot(ends["time"], 3 * ends["time"] - 1, ":", color="black", linewidth=2, label="true line")
ax.set_title(
    f"True slope 3.  Truncated regression {model.coef_[0]:.2f} ± {model.coef_samples_.std():.2f}."
    f"  Least squares {least_squares.coef_[0]:.2f}."
)
ax.set(ylabel="position", xlim=(0, 2), ylim=(-2.5, 7))
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
ax.spines[["top", "right"]].set_visible(False)
plt.show()
