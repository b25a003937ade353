"""The bounded sample of an archive that `fit` learns from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from satwarden.ingest import Archive
from satwarden.models.detection.packets import Packets, samples_in
from satwarden.telemetry import TIME, Label, Telemetry

MAX_CELLS = 2_500_000  # frames times channels
MAX_FRAMES = 200_000
MIN_FRAMES = 2_000
STRETCHES = 8  # a long archive is sampled in this many, so that every season is seen
SHORTEST_STRETCH = 1000  # frames. After each break, the heads take some hundreds to regain their history
# Packets are gathered where that spares each frame so many empty cells. With fewer, each is monitored as it comes.
SPARED_CELLS = 1000

AnyTelemetry = TypeVar("AnyTelemetry", bound=Telemetry)


@dataclass(frozen=True)
class Sample(Telemetry):
    packets: Packets | None = None  # that were gathered into its frames


@dataclass(frozen=True)
class Gathered(Archive):
    """Its rows are frames already, so its packets take one row to a frame."""

    packets: Packets | None = None


def sample_frames(channels: int) -> int:
    return int(np.clip(MAX_CELLS // channels, MIN_FRAMES, MAX_FRAMES))


def healthy_sample(archive: Archive, labels: Sequence[Label], packets: Packets | None = None) -> Sample:
    """Evenly spaced stretches of the archive, without the labelled intervals."""
    frames, total, rows = sample_frames(len(archive.channels)), archive.rows, packets.rows if packets else 1
    allowed, stretches = round(frames * rows), min(STRETCHES, frames // SHORTEST_STRETCH)
    period = max(-(-total // max(stretches, 1)), 1)
    parts = _stretches(archive, period, period if total <= allowed else allowed // max(stretches, 1))
    frame = pl.concat(gathered(packets, parts) if packets and rows > 1 else parts)
    return without(Sample(frame, archive.units, packets), labels)


def without(telemetry: AnyTelemetry, labels: Sequence[Label]) -> AnyTelemetry:
    times, kept = telemetry.frame[TIME], np.ones(len(telemetry), bool)
    for label in labels:
        kept[times.search_sorted(label.start, "left") : times.search_sorted(label.end, "right")] = False
    return replace(telemetry, frame=telemetry.frame.filter(kept))


def find_packets(archive: Archive) -> Packets | None:
    """From the archive's first chunk. None where the rows are full enough, or short enough, to be frames."""
    if isinstance(archive, Gathered):
        return archive.packets
    if len(archive.channels) * (archive.cells_per_sample - 1) < SPARED_CELLS:
        return None
    first = next(archive.chunks())
    sampled, time_us = _sampled(first.frame), first.time_us
    counts, (channels, rows) = sampled.sum(0), samples_in(sampled)
    # A packet is known by its best-sampled channel, so that a few blanks do not split it.
    ranks, leaders = np.argsort(-counts, kind="stable"), np.full(len(time_us), len(counts))
    np.minimum.at(leaders, rows, np.argsort(ranks)[channels])
    members: dict[int, list[str]] = {}
    for name, count, row in zip(first.channels, counts, sampled.argmax(0), strict=True):
        if count:
            members.setdefault(int(ranks[leaders[row]]), []).append(name)
    frequent = (leader for leader in members if counts[leader] >= max(0.9 * counts.max(), 3))
    if not (cycles_us := {leader: np.median(np.diff(time_us[sampled[:, leader]])) for leader in frequent}):
        return None
    fastest = [leader for leader, cycle_us in cycles_us.items() if cycle_us <= 1.01 * min(cycles_us.values())]
    # The longest pause is the end of a burst, and the place where jitter changes the order least.
    last = max(fastest, key=lambda leader: np.median(np.diff(time_us)[sampled[:-1, leader]]))
    packets = Packets((tuple(members.pop(last)), *map(tuple, members.values())), int(cycles_us[last]), 1)
    packets = replace(packets, rows=len(first) / len(_ends(packets, first.frame)))
    return packets if len(counts) * (packets.rows - 1) >= SPARED_CELLS else None


def _stretches(archive: Archive, period: int, kept: int) -> Iterator[pl.DataFrame]:
    first = 0
    for chunk in archive.chunks():
        for start in range(first - first % period, first + len(chunk), period):
            if start + kept > first:
                yield chunk.frame[max(start - first, 0) : start + kept - first]
        first += len(chunk)


def gathered(packets: Packets, parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same frames as the engine makes."""
    left = None
    for part in parts:
        rows = part if left is None else pl.concat([left, part])
        ends = _ends(packets, rows)
        rows, left = rows[: ends.max(initial=-1) + 1], rows[ends.max(initial=-1) + 1 :].rechunk()
        frames = ends.searchsorted(np.arange(len(rows)))
        columns = [rows[TIME].gather(ends)]
        for column in rows.get_columns()[1:]:
            places, own = np.full(len(ends), column.count(), np.uint32), frames[column.is_not_null().to_numpy()]
            places[own] = np.arange(len(own))
            columns.append(column.drop_nulls().extend_constant(None, 1).gather(places))
        yield pl.DataFrame(columns)


def _ends(packets: Packets, rows: pl.DataFrame) -> np.ndarray:
    time_us, samples = Telemetry(rows).time_us, samples_in(_sampled(rows))
    return packets.ends(time_us, samples, packets.numbers(rows.columns[1:])[samples[0]] == 0, int(time_us[0]))


def _sampled(rows: pl.DataFrame) -> np.ndarray:
    return np.stack([column.is_not_null().to_numpy() for column in rows.get_columns()[1:]]).T
