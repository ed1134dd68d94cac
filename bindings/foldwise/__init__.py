"""Cross-validated model search with the answers of scikit-learn, much faster."""
