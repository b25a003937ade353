"""Counts and timings for Prometheus."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from satwarden.monitor import Intake

if TYPE_CHECKING:
    from satwarden.service.core import Service

_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """None is labelled by satellite, so their number does not grow with the fleet."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict = {"namespace": "satwarden", "registry": self.registry}
        self.answers = Counter("answers", "HTTP answers, by status.", ["status"], **own)
        self.decision_s = Histogram(
            "decision_seconds", "From a table's arrival to its answer.", buckets=_SECONDS, **own
        )
        self.seal_s = Histogram("seal_seconds", "Bringing a run up to date.", buckets=_SECONDS, **own)
        self._input = Counter("input", "Frames, values and commands, by what became of them.", ["fate"], **own)

    def watch(self, service: Service) -> None:
        readings: dict[tuple[str, str], Callable[[], float]] = {
            ("satellites", "Satellites."): lambda: len(service.satellites),
            ("recovering", "Satellites not yet read after a restart."): lambda: sum(
                not each.lookout for each in service.satellites
            ),
            ("troubled", "Satellites whose run cannot be written."): lambda: sum(
                bool(each.trouble) for each in service.satellites
            ),
            ("open_incidents", "Incidents that have not cleared."): lambda: sum(
                not view.cleared for _, view in service.incidents()
            ),
            ("runs_due", "Runs that wait to be brought up to date."): lambda: len(service.due()),
            ("waiting_frames", "Frames received and not yet answered."): lambda: service.dispatcher.waiting_frames,
            ("failing_jobs", "Background jobs whose last round failed."): lambda: len(service.jobs.failures),
        }
        for (name, meaning), read in readings.items():
            Gauge(name, meaning, namespace="satwarden", registry=self.registry).set_function(read)

    def note_intake(self, intake: Intake) -> None:
        for fate in Intake.__slots__:
            if count := getattr(intake, fate):
                self._input.labels(fate).inc(count)

    def render(self) -> bytes:
        return generate_latest(self.registry)
