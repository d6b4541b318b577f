"""Whitened NUTS on a `Target`, compiled by XLA. Importing `run` imports TensorFlow."""
