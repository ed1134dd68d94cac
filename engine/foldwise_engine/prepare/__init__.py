"""Imputing and scaling, learned from training rows and applied without copying the table."""
