"""Whether it is right: calibration, coverage and public data."""
