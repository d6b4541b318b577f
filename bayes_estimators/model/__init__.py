"""Data, a family and priors, joined into a log density on one flat vector."""
