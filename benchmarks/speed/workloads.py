"""What is fitted, and beside which peers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from benchmarks.speed import datasets

CLASSIFIER = "BayesianLogisticClassifier"
TRUNCATED = "BayesianTruncatedRegressor"
CENSORED = "BayesianCensoredRegressor"


@dataclass(frozen=True)
class Workload:
    """One row of the benchmark's table."""

    name: str
    make_data: Callable[[], datasets.Data]
    estimator: str = CLASSIFIER
    params: dict[str, Any] = field(default_factory=dict)
    #: The peers that a default run includes: the fastest in trials. ``--quick`` takes the first.
    peers: tuple[str, ...] = ("numpyro-dense-f32",)
    n_seeds: int = 3
    #: Seconds after which a fit, or a whole process, is cut off.
    time_limit: float = 60
    #: A warm fit is scored in effective draws per second, the others by the process's wall time.
    task: Literal["warm_fit", "first_fit", "grid_search"] = "warm_fit"
    #: Whether ``--quick`` includes it.
    quick: bool = False
    #: Whether it has categories, an offset, slopes, smooths, or named priors as (mean, scale).
    has_terms: bool = False


def _terms(
    name: str, source: str, formula: str, estimator: str, peers: tuple[str, ...], **params: Any
) -> Workload:
    make_data = partial(datasets.raw_frame, source, *formula.split())
    return Workload(name, make_data, estimator, params, peers, n_seeds=5, has_terms=True)


def _agreement(name: str, make_data: Callable[[], datasets.Data], **params: Any) -> Workload:
    return Workload(name, make_data, TRUNCATED, params, peers=("numpyro-diag-f64",), n_seeds=1)


# These fits are so short that one slow spell of the machine would cover three of them.
_small = partial(Workload, n_seeds=15, quick=True)
_NUTPIE = ("nutpie-lowrank",)  # where NumPyro runs out of 24 GB of memory
_DENSE = ("numpyro-dense-f32", "nutpie-lowrank")
_HIERARCHICAL = ("numpyro-centred-f32", "numpyro-dense-f32", "nutpie-centred")
_small_regression = partial(datasets.regression, 60, 10)

WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for workload in [
        _small("blobs", datasets.blobs),
        _small("cars", datasets.cars, TRUNCATED, {"lower": 1, "upper": 5}),
        _small(
            "breast-cancer", datasets.breast_cancer, peers=("numpyro-dense-f32", "nutpie-lowrank")
        ),
        _small("mortgages", datasets.mortgages),
        _small("wells", datasets.wells),
        Workload(
            "truncated-20000x20",
            partial(datasets.truncated, 20_000, 20),
            TRUNCATED,
            {"lower": 0},
            quick=True,
        ),
        Workload(
            "binary-100000x50",
            partial(datasets.binary, 100_000, 50),
            peers=_NUTPIE,
            n_seeds=1,
            time_limit=120,
        ),
        Workload(
            "digits",
            datasets.digits,
            peers=("numpyro-diag-f32",),
            n_seeds=3,
            time_limit=120,
        ),
        Workload(
            "wide-500x5000",
            partial(datasets.binary, 500, 5000),
            peers=("numpyro-diag-f32",),
            n_seeds=1,
            time_limit=330,
        ),
        Workload(
            "sparse-50000x2000",
            partial(datasets.one_hot, 50_000, 10, 200),
            peers=("numpyro-diag-f32",),
            n_seeds=1,
            time_limit=180,
        ),
        _small("censored-mroz", datasets.mroz, CENSORED, {"lower": 0}),
        Workload(
            "censored-20000x20",
            partial(datasets.censored, 20_000, 20),
            CENSORED,
            {"lower": 0},
        ),
        Workload("varying-noise", datasets.credit_scores, TRUNCATED, {"noise_columns": [0]}),
        Workload(
            "multilevel-verbagg",
            datasets.verbal_aggression,
            params={"group_columns": ["id", "item"]},
            peers=("numpyro-centred-f32",),
            n_seeds=2,
        ),
        Workload(
            "multilevel-2000x50",
            partial(datasets.grouped, 2000, 50),
            TRUNCATED,
            {"group_columns": [0]},
            peers=("nutpie-centred",),
            n_seeds=1,
            time_limit=120,
        ),
        Workload(
            "horseshoe-100x200",
            datasets.few_signals,
            TRUNCATED,
            {"prior": "horseshoe"},
            peers=("numpyro-diag-f32",),
            n_seeds=2,
        ),
        Workload("caravan", datasets.caravan, n_seeds=1),
        Workload("five-classes-5000x20", datasets.five_classes, peers=_NUTPIE, n_seeds=1),
        Workload("email", datasets.email, n_seeds=2),
        Workload("censored-affairs", datasets.affairs, CENSORED, {"lower": 0}),
        _terms(
            "categories-credit",
            "modeldata/credit_data",
            "Status Home Marital Records Job Seniority Income Amount",
            CLASSIFIER,
            _DENSE,
        ),
        _terms(
            "named-prior-houses",
            "AER/HousePrices",
            "price lotsize bedrooms bathrooms stories garage aircon prefer",
            TRUNCATED,
            _DENSE,
            feature_priors={"bedrooms": (5000.0, 2000.0)},
        ),
        _terms(
            "offset-schools",
            "AER/CASchools",
            "math read income english lunch expenditure students",
            TRUNCATED,
            _DENSE,
            offset_column="read",
        ),
        _terms(
            "slopes-sleepstudy",
            "lme4/sleepstudy",
            "Reaction Days Subject",
            TRUNCATED,
            _HIERARCHICAL,
            group_slopes={"Subject": ["Days"]},
        ),
        _terms(
            "slopes-contraception",
            "mlmRev/Contraception",
            "use age livch urban district",
            CLASSIFIER,
            ("numpyro-diag-f32", "nutpie-diag"),
            group_slopes={"district": ["urban"]},
        ),
        _terms(
            "smooth-mcycle",
            "MASS/mcycle",
            "accel times",
            TRUNCATED,
            _HIERARCHICAL,
            smooth_columns=0,
        ),
        Workload(
            "grid-search",
            datasets.breast_cancer,
            time_limit=120,
            task="grid_search",
        ),
        Workload("first-fit", datasets.blobs, task="first_fit", quick=True),
        _agreement("student-t", _small_regression, prior="student_t", prior_scale=0.2),
        _agreement("laplace", _small_regression, prior="laplace", prior_scale=0.2),
        _agreement("learned-scale", _small_regression, prior_scale="learn"),
        _agreement("row-bounds", datasets.row_bounds, lower_column=3, upper_column=4),
    ]
}
