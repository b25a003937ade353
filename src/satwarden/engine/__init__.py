"""The one engine: a pure step from a model, a state and new frames to a new state and what was found.

Triage, the live monitor, backtests and replay all call it, and any chunking of the frames gives the same incidents.
"""

from satwarden.engine.foreseeing import look_ahead
from satwarden.engine.hearing import hear
from satwarden.engine.state import Batch, Output, Samples, State, start
from satwarden.engine.stepping import step

__all__ = ["Batch", "Output", "Samples", "State", "hear", "look_ahead", "start", "step"]
