"""The model as a joint distribution in TensorFlow Probability."""

from dataclasses import replace
from typing import Any

from bayes_estimators.estimators.reading import source_of
from bayes_estimators.inspection.wrappers import posterior_of, unwrap


def joint_distribution(model: Any, X: Any) -> Any:
    """Return the priors and the likelihood of a fitted model, for the rows of X.

    Sampling it is a prior predictive check, and pinning ``y`` gives TFP's own tools the posterior.
    The priors are those of the fit, with the scales that it chose from the training data.
    Every row counts once, and `class_weight` plays no part.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
        The rows whose outcomes are ``y``.

    Returns
    -------
    tfp.distributions.JointDistributionNamedAutoBatched
        In float64 and the user's units, over those of the following that the model has.

        - ``w``, of shape (n_features,), and ``b``, a scalar. With three classes or more both have
          a leading axis of classes and, unlike the stored draws, aren't centred along it.
        - ``w_3`` if column 3 is in `feature_priors`, and then not in ``w``; ``category_3`` if it
          is categorical, with a weight for each level, not centred.
        - ``smooth`` and ``smooth_scale``.
        - ``sigma``, ``noise_coef``, ``noise_category_3``, ``noise_smooth`` and its scale.
        - ``prior_scale`` if it is learned, and the horseshoe's ``global_scale``, ``slab_scale``
          and ``local_scale`` (``category_3_local_scale`` for a category).
        - ``group_scale_0``, ``group_intercept_0`` and so on, in the order of `group_columns`. The
          last axis holds `group_levels_` and then, sorted, any levels that are new in X.
          With slopes, ``group_effect_0`` has an axis of effects before the levels; the vector
          ``group_scale_0`` and the Cholesky factor ``group_correlation_0`` describe them with the
          intercept at the origin of their prior.
        - ``y``, of shape (n_samples,); for the classifier, int32 positions in `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, joint_distribution
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> prior = joint_distribution(model, X).sample(10, seed=(0, 0))
    >>> tuple(prior["w"].shape), tuple(prior["y"].shape)
    ((10, 3, 4), (10, 150))
    """
    description, source = posterior_of(model).description, source_of(*unwrap(model, X))
    parts = tuple(part for term in description.terms for part in term.parts())
    description = replace(description, terms=parts)
    rows = description.read(source)
    pairs = zip(description.terms, rows.values, strict=True)
    terms, values = zip(*(t.including_new_levels(source, v) for t, v in pairs), strict=True)

    from bayes_estimators.inspection.joint_parts import build_joint

    return build_joint(replace(description, terms=terms), replace(rows, values=values))
