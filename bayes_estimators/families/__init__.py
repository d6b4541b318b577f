"""Likelihoods: one file each, pointwise on the linear predictor."""
