"""Honest estimates of a search's performance. Each is `evaluate` with other splits or labels."""
