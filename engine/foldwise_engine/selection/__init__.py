"""Feature rankings."""
