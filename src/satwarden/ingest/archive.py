"""All the telemetry that the user gave, checked and ready to stream."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import polars as pl

from satwarden.ingest.merge import WINDOW_CELLS, merged, window_rows
from satwarden.ingest.notes import Notes
from satwarden.ingest.options import ReadOptions
from satwarden.ingest.pieces import Piece, distinct_times, windows
from satwarden.limits import ChannelLimits, Range, as_limits
from satwarden.telemetry import CLOCK, TIME, Commands, Telemetry


@dataclass(frozen=True)
class Archive:
    name: str  # for messages
    pieces: Sequence[Piece] = field(repr=False)
    is_text: Mapping[str, bool]  # by channel
    units: Mapping[str, str] = field(default_factory=dict)
    limits: Mapping[str, ChannelLimits | Range] = field(default_factory=dict)  # from XTCE
    notes: Sequence[str] = ()  # what was assumed, changed or left out
    last_stamps_us: Mapping[str, int] = field(default_factory=dict)  # of channels whose buckets were spread
    moved_us: Sequence[tuple[int, int]] = ()  # the ends of each stretch that was moved, as its clock had restarted
    ignored: Sequence[str] = ()  # channels left out on request, whether or not the files hold them
    chosen_by: ReadOptions | None = None  # so that a choice is made once, however often it is passed along
    unchosen: "Archive | None" = field(default=None, repr=False)  # as it was before that choice

    @property
    def channels(self) -> list[str]:
        return list(self.is_text)

    @cached_property
    def rows(self) -> int:
        ordered = sorted(self.pieces, key=lambda piece: piece.first_us)
        if not any(one.overlaps(later) for one, later in pairwise(ordered)):
            return sum(piece.rows for piece in ordered)
        stamps = windows((piece.changed(lambda frame: frame[:, :1]) for piece in ordered), WINDOW_CELLS)
        return sum(len(distinct_times([frame[TIME].to_numpy() for _, frame in window])) for window in stamps)

    @property
    def cells_per_sample(self) -> float:
        """1 where every row holds every channel."""
        return self.rows * len(self.is_text) / max(sum(piece.samples for piece in self.pieces), 1)

    def beside(self, commands: Commands | None) -> Commands | None:
        """The log for these frames. Those that were moved lie at a guessed time, which it cannot speak for."""
        return commands and commands.unknown_during((first_us - 1, last_us) for first_us, last_us in self.moved_us)

    def renamed(self, names: Mapping[str, str]) -> "Archive":
        def rekeyed(by_channel: Mapping[str, Any]) -> dict[str, Any]:
            return {names.get(name, name): value for name, value in by_channel.items()}

        pieces = [
            replace(
                piece.changed(lambda frame: frame.rename(dict(names), strict=False)), is_text=rekeyed(piece.is_text)
            )
            for piece in self.pieces
        ]
        facts: dict[str, Any] = {part: rekeyed(getattr(self, part)) for part in ("is_text", "units", "limits")}
        for name, limits in facts["limits"].items():
            modes = as_limits(limits).mode_channels
            facts["limits"][name] = as_limits(limits).renamed({mode: names.get(mode, mode) for mode in modes})
        return replace(self, pieces=pieces, **facts)

    def stretches(self) -> Iterator[Telemetry]:
        """Everything in time order, in whatever lengths are cheapest."""
        for frame in merged(self.pieces, self.is_text, Notes(), self.name):
            yield Telemetry(frame.clone().replace_column(0, frame[TIME].cast(CLOCK)), self.units)

    def chunks(self, rows: int | None = None) -> Iterator[Telemetry]:
        """Everything in time order, `rows` at a time and with the same columns. It may be called again."""
        rows = rows or min(65_536, window_rows(self.pieces, len(self.is_text)))
        held: list[pl.DataFrame] = []
        count = 0
        for stretch in self.stretches():
            held.append(stretch.frame)
            count += len(stretch)
            if count >= rows:
                frame, whole = pl.concat(held), count - count % rows
                yield from (Telemetry(frame.slice(start, rows), self.units) for start in range(0, whole, rows))
                held, count = [frame.slice(whole)], count - whole
        if count:
            yield Telemetry(pl.concat(held), self.units)

    def whole(self) -> Telemetry:
        return Telemetry(pl.concat([stretch.frame for stretch in self.stretches()]), self.units)
