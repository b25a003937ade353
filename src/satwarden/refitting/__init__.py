"""Fits a model again on newer telemetry, and keeps it only if it passes a backtest against the old one."""

from satwarden.refitting.backtest import Backtest
from satwarden.refitting.renewal import Refit, refit
from satwarden.refitting.rule import Check

__all__ = ["Backtest", "Check", "Refit", "refit"]
