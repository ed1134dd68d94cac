"""The report of a study: one page, with its figures."""
