"""TensorFlow Probability, imported after TensorFlow's quiet start and only when it is needed."""

import warnings

from bayes_estimators.runtime.tensorflow import tf

# Each of its submodules loads on first use, and then warns that distutils is deprecated.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import tensorflow_probability as tfp

    for _module in (tfp.bijectors, tfp.distributions, tfp.math, tfp.util):
        dir(_module)

__all__ = ["tf", "tfp"]
