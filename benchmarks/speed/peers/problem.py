"""An estimator's model restated on standardised data, as an expert would give it to a peer.

It follows the documented priors, with the scales that a fit reports, and uses none of the
library's code, so agreement between the posteriors also tests the library's scaling.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

from benchmarks.speed.workloads import CENSORED, CLASSIFIER
from benchmarks.validation.stated_model import robust_centre_and_scale

HYPERPRIOR_SCALE = 2.5  # of the half-normals on a group's scale and a learned scale
STUDENT_DF = 4.0
HORSESHOE_GLOBAL_SCALE = 0.2  # times sigma, over the square root of the number of rows
HORSESHOE_SLAB = (2.0, 2.0)  # the inverse gamma on the slab's variance

_FAR = 100.0  # stands in for one row's infinite bound, at which peers' gradients are NaN
_BOUND_PARAMS = {"lower", "upper", "lower_column", "upper_column"}
_PARAMS = {"prior", "prior_scale", "group_columns", "noise_columns", *_BOUND_PARAMS}


class SparseRows(NamedTuple):
    """A sparse design, centred without filling it in."""

    columns: np.ndarray  # (entries per row, rows)
    values: np.ndarray  # (entries per row, rows)
    centre: np.ndarray  # (features,)

    def times(self, coef: Any) -> Any:
        """The product with the weights. One gather per entry is faster than one for all."""
        entries = zip(self.columns, self.values, strict=True)
        return sum(values * coef[columns] for columns, values in entries) - self.centre @ coef


@dataclass(frozen=True)
class Levels:
    """A category, whose standard normal weights are `name`."""

    codes: np.ndarray
    shares: np.ndarray
    scale: float
    name: str

    def times(self, weights: Any) -> Any:
        return self.scale * (weights[self.codes] - self.shares @ weights)


@dataclass(frozen=True)
class VaryingSlopes:
    """Each level's intercept and slope, `name`, with ``<name>_scales`` and ``<name>_beta``.

    For two effects, LKJ(2) is a Beta(2, 2) on half of 1 plus their correlation.
    """

    codes: np.ndarray
    multipliers: np.ndarray  # (2, rows)
    name: str
    n_levels: int

    def times(self, first: Any, second: Any) -> Any:
        return first[self.codes] * self.multipliers[0] + second[self.codes] * self.multipliers[1]


@dataclass(frozen=True)
class Smooths:
    """The coefficients ``smooth``, each under one of the half-normal ``smooth_scales``."""

    X: np.ndarray  # (coefficients, rows)
    owners: np.ndarray
    n_scales: int


@dataclass(frozen=True)
class Problem:
    """The data in standard units, and the model's structure.

    Adapters name the parameters ``coef`` (features, or classes by features), ``intercept``,
    ``noise_scale``, ``noise_coef``, ``prior_scale``, ``global_scale``, and ``group_scale_0``,
    ``group_intercept_0`` and so on for each grouping.
    """

    family: str  # "binary", "multiclass" or "normal"
    prior: str  # an estimator's prior, or "learned" for a normal one of unknown scale
    n_features: int
    n_classes: int
    n_levels: tuple[int, ...]
    n_below: int  # censored rows: this many come first, with y on the lower bound,
    n_above: int  # and this many last, with y on the upper bound
    X: np.ndarray | SparseRows  # (features, rows): XLA is up to 3 times faster with rows last
    y: np.ndarray
    prior_scale: float
    intercept_scale: float
    noise_prior_scale: float
    groups: tuple[np.ndarray, ...]  # each row's level in each grouping
    noise_X: np.ndarray | None  # (noise features, rows)
    lower: np.ndarray | None  # truncation bounds, a scalar or one per row
    upper: np.ndarray | None
    offset: np.ndarray | None = None
    categories: tuple[Levels, ...] = ()
    slopes: tuple[VaryingSlopes, ...] = ()
    smooths: Smooths | None = None

    @property
    def class_shape(self) -> tuple[int, ...]:
        return (self.n_classes,) if self.family == "multiclass" else ()

    @property
    def observed(self) -> slice:
        """The rows that aren't censored."""
        return slice(self.n_below, len(self.y) - self.n_above)


