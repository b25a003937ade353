"""Learns a model from telemetry that has no fault labels."""

from satwarden.training.fitting import fit
from satwarden.training.sample import earliest_part

__all__ = ["earliest_part", "fit"]
