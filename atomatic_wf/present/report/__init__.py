"""The report: one page about some results."""
