"""What the estimators share: fitting, saving, and predicting from the chosen draws."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bayes_estimators.arrays import NUMPY, Array, log_sum_exp
from bayes_estimators.estimators import checks, settings
from bayes_estimators.estimators.attributes import FittedAttributes
from bayes_estimators.estimators.columns import Columns, as_table, find_columns
from bayes_estimators.estimators.fitted import FORMAT_VERSION, Fitted, migrated
from bayes_estimators.estimators.reporting import CallbackTasks, progress_bar
from bayes_estimators.estimators.training import Training, summarise
from bayes_estimators.families.base import Family, Response
from bayes_estimators.model.preparation import prepare
from bayes_estimators.model.rows import Rows
from bayes_estimators.model.specification import Specification
from bayes_estimators.model.table import Table
from bayes_estimators.notices import warn
from bayes_estimators.posterior.draws import Labels
from bayes_estimators.posterior.predictor import Chunk, Predictor
from bayes_estimators.priors.copying import copyable
from bayes_estimators.sampler.progress import Listener
from bayes_estimators.threads import single_threaded_blas


class BayesianLinearModel(
    FittedAttributes, CallbackSupportMixin, AutoRequestMixin, BaseEstimator, ABC
):
    """A linear model whose `fit` stores draws from its posterior."""

    prior: Any
    _no_maximum: str  # why a likelihood with a sigma can lack a maximum, and a better model

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments unchanged, as scikit-learn asks."""
        self.__dict__.update({name: arguments[name] for name in arguments if name != "self"})

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Draw from the posterior. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Training data, in any units.
        y : array-like of shape (n_samples,)
            Outcomes.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts. Larger weights make a narrower posterior.
        **params : dict
            Metadata for the callbacks, if routing is enabled.

        Returns
        -------
        self : object
            The fitted estimator.

        Warns
        -----
        ConvergenceWarning
            If the checks in ``diagnostics_`` still fail after the sampler has tried harder.
        UserWarning
            If the data don't suit the model: the likelihood has no maximum, the rows on a bound
            suggest the other regressor, or the weights total only a few rows.
        """
        tasks = CallbackTasks(self, X, y, sample_weight, params)
        fresh = copy.copy(self)
        with single_threaded_blas():
            problems = fresh._fit(X, y, sample_weight, tasks).problems()
        if problems:
            message = f"The draws may not represent the posterior: {'; '.join(problems)}."
            warn(message, ConvergenceWarning)
        self.__dict__.update(vars(fresh))
        for stale in vars(self).keys() - vars(fresh).keys():
            delattr(self, stale)
        tasks.finish()
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, listener: Listener) -> Any:
        options = settings.sampler_options(self)
        settings.check_prediction(self, settings.is_hierarchical(self))
        X = as_table(X, self, mixed=self._has_reserved_columns())
        validate_data(self, X, y, skip_check_array=True)
        y = self._check_y(y)
        check_consistent_length(X, y)
        weight = checks.check_weights(sample_weight, len(y))
        logit_shift = self._fit_target(y, weight)
        n_classes, n_draws = len(getattr(self, "classes_", ())), options.n_chains * options.n_draws
        checks.check_size(n_classes, self.n_features_in_ + 1, n_draws)
        default_names = (f"x{index}" for index in range(self.n_features_in_))
        names = list(getattr(self, "feature_names_in_", default_names))
        columns = self._columns(names).with_levels(X, weight > 0)
        rows = columns.read(X, self)
        y = self._encode(rows, y, 1.0 if n_classes else float(np.ptp(y)))
        spec = self._specification(columns, rows, y, weight)
        checks.check_size(n_classes, self.n_features_in_ + 1 + sum(spec.n_levels), n_draws)
        checks.check_not_forked()
        labels = Labels(
            [names[column] for column in columns.features],
            [str(label) for label in self.classes_] if n_classes > 2 else [],
            [names[column] for column in columns.noise],
            {
                names[column]: [str(level) for level in levels]
                for column, levels in zip(columns.groups, columns.levels, strict=True)
            },
        )
        seed = np.random.SeedSequence(check_random_state(self.random_state).randint(2**31, size=4))
        checks.warn_of_light_weights(weight)
        start, rivals, has_maximum = prepare(
            spec, Table.of(spec.family, rows, y, weight, self.fit_intercept)
        )
        if not has_maximum:
            warn(
                "The likelihood has no maximum: it keeps rising as sigma grows, so the prior sets "
                f"the weights, the intercept and sigma. {self._no_maximum}."
            )

        from bayes_estimators.sampler.run import sample_posterior

        with progress_bar(options.verbose > 0) as bar:
            posterior, diagnostics = sample_posterior(
                start, labels, options, seed, [listener, *bar]
            )
        missed = [rival.share for rival in rivals if rival.was_missed(posterior.draws["coef"])]
        diagnostics = replace(diagnostics, missed_mass=max(missed, default=0.0))
        units, training = (
            start.objective.model.readout.units,
            Training(summarise(y, weight), logit_shift),
        )
        self._fitted = Fitted(columns, labels, units, posterior, diagnostics, training)
        return diagnostics

    def _has_reserved_columns(self) -> bool:
        roles = ("group_columns", "lower_column", "upper_column")
        return any(getattr(self, role, None) is not None for role in roles)

    def _columns(self, names: list[str]) -> Columns:
        """Find the columns that the parameters name."""
        return Columns(names, find_columns("group_columns", self.group_columns, names), [], [])

    @property
    @abstractmethod
    def _family(self) -> Family:
        """The likelihood."""

    @abstractmethod
    def _check_y(self, y: Any) -> Array:
        """Validate outcomes as one column."""

    def _fit_target(self, y: Array, weight: Array) -> Array | None:
        """Learn what is needed about y, and return any shift of the predictors when predicting."""
        return None

    @abstractmethod
    def _specification(
        self, columns: Columns, rows: Rows, y: Array, weight: Array
    ) -> Specification:
        """Check the model's parameters, and the outcomes against them."""

    @abstractmethod
    def _encode(self, rows: Rows, y: Array, y_scale: float) -> Array:
        """Return validated outcomes as the family's numbers."""

    def _rows(self, X: Any) -> Rows:
        """Validate new rows."""
        check_is_fitted(self)
        columns = self._fitted.columns
        X = as_table(X, self, mixed=bool(columns.reserved))
        validate_data(self, X, reset=False, skip_check_array=True)
        return columns.read(X, self)

    def _predictor(self, rows: Rows, per_draw: bool = False, shifted: bool = True) -> Predictor:
        """Arrange the draws that `prediction` selects or, if `per_draw`, the posterior's own.

        Unless `shifted`, the class weights are left out.
        """
        posterior, units = self._fitted.posterior, self._fitted.units
        settings.check_prediction(self, posterior.mode is None)
        prediction = "average" if per_draw else self.prediction
        integrate = not per_draw and rows.has_new_levels
        key = (prediction, self.kde_bandwidth, self.n_prediction_draws, integrate, shifted)
        cached_key, predictor = posterior.cache.get("predictor", (None, None))
        if cached_key != key:
            if prediction == "average":
                draws = posterior.thinned(self.n_prediction_draws)
            else:
                draws = posterior.point(prediction, self.kde_bandwidth)
            shift = self._fitted.training.logit_shift if shifted else None
            predictor = Predictor.of(draws, units.y_scale, units.noise_centres, integrate, shift)
            posterior.cache["predictor"] = key, predictor
        return predictor

    def _joint_predictor(self, rows: Rows) -> Predictor:
        """Arrange the posterior's draws for results that are compared between rows."""
        return replace(self._predictor(rows, per_draw=True), level_seed=0)

    def _outcomes(self, rows: Rows, y: Any) -> Array:
        """Validate the outcomes of new rows."""
        y = self._check_y(y)
        check_consistent_length(rows.features, y)
        return self._encode(rows, y, self._fitted.units.y_scale)

    def _log_likelihood(self, chunk: Chunk, y: Array) -> Array:
        """Return ``(rows, draws)`` log densities; `y` holds the chunk's encoded outcomes."""
        y = y[:, None, None]
        inside = np.clip(y, chunk.lower, chunk.upper)
        response = Response(inside, chunk.lower, chunk.upper)
        pointwise = self._family.pointwise(NUMPY, chunk.location, np.log(chunk.scale), response)
        return np.where(inside == y, pointwise.log_density, -np.inf)[:, 0]

    def _log_predictive_density(self, rows: Rows, y: Array) -> Array:
        predictor = self._predictor(rows)
        total = predictor.map(
            rows, lambda chunk: log_sum_exp(self._log_likelihood(chunk, y[chunk.rows]))
        )
        return total - np.log(predictor.n_draws)

    def log_predictive_density(self, X: Any, y: Any) -> Array:
        """Score each outcome under the predictive distribution.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.
        y : array-like of shape (n_samples,)
            Their outcomes.

        Returns
        -------
        ndarray of shape (n_samples,)
            The log probability of a class or of a censored outcome, otherwise the log density
            per unit of y with the truncation's normaliser; ``-inf`` outside the bounds.
        """
        rows = self._rows(X)
        return self._log_predictive_density(rows, self._outcomes(rows, y))

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Array:
        """Simulate outcomes from the predictive distribution.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            New rows.
        n_samples : int, default=1
            The number of simulated data sets. All rows of one share a posterior draw, and the rows
            of a new group share its intercept.
        random_state : int, RandomState or None, default=None
            Seeds the simulation.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
            Class labels, or values within the bounds.
        """
        rows = self._rows(X)
        n_samples = checks.check_count("n_samples", n_samples, 1)
        rng = check_random_state(random_state)
        return self._sample(self._predictor(rows).resampled(rows, n_samples, rng), rows, rng)

    def _sample(self, predictor: Predictor, rows: Rows, rng: np.random.RandomState) -> Array:
        """Simulate each row's outcome once under each of the predictor's draws."""

        def simulate(chunk: Chunk) -> Array:
            shape = (len(chunk.location), 1, predictor.n_draws)
            return self._simulate(chunk, rng.uniform(1e-16, 1, shape))

        return predictor.map(rows, simulate)

    def predict_distribution(self, X: Any) -> Any:
        """Return the predictive distribution as a TensorFlow Probability distribution.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        tfp.distributions.Distribution
            With batch shape ``[n_samples]``. The classifier's is a `Bernoulli` or `Categorical`
            over positions in `classes_`. A regressor's is float64, in y's units, and has `sample`,
            `log_prob`, `cdf`, `quantile`, `mean` and `stddev`. Rows are sampled independently,
            whereas those of `sample_y` share a posterior draw.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from bayes_estimators import BayesianLogisticClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
        >>> model.predict_distribution(X[[0, 140]]).mode().numpy().tolist()
        [0, 2]
        """
        rows = self._rows(X)

        from bayes_estimators.estimators.predictive import predictive_distribution

        return predictive_distribution(self, X, rows)

    @abstractmethod
    def _simulate(self, chunk: Chunk, uniforms: Array) -> Array:
        """Turn ``(rows, 1, draws)`` uniform numbers into ``(rows, draws)`` outcomes."""

    @abstractmethod
    def _bin_probabilities(self, chunk: Chunk, edges: Array) -> Array:
        """Return the ``(rows, bins, draws)`` probabilities of the classes, or between `edges`."""

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __sklearn_clone__(self) -> Self:
        shell = copy.copy(self)
        shell.prior = None
        twin = super(BayesianLinearModel, shell).__sklearn_clone__()
        twin.prior = copy.deepcopy(copyable(self.prior))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "prior": copyable(self.prior), "_format_version": FORMAT_VERSION}
        if "_fitted" in state:
            state["_fitted"] = state["_fitted"].to_plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        state = migrated(state, state.pop("_format_version"))
        if "_fitted" in state:
            state["_fitted"] = Fitted.from_plain(state["_fitted"])
        self.__dict__.update(state)
