"""Rank models by their leave-one-out predictive density."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_estimators.inspection.leave_one_out import LooResult, loo, total_and_error

if TYPE_CHECKING:
    import pandas as pd


def compare(
    models: Mapping[Any, Any], X: Any = None, y: Any = None, sample_weight: Any = None
) -> pd.DataFrame:
    """Rank models of the same outcomes by `loo`.

    Parameters
    ----------
    models : dict
        By name, fitted estimators, Pipelines or searches, or results of `loo`. Give results for
        models that take different columns.
    X, y, sample_weight : array-like, default=None
        The training data, as for `loo`; not needed if every entry is a result.

    Returns
    -------
    DataFrame
        A row for each model, the best first: ``elpd``, ``se``, ``p_loo`` and ``n_unreliable`` as
        in `LooResult`; ``elpd_diff``, its elpd less the best one's, in nats; and ``se_diff``, the
        standard error of that difference, from the paired rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, compare
    >>> X, y = load_iris(return_X_y=True)
    >>> models = {
    ...     scale: BayesianLogisticClassifier(prior_scale=scale, random_state=0).fit(X, y)
    ...     for scale in (0.1, 1.0)
    ... }
    >>> compare(models, X, y).index.tolist()
    [1.0, 0.1]
    """
    import pandas as pd

    if not (isinstance(models, Mapping) and models):
        raise ValueError(
            "models must be a dict with at least one entry, such as {'small': model, 'large': "
            f"other}}; got {models!r}."
        )
    results = {}
    for name, model in models.items():
        if not isinstance(model, LooResult) and (X is None or y is None):
            raise ValueError(f"Model {name!r} needs X and y. Pass them, or its result from loo.")
        results[name] = model if isinstance(model, LooResult) else loo(model, X, y, sample_weight)
    ranked = sorted(results, key=lambda name: -results[name].elpd)
    best = results[ranked[0]]
    used, table = best.sample_weight > 0, []
    for name in ranked:
        result = results[name]
        for part in ("y", "sample_weight"):
            if not np.array_equal(getattr(result, part), getattr(best, part)):
                raise ValueError(
                    f"Models {name!r} and {ranked[0]!r} differ in {part}, so their densities "
                    "can't be compared. Use the same rows, in the same order and units."
                )
        paired = result.pointwise[used] - best.pointwise[used]
        difference = total_and_error(paired, best.sample_weight[used])
        table.append((result.elpd, result.se, *difference, result.p_loo, result.n_unreliable))
    columns = ["elpd", "se", "elpd_diff", "se_diff", "p_loo", "n_unreliable"]
    return pd.DataFrame(table, pd.Index(ranked, name="model", tupleize_cols=False), columns)
