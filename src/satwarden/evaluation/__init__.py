"""Measures a model against labelled faults, beside plain limit checks."""

from satwarden.evaluation.backtest import Evaluation, evaluate
from satwarden.evaluation.scores import Scores

__all__ = ["Evaluation", "Scores", "evaluate"]
