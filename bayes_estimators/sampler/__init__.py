"""Whitened NUTS, compiled by XLA. Importing `run` imports TensorFlow."""
