"""Average marginal effects on the scale of the outcome."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import _safe_indexing

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.checks import check_weights, tail_probability
from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import as_table, column_names, column_values, find_columns
from bayes_estimators.estimators.reading import selection_of
from bayes_estimators.inspection.inputs import Effect, Features, input_effects, own_effects, taken
from bayes_estimators.inspection.parameters import describe
from bayes_estimators.inspection.responses import (
    effect_draws,
    feature_weights,
    features_of,
    is_derived,
    movable_terms,
)
from bayes_estimators.inspection.wrappers import (
    has_transformers,
    label_columns,
    posterior_of,
    rows_of,
    unwrap,
)
from bayes_estimators.model.description import Description

if TYPE_CHECKING:
    import pandas as pd


def marginal_effects(
    model: Any,
    X: Any,
    *,
    by: Any = None,
    features: Any = None,
    coverage: float = 0.9,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Average each column's effect on the class probabilities, or on the observed mean of y.

    The columns are those of X, before any transformer, so age and its square make one effect. A
    number's effect is the slope per unit, with the other columns left as they are. For a column
    with two values it is the difference that going from the lower to the higher makes, and each
    level of a category is compared with the first. Effects include the bounds, smooths, the
    varying slopes of groups that the fit saw, and the column's part in the noise.
    `n_prediction_draws` limits the draws used.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
        The rows to average over.
    by : column name or position, a list of them, or array of shape (n_samples,), default=None
        Average within each subgroup of rows that share these columns' values, or these labels.
    features : column name or position, or a list of them, default=None
        The columns whose effects are wanted; None is all. Each level of a category costs as much
        as a prediction.
    coverage : float, default=0.9
        The posterior probability of the central interval.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.

    Returns
    -------
    DataFrame
        Indexed by any subgroups, by class if there are three classes or more, and by feature. With
        two classes the effects are on the probability of ``classes_[1]``. The columns are ``kind``
        ("slope" or "difference"), and ``mean``, ``sd``, ``lower``, ``upper`` and ``p_sign`` as in
        `summary`.
        Columns that reach no weight are left out. If X has no columns, as with texts, the features
        are the final estimator's.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, marginal_effects
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> print(marginal_effects(model, X).loc[2, "mean"].idxmax())
    petal width (cm)
    """
    import pandas as pd

    tail_probability(coverage)
    posterior, rows = posterior_of(model), rows_of(model, X)
    description, weight = posterior.description, check_weights(sample_weight, len(rows))
    labels = _subgroup_labels(by, X, len(rows))
    if not weight.all():
        used = np.flatnonzero(weight)
        X, rows, weight = _safe_indexing(X, used), rows[used], weight[used]
        labels = {name: values[used] for name, values in labels.items()}
    effects = list(_effects(model, X, description, rows, features))
    family, n_draws = description.family, selection_of(unwrap(model)[0]).n_draws
    predictor = posterior.draw_predictor(n_draws)
    index = pd.Index([effect.name for effect in effects], name="feature")
    if family.outputs:
        classes = family.decode(np.arange(float(family.n_outputs)))
        index = pd.MultiIndex.from_product([classes, index], names=["class", "feature"])
    weights, kinds = feature_weights(predictor), [e.kind for e in effects] * family.n_outputs

    def table(rows: Rows, effects: list[Effect], weight: Array) -> pd.DataFrame:
        draws = effect_draws(predictor, weights, rows, effects, weight)
        columns = describe(draws.reshape(-1, draws.shape[-1]).T, coverage)
        return pd.DataFrame({"kind": kinds, **columns}, index=index)

    if not labels:
        return table(rows, effects, weight)
    subgroups = pd.DataFrame(labels).groupby(list(labels), dropna=False)
    tables = {
        key: table(
            rows[part.index.to_numpy()], taken(effects, part.index.to_numpy()), weight[part.index]
        )
        for key, part in subgroups
    }
    return pd.concat(tables, names=list(labels))


def _subgroup_labels(by: Any, X: Any, n_rows: int) -> dict[str, Labels]:
    if hasattr(by, "shape") and by.shape == (n_rows,):
        return {str(getattr(by, "name", None) or "by"): np.asarray(by)}
    if by is None:
        return {}
    X = as_table(X, None, mixed=True)
    names = list(map(str, column_names(X)))
    return {names[column]: column_values(X, column) for column in find_columns("by", by, names)}


def _effects(
    model: Any, X: Any, description: Description, rows: Rows, wanted: Any
) -> Iterator[Effect]:
    def chosen(names: list[str]) -> list[int]:
        return find_columns("features", range(len(names)) if wanted is None else wanted, names)

    if (len(X.shape) if hasattr(X, "shape") else np.ndim(X[0]) + 1) != 2:  # texts, say
        model, X = unwrap(model, X)
    terms = movable_terms(description)
    if all(term.is_linear for term in terms) and not has_transformers(model):
        columns = [column for term in terms for column in term.columns]
        columns, names = columns + description.offset.columns, description.names
        kept = {names[column] for column in chosen(names)}
        effects = own_effects(features_of(description, rows, rows), columns, names)
        return (effect for effect in effects if effect.name in kept)
    X = as_table(X, None, mixed=True)
    features = Features(
        lambda table: features_of(description, rows_of(model, table), rows),
        is_derived(description),
        label_columns(model, X),
    )
    return input_effects(X, features, chosen(list(map(str, column_names(X)))))
