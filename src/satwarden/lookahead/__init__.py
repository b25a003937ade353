"""Asks a model what its commands do, and a run what would follow each response to its open incidents."""

from satwarden.lookahead.asking import effects, what_if

__all__ = ["effects", "what_if"]
