from datetime import UTC, datetime

import pytest

from satwarden.engine.planner import Situation
from satwarden.incident import Cause, Diagnosis, EvidencePath, Incident
from satwarden.mission import Mission

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="session")
def mission():
    return Mission.model_validate(
        {
            "components": {
                "wheel": {"subsystem": "attitude", "channels": ["wheel_power", "wheel_temp"]},
                "spare": {"subsystem": "attitude"},
                "camera": {"subsystem": "payload", "channels": ["camera_current"]},
                "battery": {"channels": ["battery_temp"]},
                "radio": {"channels": ["radio_temp"]},
            },
            "dependencies": [{"from": "wheel", "to": "battery"}],
            "context": ["mode"],
            "policy": {
                "warning_score": 1.5,
                "procedures": [
                    {
                        "action": "reconfigure_redundancy",
                        "target": "wheel",
                        "spare": "spare",
                        "commands": ["WHEEL_OFF", "SPARE_ON"],
                        "forbidden": {"mode": ["slew", "3"]},
                        "unattended": ["wheel"],
                    },
                    {"action": "isolate_subsystem", "target": "payload", "commands": ["PAYLOAD_OFF"]},
                    {"action": "safe_mode", "commands": ["SAFE"], "unattended": ["battery"]},
                ],
            },
        }
    )


@pytest.fixture(scope="session")
def situation():
    """Builds a lasting warning with a sure cause. Each keyword goes to whichever part has a field of that name."""

    def build(component="wheel", **changes):
        def made(cls, **defaults):
            fields = getattr(cls, "model_fields", None) or cls.__dataclass_fields__
            return cls(**defaults | {name: value for name, value in changes.items() if name in fields})

        cause = made(Cause, component=component, kind="component", probability=0.99)
        path = EvidencePath(components=(component,), channels=(("wheel_power", 1.0),))
        diagnosis = made(Diagnosis, causes=(cause,), unknown=0.005, paths=(path,), calibrated=True, sampled=True)
        incident = made(
            Incident,
            id="sat-0001",
            satellite="sat",
            onset=NOON,
            raised=NOON,
            updated=NOON,
            score=3,
            severity="warning",
            novelty=0.1,
            regime_confidence=0.9,
            channels=("wheel_power", "wheel_temp"),
            diagnosis=diagnosis,
        )
        context = {"mode": "sun"}
        return made(
            Situation, incident=incident, lasting_s=9e4, score_now=3, context=context, regime_confidence_before=0.99
        )

    return build
