"""The report: a bounded digest gathered chunk by chunk, figures drawn from it, and one offline page that holds them."""

from satwarden.report.digest import Digest
from satwarden.report.page import render, stale_channels

__all__ = ["Digest", "render", "stale_channels"]
