"""Whole analyses of a table. They call the engine directly, without scikit-learn."""
