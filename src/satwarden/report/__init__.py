"""The report: a bounded digest gathered chunk by chunk, figures drawn from it, and one offline page that holds them."""

from satwarden.report.digest import Digest
from satwarden.report.page import render

__all__ = ["Digest", "render"]
