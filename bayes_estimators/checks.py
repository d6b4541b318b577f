"""Checks of parameters and of sizes, made before anything costly starts."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.utils import check_array

from bayes_estimators.arrays import Array, Labels, Mask
from bayes_estimators.notices import warn

FEW_ROWS = 5
MAX_PARAMETERS = 500_000
MAX_DRAW_BYTES = 4 * 2**30


def check_option(name: str, value: Any, options: Collection[str], other: str = "") -> None:
    """Require one of these strings."""
    if not (isinstance(value, str) and value in options):
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}{other}; got {value!r}.")


def check_positive(name: str, value: Any, below: float = math.inf, other: str = "") -> float:
    """Require a number in the open interval from 0 to `below`."""
    if not (isinstance(value, numbers.Real) and 0 < float(value) < below):
        wanted = "a positive, finite number" if below == math.inf else f"between 0 and {below}"
        raise ValueError(f"{name} must be {wanted}{other}; got {value!r}.")
    return float(value)


def check_count(name: str, value: Any, least: int, most: float = math.inf, other: str = "") -> int:
    """Require an integer in a closed range."""
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        wanted = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be an integer {wanted}{other}; got {value!r}.")
    return int(value)


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return each row's weight."""
    if sample_weight is None or isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, 1.0 if sample_weight is None else sample_weight)
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}; expected ({n_rows},).")
    reject_rows(
        weight < 0, "sample_weight is negative", "Weights count rows, so use 0 or more.", weight
    )
    if not weight.any():
        raise ValueError("sample_weight is zero in every row; at least one must be non-zero.")
    return weight


def warn_of_light_weights(weight: Array) -> None:
    """Warn of weights that were meant as proportions."""
    total, n_rows = weight.sum(), np.count_nonzero(weight)
    if total < FEW_ROWS and total <= n_rows / 2:
        warn(
            f"sample_weight totals {total:.3g}, so the {n_rows} rows count as that many, and the "
            "posterior is little more than the prior. Weights count rows: if yours are relative, "
            "divide them by their mean."
        )


def reject_rows(wrong: Mask, fault: str, remedy: str, values: Labels) -> None:
    """Raise if any row is `wrong`, saying how many are and showing the first."""
    if wrong.any():
        first = int(wrong.argmax())
        raise ValueError(
            f"{fault} in {wrong.sum()} of {len(wrong)} rows; the first is row {first}, with "
            f"{values[first]}. {remedy}"
        )


def reject_missing(labels: Labels, name: str) -> None:
    """Raise if any label is None, NaN, infinite or one of pandas' own markers."""
    import pandas as pd

    wrong = ~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels)
    remedy = "None, NaN and inf are no labels: label those rows, or drop them."
    reject_rows(wrong, f"{name} is missing", remedy, labels)


def tail_probability(coverage: float) -> float:
    """Return the probability on each side of a central interval."""
    return (1 - check_positive("coverage", coverage, below=1)) / 2


def check_size(n_parameters: int, n_draws: int) -> None:
    """Refuse a model whose draws would be too large to store."""
    needed = f"{8 * n_parameters * n_draws / 2**30:,.1f} GiB"
    if n_parameters > MAX_PARAMETERS:
        raise ValueError(
            f"The model has {n_parameters:,} parameters, whose draws need {needed}; the limit is "
            f"{MAX_PARAMETERS:,} parameters. Use fewer features, group levels or classes."
        )
    if 8 * n_parameters * n_draws > MAX_DRAW_BYTES:
        raise ValueError(
            f"{n_draws:,} draws of {n_parameters:,} parameters need {needed}, and the limit is "
            f"{MAX_DRAW_BYTES // 2**30} GiB. Lower n_draws until n_chains * n_draws is at most "
            f"{MAX_DRAW_BYTES // (8 * n_parameters):,}, or use fewer features."
        )
