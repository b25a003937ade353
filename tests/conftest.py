import os
import tempfile
from datetime import UTC, datetime

import pytest
from hypothesis import settings

import satwarden
from satwarden import simulator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home():
    """Tests never touch the user's own key or caches."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SATWARDEN_HOME"] = folder
        yield folder


@pytest.fixture(scope="session")
def healthy():
    """A simulated Flight (.telemetry, .commands) of 12 healthy hours at 10 s. Its mission is `simulator.mission()`."""
    return simulator.simulate(hours=12)


@pytest.fixture(scope="session")
def faulty():
    """Five hours of the next day, in which wheel 1's bearing drags from the second hour until the fourth (.labels)."""
    fault = simulator.Fault("bearing_friction", "wheel_1", start_s=2 * 3600, size=0.5, duration_s=2 * 3600)
    return simulator.simulate(hours=5, seed=1, faults=[fault], start=datetime(2030, 1, 2, tzinfo=UTC))


@pytest.fixture(scope="session")
def model(private_home, healthy):
    """Fitted to `healthy`, with its mission and commands."""
    return satwarden.fit(healthy.telemetry, mission=simulator.mission(), commands=healthy.commands)
