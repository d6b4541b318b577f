"""TensorFlow Probability, imported after TensorFlow's quiet start and only when it is needed."""

from bayes_estimators.tensors import tf  # isort: skip

import tensorflow_probability as tfp

__all__ = ["tf", "tfp"]
