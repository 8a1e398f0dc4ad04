"""Results for people: text and HTML."""

from atomatic_wf.present.report.page import write_report

__all__ = ["write_report"]
