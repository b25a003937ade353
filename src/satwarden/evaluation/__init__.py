"""Measures a model against labelled faults, beside plain limit checks."""

from satwarden.evaluation.backtest import Evaluation, evaluate
from satwarden.evaluation.scores import Scores
from satwarden.evaluation.summary import save_page

__all__ = ["Evaluation", "Scores", "evaluate", "save_page"]
