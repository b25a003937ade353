"""A sentence about a channel, and how figures and times are written in it."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from satwarden.channels import Profile
from satwarden.engine.incidents.spells import Before
from satwarden.incident import Change
from satwarden.telemetry import moment
from satwarden.units import number

FEWEST = 8  # samples that can show a channel to be stuck or noisy
VAST = 1e300  # sums of larger samples would overflow
_SAME_DAY = re.compile(r"(\d{4}-\d\d-\d\d )((?:(?!\d{4}-\d\d-\d\d ).)*)\1")


class Sign(NamedTuple):
    """The most telling thing that a channel has shown in an incident."""

    change: Change
    text: str
    weight: tuple[float, ...]  # its sort, then its size: a later sign replaces it only if it weighs more
    since_us: int = 0  # when this began, which may be after the incident did
    left: Before | None = None  # up to then
    size: float = 0.0  # of a lasting departure
    before: Before | None = None  # up to the incident's onset
    breach: str = ""  # when it first broke a hard limit
    ending: str = ""  # when it came back, if it was still back when last looked at
    level: float | None = None  # a new one that it kept to

    def sentence(self, is_over: bool = False) -> str:
        """An open incident never says that a channel is back. A time has its date, unless the one before shares it."""
        text, is_shorter = self.text + self.breach + self.ending * is_over, 1
        while is_shorter:
            text, is_shorter = _SAME_DAY.subn(r"\1\2", text)
        return text


@dataclass(frozen=True)
class Traits:
    """A channel, how it behaves in health, and the incident that it is in."""

    profile: Profile
    unit: str | None
    healthy: tuple[float, float]  # its range in training
    mean: float  # in training; of a counter's rate a second
    step: float  # its mean change between samples
    is_stuck: bool  # it has repeated a value for longer than it does in health
    limits: tuple[float, float]  # NaN where there is none
    onset_us: int
    raised_us: int
    unseen: Sequence[tuple[int, str]] = ()  # each change to a state that training never had: its time and name

    def told(self, value: float, digits: int) -> str:
        figure = f"{value:,.0f}" if self.profile.kind == "counter" and value % 1 == 0 else number(value, digits)
        figure = f"{math.copysign(VAST, value):g} or beyond" if abs(value) >= VAST else figure
        return f"{figure} {self.unit}" if self.unit and self.unit != "1" else figure

    def range(self, low: float, high: float, digits: int) -> str:
        is_one = number(low, digits) == number(high, digits)
        return self.told(high, digits) if is_one else f"{number(low, digits)} to {self.told(high, digits)}"

    def named(self, code: float, time_us: int) -> str:
        unseen = (name for since_us, name in reversed(self.unseen) if since_us <= time_us)
        return self.profile.states[int(code)] if code >= 0 else next(unseen, "an unknown state")


def when(time_us: int | np.integer) -> str:
    return f"{moment(int(time_us)):%Y-%m-%d %H:%M}"


def digits_for(value: float, other: float) -> int:
    """Enough to show the difference to two figures."""
    size, gap = max(abs(value), abs(other)), abs(value - other)
    return int(np.clip(math.floor(math.log10(size)) - math.floor(math.log10(gap)) + 2, 2, 7)) if gap else 4
