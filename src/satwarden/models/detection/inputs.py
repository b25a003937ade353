"""Turns telemetry and commands into the numbers that the networks read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl

from satwarden._packing import Array, stored_as
from satwarden.channels import Profile, Trim, Trims
from satwarden.channels.counters import WIDE_MODULUS
from satwarden.channels.inference import codes, wide_counts
from satwarden.channels.states import UNSEEN_STATE, state_coder
from satwarden.mission import Mission
from satwarden.models.detection.conversions import Conversions
from satwarden.models.detection.packets import Packets, Waiting
from satwarden.models.detection.quality import Reason, Screen, ScreenState, held
from satwarden.orbit import Orbit
from satwarden.telemetry import FEW_ROWS, Commands, Telemetry, as_text

NEVER = -(2**61)
FARTHEST = 1e3  # in training ranges; keeps a wild sample from overflowing single precision
COMMAND_MEMORIES = np.array([2, 16, 128])  # in frames
PACE_FRAMES = 64  # as many as the encoder sees


class Cursor(NamedTuple):
    """Where one satellite's stream stands. Sources are the monitored channels, then the context."""

    clock_us: Array
    silent_us: Array  # (sources,): for how long frames have come without it. Breaks in the stream do not count
    sampled_us: Array  # (sources,)
    raw: Array  # (sources,): the last value
    commanded_us: Array  # (kinds of command,)
    trims: Array  # (2, channels): this satellite's offsets and gains, which are taken out of what it measures
    screen: ScreenState
    counts: Array  # (counters, fields of `Count`)
    intervals_s: Array  # (PACE_FRAMES,): between the last frames
    set_aside: Array  # (reasons, sources): how many values so far
    waiting: Waiting | None = None  # where packets are gathered into frames

    @property
    def heard_us(self) -> int:
        """The time of the last row, which may still wait for the rest of its frame."""
        return self.waiting.span_us[1] if self.waiting and self.waiting.span_us else int(self.clock_us)


class Frames(NamedTuple):
    """Columns are the monitored channels, NaN when not sampled, then the context's columns, whose values are held."""

    scaled: Array  # (frames, columns), 0 to 1 over the training range
    restart: Array  # (frames, columns): the first sample after a break
    skipped: Array  # (frames, channels): log of the time since the last sample, in cadences
    absent: Array  # (frames, channels): silent for too long, or not yet heard
    unsure: Array  # (frames,): a condition has just missed a sample, so a change of mode may have gone unseen
    orders: Array  # (frames, inputs): how lately each kind of command was sent, and whether that is known


class Reading(NamedTuple):
    time_us: np.ndarray
    intervals_s: np.ndarray  # since the frame before
    measured: np.ndarray  # (frames, channels)
    held: np.ndarray  # (frames, sources): the last raw value
    stale: np.ndarray  # (frames, sources)
    frames: Frames
    set_aside: np.ndarray  # (frames, sources): the `Reason` for which a value was not monitored, or 0
    failed: np.ndarray  # likewise: one more fill value than chance explains


