"""Feature selection with the interface of scikit-learn."""
