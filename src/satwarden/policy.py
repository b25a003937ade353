"""The `policy` section of the mission file: how severe an incident is, and what may be done about it."""

from pydantic import PositiveFloat

from satwarden.incident import Severity, Value


class Policy(Value):
    critical_score: PositiveFloat = 5.0

    def severity(self, score: float) -> Severity:
        return "critical" if score >= self.critical_score else "warning"
