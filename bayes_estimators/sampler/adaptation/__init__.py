"""Warm-up: the metric, the step size and the parameterisation."""
