"""Terms: one file for each way in which columns enter a linear predictor."""
