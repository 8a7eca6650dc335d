"""Training, evaluating and predicting with the methods for tables."""
