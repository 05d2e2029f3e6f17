"""report.html, one offline file for reading and publishing, and results in notebooks."""

from mrp_ei.report.page import fragment, write

__all__ = ["fragment", "write"]
