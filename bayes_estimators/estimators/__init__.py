"""The scikit-learn estimators: validate, build the model, sample, store."""
