"""The table of parameters."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier

from bayes_estimators.arrays import Array, chunks
from bayes_estimators.inspection.parameters import describe, select
from bayes_estimators.inspection.wrappers import labels_of, unwrap
from bayes_estimators.posterior.convergence import convergence, effective_size, split_chains
from bayes_estimators.posterior.draws import Draws, Labels

if TYPE_CHECKING:
    import pandas as pd


def summary(
    model: Any,
    *,
    coverage: float = 0.9,
    odds_ratios: bool = False,
    reference_class: Any = None,
    group_levels: bool = False,
) -> pd.DataFrame:
    """Describe each parameter's posterior, in the units of the estimator's X and y.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    coverage : float, default=0.9
        The posterior probability of the central interval.
    odds_ratios : bool, default=False
        For the classifier: replace each ``coef`` by its exponential, ``odds_ratio``, the factor
        on the odds against `reference_class` (by default the first) per unit of the feature.
    reference_class : label, default=None
        For the classifier: give weights and intercepts as differences from this class's.
    group_levels : bool, default=False
        Add a row for each level of each group column.

    Returns
    -------
    DataFrame
        A row for each parameter, such as ``coef[age]``. The columns are ``mean``, ``sd``, the
        interval's ``lower`` and ``upper`` ends, ``p_sign`` (the probability of the likelier side
        of 0, or of 1 for an odds ratio), ``mcse`` (the mean's Monte Carlo standard error),
        ``ess_bulk``, ``ess_tail`` and ``rhat``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, summary
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> table = summary(model, reference_class=1)
    >>> print(table.loc["coef[2, petal width (cm)]", "p_sign"].round(2))
    1.0
    """
    import pandas as pd

    estimator, _ = unwrap(model)
    draws, labels = estimator._fitted.posterior.draws, labels_of(model)
    diagnostics = estimator.diagnostics_
    contrasted = odds_ratios or reference_class is not None
    if contrasted:
        draws, labels = _contrasts(draws, labels, _class_position(estimator, reference_class))
    names, matrix, positions = select(draws, labels, group_levels)
    if contrasted:
        rhat, ess_bulk, ess_tail = convergence(matrix, diagnostics.n_chains)
    else:
        stored = (diagnostics.rhat, diagnostics.ess_bulk, diagnostics.ess_tail)
        rhat, ess_bulk, ess_tail = (values[positions] for values in stored)
    is_ratio = np.array([odds_ratios and name.startswith("coef[") for name in names], dtype=bool)
    names = [
        name.replace("coef", "odds_ratio", int(ratio))
        for name, ratio in zip(names, is_ratio, strict=True)
    ]
    # A unit that is huge for its feature makes an odds ratio infinite, and the table shows that.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        matrix[:, is_ratio] = np.exp(matrix[:, is_ratio])
        columns = describe(matrix, coverage, null=is_ratio)
        columns["mcse"] = columns["sd"] / np.sqrt(_ess_of_mean(matrix, diagnostics.n_chains))
    columns.update(ess_bulk=ess_bulk, ess_tail=ess_tail, rhat=rhat)
    return pd.DataFrame(columns, index=pd.Index(names, name="parameter"))


def _ess_of_mean(matrix: Array, n_chains: int) -> Array:
    result = np.empty(matrix.shape[1])
    for chunk in chunks(len(result), len(matrix), 2**15):
        series = np.ascontiguousarray(matrix[:, chunk].T)
        result[chunk] = effective_size(split_chains(series, n_chains))
    return result


def _class_position(estimator: Any, label: Any) -> int:
    if not is_classifier(estimator):
        raise ValueError(
            "odds_ratios and reference_class need a classifier, and this model is a "
            f"{type(estimator).__name__}. Leave them out."
        )
    classes = estimator.classes_.tolist()
    if label is not None and label not in classes:
        raise ValueError(f"reference_class must be one of {classes}; got {label!r}.")
    return 0 if label is None else classes.index(label)


def _contrasts(draws: Draws, labels: Labels, reference: int) -> tuple[Draws, Labels]:
    """Measure every parameter that has a value for each class against one class."""

    def contrast(values: Array) -> Array:
        if not labels.classes:  # two classes, stored as the second against the first
            return -values if reference else values
        return np.delete(values, reference, axis=1) - values[:, [reference]]

    others = labels.classes[:reference] + labels.classes[reference + 1 :]
    changed = {key: contrast(values) for key, values in draws.items() if values.ndim > 1}
    return draws | changed, replace(labels, classes=others)
