"""Searches and cross-validation: turns objects of scikit-learn into a plan, and back."""
