"""The report of a study: one page, with its figures."""

from foldwise.report.output import save_results

__all__ = ["save_results"]
