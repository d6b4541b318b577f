"""The parts of the estimators' docstrings that they share."""

import inspect

_PARTS = {
    "priors": """\
prior : {"normal", "student_t", "laplace", "horseshoe"} or TFP distribution, default="normal"
    The weights' prior. A scalar continuous TensorFlow Probability distribution is the prior of
    each weight in the user's units; `prior_scale` and `autoscale` don't touch it.
prior_scale : "auto", float, array-like, dict, Series or "learn", default="auto"
    The prior's scale (the horseshoe's slab). "auto" is weak in the data's own units, and widens
    where the data ask for it. A number is obeyed. An array has one for each feature; a dict or
    Series goes by name, and leaves the other columns at "auto". "learn" infers one scale under a
    half-normal prior of scale 2.5.
prior_df : float, default=4
    Degrees of freedom of the Student-t prior, and of the horseshoe's slab.
feature_priors : dict, default=None
    TensorFlow Probability distributions by column, in the user's units, such as
    ``{"price": tfd.Normal(-1.0, 0.3)}``. The other weights keep `prior`.
intercept_scale : "auto" or float, default="auto"
    Standard deviation of the intercept's normal prior.
autoscale : bool, default=True
    Measure the scales that are given as numbers in robust standard deviations of each feature and
    in those of y, and put the intercept's prior at the features' centres, so that units don't
    matter. If False those scales are literal. "auto" follows the data's units either way.
fit_intercept : bool, default=True
    Whether the model has an intercept. Without one nothing is centred.
categorical_features : "from_dtype", columns, boolean mask or None, default="from_dtype"
    The columns whose levels each get a weight under `prior`: by default a frame's text and
    categorical columns.
offset_column : column name or position, default=None
    A column that is added to the linear predictor with weight 1.
smooth_columns : column name or position, or a list of them, default=None
    Features that also get a penalised spline, whose smoothness is learned.
smooth_prior_scale : "auto" or float, default="auto"
    Scale of the half-normal prior on the size of each spline's departure from a line.
group_columns : column name or position, or a list of them, default=None
    Columns of X that hold group labels. Each gets partially pooled intercepts and no weight.
group_slopes : dict, default=None
    By group column, the features whose slopes vary with its intercepts, such as
    ``{"Subject": ["Days"]}``. The key needn't be in `group_columns` too.
group_prior_scale : "auto" or float, default="auto"
    Scale of the half-normal prior on each standard deviation between groups.""",
    "sampler": """\
prediction : {"average", "kde_map", "map"}, default="average"
    Average over the posterior, or predict from the mode of a kernel density estimate of the
    draws, or from the mode of the log posterior. `set_params` switches it without a refit.
kde_bandwidth : float or "auto", default="auto"
    In posterior standard deviations. "auto" gives weight to about a quarter of the draws.
n_prediction_draws : int, default=None
    Average over this many evenly spaced draws; None is all.
n_chains : int, default=8
    The number of chains.
n_draws : int, default=500
    Stored draws per chain.
n_warmup : int or "auto", default="auto"
    The least number of warm-up draws per chain. "auto" runs as many as the posterior's shape needs.
target_accept : float, default=0.8
    The mean acceptance probability that the step is tuned to.
max_tree_depth : int, default=10
    A draw takes fewer than ``2 ** max_tree_depth`` gradients.
n_jobs : int, default=None
    Threads for the groups of chains; -1 is all cores. It never changes the draws.
random_state : int, RandomState or None, default=None
    Seeds the sampler.
verbose : int, default=0
    If positive, show a progress bar.""",
    "attributes": """\
prior_scale_ : ndarray of shape (n_features_in_,)
    The scale that each column's prior had, in the units of `coef_`. A learned scale multiplies it,
    and under a TFP prior it is 1.
intercept_scale_, group_prior_scale_, smooth_prior_scale_ : float
    Those of the intercept's, the groupings' and the smooths' priors, in y's units or logits.
prior_scale_samples_, global_scale_samples_ : ndarray of shape (n_total_draws,)
    Draws of a learned `prior_scale`, and of the horseshoe's global scale.
group_levels_, group_scale_samples_, group_intercept_samples_ : dict of ndarray
    By group column: its sorted labels, draws of its standard deviation, and draws of its
    intercepts, shaped as `intercept_samples_` with a last axis of levels.
group_slope_samples_ : dict of dict of ndarray
    By group column and then by slope: draws of each level's departure from the common slope.
posterior_ : mapping
    Each parameter's read-only draws, by its name in `to_arviz`.
diagnostics_ : Diagnostics
    R-hat, effective sample sizes and divergences.
n_features_in_ : int
    The number of columns of X.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if X had string names.""",
    "bounds": """\
lower, upper : float or None, default=-inf, inf
    The bounds on y; None means unbounded too.
lower_column, upper_column : column name or position, default=None
    A column of X that holds each row's bound, infinite for none. It gets no weight.
noise_scale : float, default=None
    Fixes sigma, in y's units. None infers it.
noise_prior_scale : "auto" or float, default="auto"
    Scale of sigma's half-normal prior.
noise_columns : column name or position, or a list of them, default=None
    Features on which log sigma depends, as the mean does: by a line, a smooth or a category.""",
    "regression_attributes": """\
coef_ : ndarray of shape (n_features_in_,)
    The weights' posterior mean, or the mode that `prediction` names. A bound column has 0, an
    offset 1, a category of two levels their difference, and any other column of labels the
    standard deviation of its levels' effects.
intercept_, noise_scale_ : float
    The same for the intercept, and for sigma (at the means of any `noise_columns`).
noise_coef_ : ndarray of shape (n_noise_columns,)
    The same for the change in log sigma per unit of each noise column.
coef_samples_, intercept_samples_, noise_scale_samples_, noise_coef_samples_ : ndarray
    Their draws, on a leading axis, chain after chain.
noise_prior_scale_ : float
    The scale of sigma's prior, in y's units.
bin_edges_ : ndarray
    The bounds and the training deciles, which `predict_proba` uses by default.""",
}


def with_shared_docs[Class: type](cls: Class) -> Class:
    """Fill each ``{name}`` line of a class's docstring."""
    text = inspect.cleandoc(cls.__doc__ or "")
    cls.__doc__ = text.format(**_PARTS)
    return cls
