"""Relative clocks that restart: each run is a segment, laid out after the one before."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from satwarden.errors import InputError
from satwarden.ingest.epochs import DAY_US
from satwarden.ingest.notes import Notes
from satwarden.ingest.pieces import Piece
from satwarden.telemetry import TIME, moment

_GAP_INTERVALS = 1_000  # between segments, so that nothing is carried across


def runs(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cuts where the clock falls back most of the way to zero, unless the rows are in no order at all."""
    times = frame[TIME].to_numpy()
    steps = np.diff(times)
    start_us = min(0, times.min())
    restarts = np.flatnonzero((steps < 0) & (times[1:] - start_us < (times[:-1] - start_us) / 2)) + 1
    if (steps < 0).sum() > 0.34 * np.count_nonzero(steps):
        restarts = restarts[:0]
    # A late row is followed by the time before it, where a restarted clock goes on from its new reading.
    cuts = [at for at in restarts if at + 1 == len(times) or times[at + 1] <= times[at - 1]]
    return (frame[start:end] for start, end in pairwise([0, *cuts, len(times)]))


def laid_out(pieces: list[Piece], notes: Notes, has_epoch: bool) -> list[Piece]:
    relative = [piece for piece in pieces if piece.relative]
    dated = [piece for piece in pieces if not piece.relative]
    if relative and not has_epoch and (other := next((p for p in dated if p.first_us > 3_650 * DAY_US), None)):
        raise InputError(
            f"{relative[0].source} is on a relative clock and {other.source} has dates. "
            "Read them apart, or give the relative clock's start with --epoch."
        )
    segments = _segments(relative)
    if len(segments) < 2:
        return pieces
    placed: list[Piece] = []
    start_us = min(piece.first_us for piece in segments[0])
    for segment in segments:
        shift_us = -((min(piece.first_us for piece in segment) - start_us) // DAY_US) * DAY_US if placed else 0
        placed += [_shifted(piece, shift_us) for piece in segment]
        begins = moment(min(piece.first_us for piece in segment) + shift_us)
        sentence = "the clock restarts, so each run is a separate segment, placed whole days after the last: {names}."
        notes.add(segments[0][0].source, sentence, names=[f"{segment[0].source} from {begins:%Y-%m-%d}"])
        interval_us = max((piece.last_us - piece.first_us) // piece.rows for piece in segment)
        start_us = max(piece.last_us for piece in segment) + shift_us + max(DAY_US, _GAP_INTERVALS * interval_us)
    return dated + placed


def _segments(pieces: list[Piece]) -> list[list[Piece]]:
    """Files with other channels share a segment, as do dumps that continue or repeat one another."""
    segments: list[list[Piece]] = []
    current: dict[str, int] = defaultdict(int)
    held: dict[tuple[int, str], list[Piece]] = defaultdict(list)
    for piece in pieces:
        number = max(current[channel] for channel in piece.is_text)
        earlier = {other.order: other for channel in piece.is_text for other in held[number, channel]}
        rivals = [other for other in earlier.values() if other.overlaps(piece) and _may_restart(other, piece)]
        if (piece.restarted and not rivals) or not all(piece.repeats_part_of(other) for other in rivals):
            number += 1
        if number == len(segments):
            segments.append([])
        segments[number].append(piece)
        for channel in piece.is_text:
            current[channel] = number
            held[number, channel].append(piece)
    return segments


def _may_restart(earlier: Piece, later: Piece) -> bool:
    """Two kinds of packet in one file may share a channel, and a page may start on the time that the last ended on."""
    return earlier.source != later.source or (
        earlier.is_text.keys() == later.is_text.keys() and later.first_us < earlier.last_us
    )


def _shifted(piece: Piece, shift_us: int) -> Piece:
    moved = piece.changed(lambda frame: frame.with_columns(frame[TIME] + shift_us))
    return replace(moved, first_us=piece.first_us + shift_us, last_us=piece.last_us + shift_us)
