"""What the estimators share: fitting, saving, and predicting from the chosen draws."""

import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import validate_data

from bayes_estimators import checks
from bayes_estimators.arrays import Array, Labels
from bayes_estimators.data.bounds import Bounds
from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import Source, as_table
from bayes_estimators.estimators import settings
from bayes_estimators.estimators.attributes import FittedAttributes
from bayes_estimators.estimators.formats import prior_parameters, restored_state, saved_state
from bayes_estimators.estimators.formula import specification
from bayes_estimators.estimators.reading import read_rows, selection_of
from bayes_estimators.estimators.reporting import CallbackTasks, progress_bar
from bayes_estimators.estimators.roles import may_hold_labels
from bayes_estimators.families.base import Family
from bayes_estimators.model.description import Description
from bayes_estimators.model.preparation import prepare
from bayes_estimators.model.specification import Specification
from bayes_estimators.model.start import named_mode
from bayes_estimators.model.table import Table
from bayes_estimators.notices import warn
from bayes_estimators.posterior.draws import Posterior
from bayes_estimators.posterior.gathering import gathered
from bayes_estimators.posterior.predictor import Predictor
from bayes_estimators.posterior.training import Training, summarise
from bayes_estimators.runtime.forks import check_not_forked
from bayes_estimators.runtime.threads import single_threaded_blas
from bayes_estimators.sampler.options import Options
from bayes_estimators.sampler.progress import Listener


class BayesianLinearModel(FittedAttributes, CallbackSupportMixin, AutoRequestMixin, BaseEstimator):
    """A linear model whose `fit` stores draws from its posterior.

    A subclass names its `_likelihood`, and may add terms in `_specify`.
    """

    _likelihood: ClassVar[type[Family]]
    _no_maximum: ClassVar[str]  # why a likelihood with a sigma can lack a maximum; a better model
    prior: Any
    random_state: Any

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
            problems = fresh._fit(X, y, sample_weight, tasks).diagnostics.problems()
        if problems:
            message = f"The draws may not represent the posterior: {'; '.join(problems)}."
            warn(message, ConvergenceWarning)
        self.__dict__.update(vars(fresh))
        for stale in vars(self).keys() - vars(fresh).keys():
            delattr(self, stale)
        tasks.finish()
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, listener: Listener) -> Posterior:
        options = settings.sampler_options(self)
        X = as_table(X, self, mixed=may_hold_labels(self))
        validate_data(self, X, y, skip_check_array=True)
        labels = self._likelihood.check(y)
        check_consistent_length(X, labels)
        weight = checks.check_weights(sample_weight, len(labels))
        family, n_draws = self._likelihood.of(labels), options.n_chains * options.n_draws
        checks.check_size(family.n_outputs * (X.shape[1] + 1), n_draws)
        if not X.shape[1]:
            raise ValueError("X has 0 features; at least 1 is required.")
        names = list(getattr(self, "feature_names_in_", (f"x{i}" for i in range(X.shape[1]))))
        source = Source(X, names, type(self).__name__)
        spec = self._specify(source, family, float(weight.sum()))
        selection_of(self, spec.description)
        description = spec.description.learn(source, weight)
        checks.check_size(family.n_outputs * sum(t.size for t in description.terms), n_draws)
        rows = description.read(source)
        y = family.encode(labels, rows)
        training = Training(summarise(y, weight), self._fit_outcomes(description, rows, y, weight))
        check_not_forked()
        checks.warn_of_light_weights(weight)
        spec = replace(spec, description=description)
        self._fitted = self._sample(
            spec, Table.of(description, rows, y, weight), training, options, listener
        )
        return self._fitted

    def _sample(
        self,
        spec: Specification,
        table: Table,
        training: Training,
        options: Options,
        listener: Listener,
    ) -> Posterior:
        seed = np.random.SeedSequence(check_random_state(self.random_state).randint(2**31, size=4))
        start, rivals, has_maximum = prepare(spec, table)
        del table  # the model has its own copy
        if not has_maximum:
            warn(
                "The likelihood has no maximum: it keeps rising as sigma grows, so the prior sets "
                f"the weights, the intercept and sigma. {self._no_maximum}."
            )

        from bayes_estimators.model.target import ModelTarget
        from bayes_estimators.sampler.run import sample

        description = start.objective.model.readout.description
        mode = None if description.is_hierarchical else named_mode(start)
        with progress_bar(options.verbose > 0) as bar:
            run = sample(*ModelTarget.at(start), options, seed, [listener, *bar])
        missed = [rival.share for rival in rivals if rival.was_missed(run.draws)]
        diagnostics = replace(run.diagnostics, missed_mass=max(missed, default=0.0))
        return gathered(
            Posterior(description, run.draws, run.statistics, mode, diagnostics, training)
        )

    def _specify(self, source: Source, family: Family, total_weight: float) -> Specification:
        """Check the model's parameters, and make its terms."""
        return specification(self, source, family, total_weight, Bounds())

    def _fit_outcomes(
        self, description: Description, rows: Rows, y: Array, weight: Array
    ) -> Array | None:
        """Check the encoded outcomes, and return any shift of the predictors when predicting."""
        return None

    def _predictor(self, rows: Rows) -> Predictor:
        """Arrange the draws that `prediction` selects."""
        return self.posterior_.predictor(selection_of(self), rows)

    def _draw_predictor(self) -> Predictor:
        """Arrange the posterior's own draws, whatever `prediction` is."""
        return self.posterior_.draw_predictor(selection_of(self).n_draws)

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
        rows = read_rows(self, X)
        y = self.posterior_.outcomes(self._likelihood.check(y), rows)
        return self._predictor(rows).log_density(rows, y)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Labels:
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
        rows = read_rows(self, X)
        n_samples = checks.check_count("n_samples", n_samples, 1)
        rng = check_random_state(random_state)
        predictor = self._predictor(rows).resampled(rows, n_samples, rng)
        return predictor.description.family.decode(predictor.simulate(rows, rng))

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
        return self._distribution(read_rows(self, X))

    def _distribution(self, rows: Rows) -> Any:
        from bayes_estimators.posterior.distribution import predictive_distribution

        return predictive_distribution(self._predictor(rows), rows)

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
        shell, priors = copy.copy(self), prior_parameters(vars(self))
        vars(shell).update(dict.fromkeys(priors))
        twin = super(BayesianLinearModel, shell).__sklearn_clone__()
        vars(twin).update(copy.deepcopy(priors))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return saved_state(dict(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(restored_state(state, self._likelihood.__name__))
