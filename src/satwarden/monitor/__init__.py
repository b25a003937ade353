"""The engine, live: frames go in as they come, in any order, and the incidents that changed come out."""

from satwarden.monitor.history import Intake
from satwarden.monitor.live import Monitor
from satwarden.monitor.timeline import HORIZON

__all__ = ["HORIZON", "Intake", "Monitor"]
