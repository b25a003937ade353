"""The data-quality stage: keeps corrupt values and repeated beacons away from learning and scoring.

A suspect value is set aside only for as long as chance explains it. One that goes on is passed through, and alarms.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from satwarden._packing import Array
from satwarden.channels import Profile, corruption
from satwarden.channels.states import FILLED_WORD, UNNAMED_CODE, UNSEEN_STATE

_FILL_RUN = corruption.longest_chance_run(corruption.MOST_SHARE)
_GARBAGE_RUN = 3  # frames; so long is the delay of a real event that strikes most channels at once
_REPEAT_RUN = 8  # more copies of one frame than stations would log mean that the values are frozen


class Reason(IntEnum):
    """Why a value was set aside."""

    FILL = 1
    GARBAGE = 2
    GLITCH = 3
    REPEAT = 4
    CODE = 5
    STRAY_COUNT = 6

    @property
    def words(self) -> str:
        return (
            "fill values",
            "values in corrupt frames",
            "lone glitches like those in training",
            "values in repeated beacons",
            "numbers in place of state names",
            "counts out of order",
        )[self - 1]


class ScreenState(NamedTuple):
    """Arrays are by source."""

    offered: Array  # the last value, sound or not
    offered_us: Array
    far_run: Array  # samples in a row far outside the usual range
    suspect_run: Array  # likewise that look corrupt
    repeat_run: Array  # (1,): frames
    named: Array  # a state has come by its name


class Screened(NamedTuple):
    raw: np.ndarray  # NaN where set aside
    reasons: np.ndarray  # (frames, sources): a `Reason`, or 0
    failed: np.ndarray  # likewise: still a fill value, after more in a row than chance explains


class Screen:
    def __init__(self, sources: Sequence[Profile], cadences_s: np.ndarray, packet: np.ndarray) -> None:
        """`packet` numbers the sources that arrive together, and so are corrupted together."""
        self._packet = packet
        self._sources, self._soon_us = sources, cadences_s * 1e6 / 2
        known = [source.corruption for source in sources]
        ranges = [corruption.widened(each.usual) if each else (-np.inf, np.inf) for each in known]
        self._low, self._high = np.array(ranges).T
        self._is_ranged = np.isfinite(self._low)
        self._is_state = np.array([bool(source.states) for source in sources])
        self._stated = [place for place, each in enumerate(known) if each and each.fill_values]
        self._glitch_run = np.array([corruption.longest_chance_run(each.share if each else 0) for each in known])

    def start(self, never_us: int) -> ScreenState:
        none = np.zeros(len(self._sources), np.int64)
        return ScreenState(none + np.nan, none + never_us, none, none, none[:1], none > 0)

    def __call__(self, state: ScreenState, time_us: np.ndarray, raw: np.ndarray) -> tuple[ScreenState, Screened]:
        reasons, failed = np.zeros(raw.shape, np.int8), np.zeros(raw.shape, bool)
        if not len(raw):
            return state, Screened(raw, reasons, failed)
        sampled = ~np.isnan(raw)
        state, repeated = self._repeats(state, time_us, raw, sampled)
        if repeated.any():
            reasons[repeated[:, None] & sampled] = Reason.REPEAT
            sampled &= ~repeated[:, None]
        coded = self._is_state & (raw < UNSEEN_STATE)
        far = sampled & ((raw < self._low) | (raw > self._high))
        named = state.named | (self._is_state & (raw >= 0))
        if far.any() or coded.any() or self._stated or state.suspect_run.any() or state.far_run.any():
            # Among names, a bare number is a state never seen. In place of names, it is another way to export them.
            reasons[sampled & coded & (raw == UNNAMED_CODE) & ~np.logical_or.accumulate(named)] = Reason.CODE
            state, failed = self._corrupt(state, raw, sampled, far, reasons)
            raw = np.where(coded, UNSEEN_STATE, raw)
        return state._replace(named=named.any(0)), Screened(np.where(reasons, np.nan, raw), reasons, failed)

    def _repeats(
        self, state: ScreenState, time_us: np.ndarray, raw: np.ndarray, sampled: np.ndarray
    ) -> tuple[ScreenState, np.ndarray]:
        """Frames in which every value is the same as before, and comes sooner than a new one would."""
        times_us, values = held(state.offered_us, state.offered, time_us, raw)
        soon, run = time_us[:, None] - times_us[:-1] < self._soon_us, np.zeros((len(raw), 1), np.int64)
        if soon.any():
            copies = ((soon & (raw == values[:-1])) | ~sampled).all(1) & sampled.any(1)
            run = _run_lengths(state.repeat_run, copies[:, None], ~copies[:, None])
        state = state._replace(offered=values[-1].copy(), offered_us=times_us[-1].copy(), repeat_run=run[-1].copy())
        return state, run[:, 0] % _REPEAT_RUN > 0

    def _corrupt(
        self, state: ScreenState, raw: np.ndarray, sampled: np.ndarray, far: np.ndarray, reasons: np.ndarray
    ) -> tuple[ScreenState, np.ndarray]:
        """Adds to `reasons`."""
        fill, glitch = sampled & self._is_state & (raw == FILLED_WORD), np.zeros_like(far)
        for place in {*np.flatnonzero(far.any(0)).tolist(), *self._stated}:
            about, values = self._sources[place].corruption, raw[:, place]
            assert about
            if about.well_known_fills:
                fill[far[:, place], place] = corruption.is_well_known_fill(values[far[:, place]])
            for value in about.fill_values:
                fill[:, place] |= sampled[:, place] & (values == value)
            for low, high in about.glitches:
                glitch[:, place] |= far[:, place] & (values >= low) & (values <= high)
        far_run = _run_lengths(state.far_run, far, sampled & ~far)
        suspect_run = _run_lengths(state.suspect_run, fill | glitch, sampled & ~(fill | glitch))
        reasons[glitch & (suspect_run <= self._glitch_run)] = Reason.GLITCH
        reasons[fill & (suspect_run <= _FILL_RUN)] = Reason.FILL
        ranged, newly_far = np.where(self._is_ranged, raw, np.nan), far & (far_run <= _GARBAGE_RUN)
        for own in (self._packet == number for number in np.unique(self._packet[newly_far.any(0)])):
            all_equal = np.fmin.reduce(ranged[:, own], 1) == np.fmax.reduce(ranged[:, own], 1)
            garbage = corruption.is_garbage(
                (newly_far & own).sum(1), (sampled & own & self._is_ranged).sum(1), all_equal
            )
            reasons[garbage[:, None] & sampled & own] = Reason.GARBAGE
        state = state._replace(far_run=far_run[-1].copy(), suspect_run=suspect_run[-1].copy())
        return state, fill & (reasons == 0)


def held(last_us: np.ndarray, last: np.ndarray, time_us: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The time and value of each source's last sample: before the first frame, then at every frame."""
    values, times_us = np.concatenate([last[None], raw]), np.empty((len(raw) + 1, len(last)), np.int64)
    times_us[0], times_us[1:] = last_us, time_us[:, None]
    if len(own := np.isnan(raw).any(0).nonzero()[0]):
        latest = np.maximum.accumulate(np.arange(len(values))[:, None] * ~np.isnan(values[:, own]))
        times_us[:, own], values[:, own] = times_us[latest, own], values[latest, own]
    return times_us, values


def _run_lengths(before: np.ndarray, adds: np.ndarray, ends: np.ndarray) -> np.ndarray:
    totals = before + adds.cumsum(0)
    return totals - np.maximum.accumulate(totals * ends)