@dataclass(frozen=True)
class Units:
    """The means and scales that were taken out of the data."""

    x_mean: np.ndarray
    x_scale: np.ndarray
    y_mean: float
    y_scale: float
    noise_scale: np.ndarray

    def restore(self, standard: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A peer's draws in the user's units, less its auxiliary parameters."""
        factors = {
            "coef": self.y_scale / self.x_scale,
            "intercept": self.y_scale,
            "noise_scale": self.y_scale,
            "noise_coef": 1 / self.noise_scale,
            "prior_scale": 1.0,
            "global_scale": 1.0,
            "group_scale": self.y_scale,
            "group_intercept": self.y_scale,
        }
        draws = {
            name: np.asarray(values, float) * factors[kind]
            for name, values in standard.items()
            if (kind := name.rstrip("_0123456789")) in factors
        }
        draws["intercept"] += self.y_mean - draws["coef"] @ self.x_mean
        return draws


def standardise(
    X: Any, y: np.ndarray, estimator: str, params: dict[str, Any], fitted: Any = None
) -> tuple[Problem, Units]:
    """The model that ``estimator(**params)`` fits to X and y.

    `fitted` tells the automatic scales. A classifier with a numeric `prior_scale` can do without.
    """
    if unknown := set(params) - _PARAMS:
        raise ValueError(f"The peers' models don't cover the parameters {sorted(unknown)}.")
    columns = _Columns(X, params)
    lower, upper = columns.bound("lower", -np.inf), columns.bound("upper", np.inf)

    censoring = np.zeros(len(y), int)
    if estimator == CENSORED:
        censoring = (y >= upper).astype(int) - (y <= lower)
        lower, upper = -np.inf, np.inf
    order = np.argsort(censoring, kind="stable")

    if estimator == CLASSIFIER:
        classes, y = np.unique(y, return_inverse=True)
        family = "binary" if len(classes) == 2 else "multiclass"
        y_mean, y_scale = 0.0, 1.0
    else:
        classes, family = (), "normal"
        y_mean, y_scale = float(y.mean()), float(y.std())
        y = (y - y_mean) / y_scale

    def standard_bound(bound: np.ndarray | float) -> np.ndarray | None:
        return None if np.isinf(bound).all() else np.clip((bound - y_mean) / y_scale, -_FAR, _FAR)

    features = columns.features()[order]
    by_column = features.T.tocsr() if sparse.issparse(features) else features.T
    dense_columns = (c.toarray().ravel() if sparse.issparse(c) else c for c in by_column)
    x_mean, x_scale = np.transpose([robust_centre_and_scale(c, True) for c in dense_columns])
    prior_scale = params.get("prior_scale", "auto")
    intercept_scale, noise_prior_scale = 5.0, HYPERPRIOR_SCALE
    if fitted is not None:
        intercept_scale = fitted.intercept_scale_ / y_scale
        noise_prior_scale = getattr(fitted, "noise_prior_scale_", 1.0) / y_scale
    if prior_scale != "learn" and fitted is not None:  # units in which the weights share a scale
        scales = fitted.prior_scale_[columns.is_feature] / y_scale
        prior_scale = np.exp(np.mean(np.log(scales * x_scale)))
        x_scale = prior_scale / scales
    noise = np.array([columns[name][order] for name in params.get("noise_columns", ())])
    noise_scale = noise.std(axis=1) if len(noise) else np.empty(0)
    groups = [
        np.unique(columns[name], return_inverse=True)[1][order]
        for name in params.get("group_columns", ())
    ]
    problem = Problem(
        family=family,
        prior="learned" if prior_scale == "learn" else params.get("prior", "normal"),
        n_features=len(x_mean),
        n_classes=len(classes),
        n_levels=tuple(int(group.max()) + 1 for group in groups),
        n_below=int(np.sum(censoring < 0)),
        n_above=int(np.sum(censoring > 0)),
        X=_standard_design(features, x_mean, x_scale),
        y=y[order],
        prior_scale=1.0 if prior_scale == "learn" else float(prior_scale),
        intercept_scale=float(intercept_scale),
        noise_prior_scale=float(noise_prior_scale),
        groups=tuple(groups),
        noise_X=stats.zscore(noise, axis=1) if len(noise) else None,
        lower=standard_bound(lower),
        upper=standard_bound(upper),
    )
    return problem, Units(x_mean, x_scale, y_mean, y_scale, noise_scale)


class _Columns:
    """X's columns: by name in a data frame, otherwise by position."""

    def __init__(self, X: Any, params: dict[str, Any]) -> None:
        self.X, self.params = X, params
        self.is_frame = hasattr(X, "columns")
        names = X.columns if self.is_frame else range(X.shape[1])
        reserved = [params.get("lower_column"), params.get("upper_column")]
        reserved += params.get("group_columns", ())
        self.is_feature = np.array([name not in reserved for name in names])
        self.feature_names = [name for name in names if name not in reserved]

    def __getitem__(self, key: Any) -> Any:
        return self.X[key].to_numpy() if self.is_frame else self.X[:, key]

    def features(self) -> Any:
        return self[self.feature_names].astype(float)

    def bound(self, side: str, default: float) -> np.ndarray | float:
        column = self.params.get(f"{side}_column")
        return self.params.get(side, default) if column is None else self[column]


def _standard_design(X: Any, mean: np.ndarray, scale: np.ndarray) -> np.ndarray | SparseRows:
    if not sparse.issparse(X):
        return ((X - mean) / scale).T.copy()
    X = sparse.csr_matrix(X)
    counts = np.diff(X.indptr)
    stored = np.arange(counts.max()) < counts[:, None]
    columns, values = np.zeros(stored.shape, np.int32), np.zeros(stored.shape)
    columns[stored], values[stored] = X.indices, X.data / scale[X.indices]
    return SparseRows(columns.T.copy(), values.T.copy(), mean / scale)