@dataclass(frozen=True)
class Schema:
    monitored: Annotated[tuple[Profile, ...], stored_as("monitored", "judged")]
    context: tuple[Profile, ...]
    commands: tuple[str, ...]
    cadence_s: float  # of frames
    gap_s: float
    low: Array  # (sources,)
    span: Array
    flag_source: Array  # (context columns,): the source that each shows
    flag_state: Array  # the value for which it is 1, or NaN where it shows the scaled value
    flag_lasts: Array  # it is a condition, such as a mode or an eclipse, and no passing pulse
    pace_s: tuple[float, float] | None = None  # mean intervals between frames at which the windows look as in training
    orbit: Orbit | None = None  # gives the context channels that are named in `orbit.UNITS`
    packets: Packets | None = None  # that are gathered into frames. With none, each row is a frame

    @cached_property
    def sources(self) -> tuple[Profile, ...]:
        return self.monitored + self.context

    @cached_property
    def names(self) -> list[str]:
        return [source.name for source in self.sources]

    @cached_property
    def is_counter(self) -> np.ndarray:
        return np.array([source.kind == "counter" for source in self.monitored])

    @property
    def rows_per_frame(self) -> float:
        return self.packets.rows if self.packets else 1

    @property
    def states(self) -> dict[str, tuple[str, ...]]:
        """Each source's text states; none for a number."""
        return {source.name: source.states for source in self.sources}

    def with_codes(self, mission: Mission) -> Schema:
        """With the numbers that this mission gives for states, which take no new fit."""

        def coded(source: Profile) -> Profile:
            notes = mission.channels.get(source.name)
            return (
                source.model_copy(update={"codes": codes(source.states, notes)}) if notes and notes.states else source
            )

        return replace(self, monitored=tuple(map(coded, self.monitored)), context=tuple(map(coded, self.context)))

    def start(self, trims: Trims | None = None) -> Cursor:
        never = np.full(len(self.sources), NEVER)
        unsent = np.full(len(self.commands) + 1, NEVER)
        plain = Trim()
        own = [(trims or {}).get(source.name, plain) for source in self.monitored]
        table = np.array([[trim.offset for trim in own], [trim.gain for trim in own]])
        return Cursor(
            clock_us=np.array(NEVER),
            silent_us=0 * never,
            sampled_us=never,
            raw=np.full(len(never), np.nan),
            commanded_us=unsent,
            trims=table,
            screen=self._screen.start(NEVER),
            counts=self._conversions.start(),
            intervals_s=np.full(PACE_FRAMES, np.prod(self.pace_s or 0) ** 0.5),
            set_aside=np.zeros((len(Reason), len(never)), np.int64),
            waiting=Waiting.empty(len(never)) if self.packets else None,
        )

    def read(self, cursor: Cursor, telemetry: Telemetry, commands: Commands | None) -> tuple[Cursor, Reading]:
        cursor, *frames = self.gather(cursor, telemetry.time_us, self.numbers(telemetry), commands)
        return self.read_numbers(cursor, *frames)  # type: ignore[arg-type]

    def gather(
        self, cursor: Cursor, time_us: np.ndarray, raw: np.ndarray, commands: Commands | None, limits: Array = np.nan
    ) -> tuple[Cursor, np.ndarray, np.ndarray, Commands | None]:
        """Rows as frames. A value past `limits` (2, channels), or far outside its range, ends its frame at once."""
        if not (self.packets and cursor.waiting and len(time_us)):
            return cursor, time_us, raw, commands
        new = commands.listed(cursor.heard_us, int(time_us[-1])) if commands else None
        calm, (low, high) = self._calm.copy(), np.broadcast_to(limits, (2, len(self.monitored)))
        calm[:, : len(low)] = np.fmax(calm[0, : len(low)], low), np.fmin(calm[1, : len(low)], high)
        waiting, time_us, raw = cursor.waiting.gather(self.packets, self._packet == 0, time_us, raw, calm)
        waiting, held = waiting.holding(new, time_us.max(initial=cursor.clock_us))
        commands = commands and held and replace(commands, frame=held.frame)
        return cursor._replace(waiting=waiting), time_us, raw, commands

    def read_numbers(
        self, cursor: Cursor, time_us: np.ndarray, raw: np.ndarray, commands: Commands | None
    ) -> tuple[Cursor, Reading]:
        channels = len(self.monitored)
        screen, (raw, reasons, failed) = self._screen(cursor.screen, time_us, raw)
        raw = self._with_orbit(time_us, raw) if self.orbit else raw
        raw, off = self._conversions.in_force(cursor.raw, time_us, raw)
        counts, measured, doubted = self._conversions(cursor.counts, time_us, raw)
        for cell in doubted:
            reasons[cell] = Reason.STRAY_COUNT
        measured = (measured - cursor.trims[0]) / cursor.trims[1]

        clock_us, blank = np.concatenate([cursor.clock_us[None], time_us]), np.isnan(raw)
        steps_us = time_us - clock_us[:-1]
        breaks = steps_us > self.gap_s * 1e6
        silent_us = _silences(cursor.silent_us, steps_us * ~breaks, blank & ~(off | (reasons == Reason.REPEAT)))
        sampled_us, last = held(cursor.sampled_us, cursor.raw, time_us, raw)
        waited_s = (time_us[:, None] - sampled_us[:-1]) / 1e6
        overdue = waited_s > self._gaps_s
        intervals_s, other_pace = self._pace(cursor, waited_s.min(1), ~blank.all(1))
        commanded_us, orders = self._orders(cursor, time_us, commands)
        scaled = _within((measured - self.low[:channels]) / self.span[:channels], -FARTHEST, FARTHEST)
        conditions = self.flag_source[self.flag_lasts]
        restart = np.concatenate([overdue[:, :channels], breaks[:, None].repeat(len(self.flag_source), 1)], 1)
        frames = Frames(
            scaled=np.concatenate([scaled, self._flags(last[1:])], 1, dtype=np.float32),
            restart=restart | other_pace[:, None],
            skipped=np.log(_within(waited_s / self._cadences_s, 0.1, 100), dtype=np.float32)[:, :channels],
            absent=(overdue & blank)[:, :channels],
            unsure=(waited_s > self._cadences_s * np.where(blank, 0.9, 1.5))[:, conditions].any(1),
            orders=orders,
        )
        set_aside = cursor.set_aside
        if reasons.any():
            set_aside = set_aside + [(reasons == reason).sum(0) for reason in Reason]
        # Copies, or a kept cursor would keep the whole batch alive.
        ends = (rows[-1, ...].copy() for rows in (clock_us, silent_us, sampled_us, last, commanded_us))
        cursor = Cursor._make([*ends, cursor.trims, screen, counts, intervals_s, set_aside, cursor.waiting])
        stale = silent_us[1:] > self._gaps_s * 1e6
        return cursor, Reading(time_us, steps_us / 1e6, measured, last[1:], stale, frames, reasons, failed)

    def describe_context(self, last: np.ndarray) -> dict[str, float | str]:
        """Context channels by name, from one row of last raw values. One that is unknown is left out."""
        known = zip(self.context, last[len(self.monitored) :].tolist(), strict=True)
        return {
            source.name: source.states[int(value)] if source.states else value
            for source, value in known
            if not np.isnan(value) and not (source.states and value == UNSEEN_STATE)
        }

    def numbers(self, telemetry: Telemetry) -> np.ndarray:
        """(frames, sources): NaN where not sampled, and a text state as its code."""
        frame = telemetry.frame
        columns, places, coded = _layout(self._texts, tuple(frame.columns), tuple(map(type, frame.dtypes)))
        # Packets are gathered a channel at a time, and frames are read a row at a time.
        raw = np.full((len(telemetry), len(self.sources)), np.nan, order="F" if self.packets else "C")
        if frame.height <= FEW_ROWS:
            raw[:, places] = np.array(frame.rows(), object).reshape(frame.shape)[:, columns]
        elif self.packets:  # a table of them is too large to copy once more
            for column, place in zip(frame[:, columns].get_columns(), places, strict=True):
                raw[:, place] = column.to_numpy()
        elif len(columns):
            raw[:, places] = frame[:, columns].to_numpy()
        for name, place in coded:
            raw[:, place] = _coded(frame.get_column(name), self.sources[place])
        return raw

    def _with_orbit(self, time_us: np.ndarray, raw: np.ndarray) -> np.ndarray:
        assert self.orbit
        raw, heard = raw.copy(), ~np.isnan(raw).all(1)
        for name, values in self.orbit.context(time_us[heard]).items():
            if name in self.names[len(self.monitored) :]:
                raw[heard, self.names.index(name)] = values
        return raw

    def _pace(self, cursor: Cursor, intervals_s: np.ndarray, heard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last intervals, and the frames that come at a pace that training never had.

        Windows that count samples mean something else there, so each such frame is monitored as if it followed a break.
        """
        if self.pace_s is None:
            return cursor.intervals_s, heard & False
        series = np.concatenate([cursor.intervals_s, self.unbroken(intervals_s[heard])])
        means = mean_intervals(series)[heard.cumsum()]
        return series[-PACE_FRAMES:].copy(), (means < self.pace_s[0]) | (means > self.pace_s[1])

    def unbroken(self, intervals_s: np.ndarray) -> np.ndarray:
        return np.where(intervals_s > self.gap_s, self.cadence_s, intervals_s)

    def _flags(self, last: np.ndarray) -> np.ndarray:
        values = last[:, self.flag_source]
        scaled = _within((values - self.low[self.flag_source]) / self.span[self.flag_source], -1, 2)
        return np.where(np.isnan(self.flag_state) & ~np.isnan(values), scaled, values == self.flag_state)

    def _orders(self, cursor: Cursor, time_us: np.ndarray, commands: Commands | None) -> tuple[np.ndarray, np.ndarray]:
        latest = cursor.commanded_us[None].repeat(len(time_us) + 1, 0)
        if commands is None:
            return latest, np.zeros((len(time_us), latest.shape[1] * len(COMMAND_MEMORIES) + 1), "f4")
        if commands.frame.height and len(time_us):
            horizon_us = int(20 * COMMAND_MEMORIES[-1] * self.cadence_s * 1e6)
            sent = commands.between(time_us[0] - horizon_us, time_us[-1])
            kinds = [self._kinds.get(command_kind(command), -1) for command in sent.frame["command"]]
            np.maximum.at(latest, (np.searchsorted(time_us, sent.time_us) + 1, np.array(kinds, int)), sent.time_us)
            latest = np.maximum.accumulate(latest)
        ages = (time_us[:, None] - latest[1:]) / (self.cadence_s * 1e6)
        traces = np.exp(-np.minimum(ages[..., None] / COMMAND_MEMORIES, 20)).reshape(len(ages), ages.shape[1] * 3)
        orders = np.concatenate([traces * (traces > 1e-4), np.ones((len(time_us), 1))], 1, dtype=np.float32)
        return latest, orders * commands.knows(time_us)[:, None]

    @cached_property
    def _texts(self) -> tuple[tuple[str, bool], ...]:
        return tuple((name, bool(states)) for name, states in self.states.items())

    @cached_property
    def _kinds(self) -> dict[str, int]:
        return {kind: place for place, kind in enumerate(self.commands)}

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.sources, self._cadences_s, self._packet)

    @cached_property
    def _packet(self) -> np.ndarray:
        return self.packets.numbers(self.names) if self.packets else np.zeros(len(self.names), int)

    @cached_property
    def _calm(self) -> np.ndarray:
        """(2, sources): the states of training, and each plain channel's range with as much again on either side."""
        calm = np.array([[-np.inf], [np.inf]]).repeat(len(self.sources), 1)
        for place, source in enumerate(self.monitored):
            if source.states:
                calm[0, place] = 0
            elif source.kind in ("measurement", "constant"):
                calm[:, place] = self.low[place] + self.span[place] * np.array([-1, 2])
        return calm

    @cached_property
    def _conversions(self) -> Conversions:
        return Conversions(self.sources, len(self.monitored), self.low, self.span)

    @cached_property
    def _cadences_s(self) -> np.ndarray:
        return np.array([source.cadence_s or self.cadence_s for source in self.sources])

    @cached_property
    def _gaps_s(self) -> np.ndarray:
        return np.array([source.gap_s or self.gap_s for source in self.sources])


def command_kind(command: str | None) -> str:
    """A command without its arguments."""
    return (command or "").partition("(")[0].strip()


@lru_cache(maxsize=64)
def _layout(
    sources: Sequence[tuple[str, bool]], names: Sequence[str], kinds: Sequence[type]
) -> tuple[np.ndarray, np.ndarray, list[tuple[str, int]]]:
    """A table's columns of plain numbers, their places among the sources, and the sources that need coding."""
    columns, plain, coded = {name: column for column, name in enumerate(names)}, [], []
    for place, (name, is_text) in enumerate(sources):
        if name in columns and kinds[columns[name]] is pl.Float64 and not is_text:
            plain.append((columns[name], place))
        elif name in columns:
            coded.append((name, place))
    return *np.array(plain, int).reshape(-1, 2).T, coded  # type: ignore[return-value]


def _within(values: np.ndarray, least: Array, most: float) -> np.ndarray:
    """`np.clip`, whose own checks take longer than the work on one frame."""
    return np.minimum(np.maximum(values, least), most)


def mean_intervals(intervals_s: np.ndarray) -> np.ndarray:
    """Over each run of `PACE_FRAMES`."""
    totals = np.concatenate([[0], intervals_s.cumsum()])
    return (totals[PACE_FRAMES:] - totals[:-PACE_FRAMES]) / PACE_FRAMES


def _silences(before_us: np.ndarray, steps_us: np.ndarray, silent: np.ndarray) -> np.ndarray:
    """For how long each source has been silent: before the first frame, then at every frame."""
    if not silent.any():
        return np.concatenate([before_us[None], np.zeros(silent.shape, np.int64)])
    elapsed_us = steps_us.cumsum()[:, None]
    heard_us = np.maximum.accumulate(np.concatenate([-before_us[None], np.where(silent, NEVER, elapsed_us)]))
    return np.concatenate([before_us[None], elapsed_us - heard_us[1:]])


def _coded(column: pl.Series, source: Profile) -> np.ndarray:
    """A dump can hold just the words of a measurement, or just the numeric codes of a state."""
    if source.modulus == WIDE_MODULUS and column.dtype == pl.String:
        return wide_counts(column)
    if not source.states:
        return column.cast(pl.Float64, strict=False).to_numpy()
    states = as_text(column) if column.dtype.is_numeric() else column
    return np.fromiter(map(state_coder(source), states.to_list()), float)
