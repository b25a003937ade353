import os
import shutil
import tempfile
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

import satwarden
from satwarden import simulator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compiling takes most of the suite's time, so its workers and their subprocesses share what they compile."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ |= {"JAX_COMPILATION_CACHE_DIR": folder.name, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.05"}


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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright  # here, as .venv-federation loads this file without it

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


class Bench:
    """A small rig of two steady channels and two that cycle, quick enough to triage hundreds of times."""

    START = datetime(2030, 1, 1, tzinfo=UTC)

    def __init__(self):
        self.model = satwarden.fit(self.frames(3000, seed=1), commands=self.commands())

    def time(self, frame):
        return self.START + timedelta(seconds=10 * frame)

    def frames(self, count, faults=(), seed=0):
        """Each fault is a channel, and the frames from and until which it reads far too high."""
        phase, noise = 2 * np.pi * np.arange(count) / 100, np.random.default_rng(seed).normal(0, 0.02, (count, 4)).T
        signals = np.stack([0 * phase, np.sin(phase), np.cos(phase), 0 * phase])
        columns = dict(zip("abcd", signals + noise, strict=True))
        for channel, first, last in faults:
            columns[channel][first:last] += 0.5
        times = pl.datetime_range(self.START, self.time(count - 1), "10s", eager=True)
        return pl.DataFrame({"time": times, **columns})

    def commands(self, *frames):
        rows = [(self.time(frame), "PING") for frame in frames]
        return pl.DataFrame(rows, {"time": pl.Datetime("us", "UTC"), "command": pl.String}, orient="row")

    @staticmethod
    def gist(incidents):
        """What must be equal however the telemetry was cut up or ordered."""
        return [(i.onset, i.raised, i.cleared, i.channels, i.diagnosis.causes[0].component) for i in incidents]


@pytest.fixture(scope="session")
def bench(private_home):
    return Bench()
