"""What kind of thing a channel is, read from its samples. `inspect` shows it and `fit` acts on it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from satwarden.incident import Value
from satwarden.telemetry import Telemetry

MIN_SAMPLES = 32
MAX_STATES = 256  # text with more distinct values than this is a message or a name, not a state
Kind = Literal["measurement", "counter", "state", "constant", "text", "too few samples"]

TREATMENT: dict[Kind, str] = {
    "measurement": "judged",
    "counter": "judged by its rate",
    "state": "judged; a state never seen is an event",
    "constant": "judged; a change is an event",
    "text": "not judged: free text",
    "too few samples": f"not judged: needs {MIN_SAMPLES} samples",
}


class Profile(Value):
    name: str
    unit: str | None = None
    kind: Kind
    samples: int
    cadence_s: float = 0.0  # the usual time between samples
    gap_s: float = 0.0  # a longer silence is a break in the stream
    states: tuple[str, ...] = ()  # the commonest first
    modulus: float | None = None  # where a counter was seen to wrap

    @property
    def usable(self) -> bool:
        return self.kind not in ("text", "too few samples")


class Trim(Value):
    """How one satellite's channel differs from its family's: it reads `gain` times as much, plus `offset`."""

    offset: float = 0.0
    gain: PositiveFloat = 1.0


Trims = Mapping[str, Trim]  # by channel


def profile(telemetry: Telemetry, name: str) -> Profile:
    column = telemetry.frame[name].drop_nulls()
    facts: dict = {"name": name, "unit": telemetry.units.get(name), "samples": len(column)}
    intervals_s = telemetry.intervals_s(name)
    if len(intervals_s):
        facts |= {"cadence_s": float(np.median(intervals_s)), "gap_s": longest_usual_interval_s(intervals_s)}
    if not column.dtype.is_numeric():
        counts = column.alias("state").value_counts().sort(["count", "state"], descending=[True, False])
        if len(column) >= MIN_SAMPLES and counts.height > min(MAX_STATES, len(column) // 2):
            return Profile(kind="text", **facts)
        facts["states"] = tuple(counts["state"])  # even a few serve as context, such as a mode that is logged on change
    if len(column) < MIN_SAMPLES:
        return Profile(kind="too few samples", **facts)
    if "states" in facts:
        return Profile(kind="state", **facts)
    values = column.to_numpy()
    if values.min() == values.max():
        return Profile(kind="constant", **facts)
    if _counts_up(values):
        return Profile(kind="counter", modulus=_modulus(values), **facts)
    return Profile(kind="measurement", **facts)


def longest_usual_interval_s(intervals_s: np.ndarray) -> float:
    """Where silences are routine, as between the passes of a beacon, they are no break."""
    median, rare = np.quantile(intervals_s, [0.5, 0.97], method="lower")
    return float(max(20 * median, 4 * rare))


def _counts_up(values: np.ndarray) -> bool:
    """A counter rises, and falls only seldom and all at once. A lone corrupt sample does not count against it."""
    values = np.sort([values[:-2], values[1:-1], values[2:]], axis=0)[1]
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.flatnonzero(steps < 0)
    far = -steps[falls] > (values[falls] - values.min()) / 2
    return bool(rises >= 8 and len(falls) <= rises / 10 and far.sum() >= 0.75 * len(falls))


def _modulus(values: np.ndarray) -> float | None:
    """Wraps all fall from the top by the same amount; resets fall from anywhere."""
    steps = np.diff(values)
    falls, usual = np.flatnonzero(steps < 0), float(np.median(steps[steps > 0]))
    if len(falls) < 2 or np.median(values[falls]) < values.max() - 2 * usual:
        return None
    return float(usual - np.median(steps[falls]))
