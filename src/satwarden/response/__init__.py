"""What to do about an incident. Everything here is pure; `autonomy` is what acts on it."""

from satwarden.response.gates import Situation
from satwarden.response.planner import eligible, plan

__all__ = ["Situation", "eligible", "plan"]
