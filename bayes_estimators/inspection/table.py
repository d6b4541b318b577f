"""The table of parameters."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_estimators.arrays import Array, chunks
from bayes_estimators.diagnostics.convergence import convergence, effective_size, split_chains
from bayes_estimators.families.logistic import ClassFamily
from bayes_estimators.inspection.parameters import Scalars, describe, scalars_of, select
from bayes_estimators.inspection.wrappers import posterior_of, unwrap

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
        on the odds against `reference_class` (by default the first) per unit of the feature, or
        for a level of a category over the average level.
    reference_class : label, default=None
        For the classifier: give weights and intercepts as differences from this class's.
    group_levels : bool, default=False
        Add a row for each group's intercept and slopes, and for each coefficient of a smooth.

    Returns
    -------
    DataFrame
        A row for each parameter, such as ``coef[age]`` or, for a level of a category,
        ``coef_sex[female]``. The columns are ``mean``, ``sd``, the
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

    posterior = posterior_of(model)
    diagnostics = posterior.diagnostics
    names, matrix, positions, is_weight = reported(
        model, odds_ratios, reference_class, group_levels
    )
    if odds_ratios or reference_class is not None:
        rhat, ess_bulk, ess_tail = convergence(matrix, diagnostics.n_chains)
    else:
        stored = (diagnostics.rhat, diagnostics.ess_bulk, diagnostics.ess_tail)
        rhat, ess_bulk, ess_tail = (values[positions] for values in stored)
    is_ratio = is_weight & odds_ratios
    names = [
        f"odds_ratio{name.removeprefix('coef')}" if ratio else name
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


def reported(model: Any, odds_ratios: bool, reference_class: Any, group_levels: bool) -> Scalars:
    """Flatten the draws; if either option asks for it, as differences from one class's."""
    posterior = posterior_of(model)
    if not odds_ratios and reference_class is None:
        return scalars_of(posterior, group_levels)
    family = posterior.description.family
    if not isinstance(family, ClassFamily):
        raise ValueError(
            "odds_ratios and reference_class need a classifier, and this model is a "
            f"{type(unwrap(model)[0]).__name__}. Leave them out."
        )
    classes = family.classes.tolist()
    if reference_class is not None and reference_class not in classes:
        raise ValueError(f"reference_class must be one of {classes}; got {reference_class!r}.")
    reference = 0 if reference_class is None else classes.index(reference_class)
    others = [label for index, label in enumerate(family.outputs) if index != reference]
    blocks = list(posterior.description.blocks(others))
    keys = [block.key for block in blocks if block.is_by_output]
    contrasts = {key: family.contrasts(posterior.draws[key], reference) for key in keys}
    return select(posterior.draws | contrasts, blocks, group_levels)
