"""CCSDS space packets: a table for each kind of packet in a file."""

import mmap
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl
from space_packet_parser.exceptions import ComparisonError, UnrecognizedPacketTypeError

from satwarden.errors import InputError
from satwarden.ingest.files import File
from satwarden.ingest.formats.packet_time import stated_epoch, time_fields
from satwarden.ingest.formats.xtce import Definitions, Undecodable
from satwarden.ingest.notes import Notes, NotTelemetry
from satwarden.ingest.options import ReadOptions
from satwarden.ingest.table import Table, whole_table

_HEADER_BYTES = 6
_LONGEST_PACKET_BYTES = _HEADER_BYTES + 65_536
_IDLE_APID = 2047
_PAGE_VALUES = 2_000_000
_CLOCK_COLUMN = "elapsed (s)"


class PacketFile:
    def __init__(self, file: File, definitions: Definitions, options: ReadOptions, notes: Notes) -> None:
        self._file, self._definitions, self._options, self._notes = file, definitions, options, notes
        self._good_headers: set[bytes] = set()

    def tables(self) -> Iterator[tuple[Table, ReadOptions]]:
        """Each table comes with the options that its clock is to be read by."""
        kinds: dict[tuple[str, ...], list[tuple[Any, ...]]] = defaultdict(list)
        values = 0
        for number, packet in enumerate(self._packets()):
            kinds[tuple(packet)].append((*packet.values(), number))
            values += len(packet)
            if values > _PAGE_VALUES:
                yield from (self._table(*kind) for kind in kinds.items())
                kinds, values = defaultdict(list), 0
        if not self._good_headers:
            raise NotTelemetry(
                f"{self._file.name}: holds no packet that {self._definitions.name} defines. Give --xtce the right file."
            )
        yield from (self._table(*kind) for kind in kinds.items())

    def _packets(self) -> Iterator[Any]:
        with self._file.path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            offset = 0
            while offset < len(data):
                raw = _packet_at(data, offset)
                if not raw or not self._is_whole(data, offset, raw):
                    offset = self._skip(data, offset)
                    continue
                if packet := self._decoded(raw, offset):
                    self._good_headers.add(_signature(raw))
                    yield packet
                offset += len(raw)

    def _is_whole(self, data: mmap.mmap, offset: int, raw: bytes) -> bool:
        """A cut packet's length reaches into what follows it, so a length is judged by what lies where it ends."""
        end = offset + len(raw)
        following = _packet_at(data, end)
        if end == len(data) or _signature(following) in self._good_headers:
            return True
        swallows_another = self._next_known(data, offset, end + _HEADER_BYTES) < end
        return not swallows_another and (bool(following) or self._decodes(raw))

    def _skip(self, data: mmap.mmap, offset: int) -> int:
        resume = self._next_known(data, offset, len(data))
        if not self._good_headers:  # the file may start in the middle of a packet
            starts = range(offset + 1, min(len(data), offset + _LONGEST_PACKET_BYTES))
            resume = next((start for start in starts if self._decodes(_packet_at(data, start), exactly=True)), resume)
        self._note("{count} bytes of padding or of cut packets were skipped.", offset, count=resume - offset)
        return resume

    def _next_known(self, data: mmap.mmap, offset: int, end: int) -> int:
        """Where the next header is like one that decoded before, or else `end`."""
        known = b"|".join(re.escape(header[:2]) + b".." + re.escape(header[2:]) for header in self._good_headers)
        found = re.compile(known, re.DOTALL).search(data, offset + 1, end) if known else None
        return found.start() if found else end

    def _decodes(self, raw: bytes, exactly: bool = False) -> bool:
        readings = (self._parsed(raw, root) for root in self._definitions.roots if raw)
        return any(found and (not exactly or found[0]._parsing_pos == len(raw) * 8) for found in readings)

    def _decoded(self, raw: bytes, offset: int) -> Any:
        apid = int.from_bytes(raw[:2]) & 0x7FF
        if apid == _IDLE_APID:
            self._note("idle packets were skipped ({count}).", offset, count=1)
            return None
        readings = [found for root in self._definitions.roots if (found := self._parsed(raw, root))]
        if not readings:
            sentence = (
                "packets that the XTCE does not define, or that are too short, were skipped ({count}; APID {names})."
            )
            self._note(sentence, offset, count=1, name=str(apid))
            return None
        packet, stopped_at = max(readings, key=lambda reading: reading[0]._parsing_pos)
        if stopped_at:
            self._note(
                "these entries are of a kind that is not decoded, nor is what follows them: {names}.",
                offset,
                name=stopped_at,
            )
        elif len(raw) * 8 - packet._parsing_pos >= 8:
            self._note(
                "packets are longer than their definition; the rest was ignored (APID {names}).", offset, name=str(apid)
            )
        return packet

    def _parsed(self, raw: bytes, root: str) -> tuple[Any, str | None] | None:
        stopped_at = None
        try:
            with warnings.catch_warnings(action="ignore"):  # of lengths, which are checked here
                packet = self._definitions.parser.parse_bytes(raw, root_container_name=root)
        except Undecodable as stop:
            packet, stopped_at = stop.packet, stop.entry
        except (UnrecognizedPacketTypeError, ComparisonError, ValueError, KeyError, IndexError):
            return None
        return (packet, stopped_at) if _HEADER_BYTES * 8 < packet._parsing_pos <= len(raw) * 8 else None

    def _table(self, names: tuple[str, ...], rows: list[tuple[Any, ...]]) -> tuple[Table, ReadOptions]:
        fields = [field for name in names if not (field := self._definitions.fields[name]).in_primary_header]
        *columns, numbers = zip(*rows, strict=True)
        cells = {name: _series(column) for name, column in zip(names, columns, strict=True)}
        clock = time_fields(fields, self._options.time_column)
        epoch = self._options.epoch
        if clock:
            elapsed = sum(cells[name] * (size * 1e6) for name, size in clock.items())
            epoch = epoch or stated_epoch(
                self._definitions.fields[next(iter(clock))], self._definitions.fields.values()
            )
            self._notes.add(
                self._file.name, "packet time is {names}. --time-column names other fields.", names=[" + ".join(clock)]
            )
        elif self._options.time_column:
            raise InputError(
                f"{self._file.name}: packets have no numeric field {self._options.time_column!r}. Check --time-column."
            )
        else:
            elapsed = pl.Series(numbers) * 1e6
            sentence = "packets with no time field were placed a second apart, in file order. --time-column names one."
            self._notes.add(self._file.name, sentence)
        channels = {field.name: cells[field.name] for field in fields if field.name not in clock}
        frame = pl.DataFrame({_CLOCK_COLUMN: elapsed / 1e6, **channels})
        units = {field.name: field.unit for field in fields if field.unit}
        table = whole_table(self._file.name, self._file.title, frame, numbers[0] + 1, units=units, line_word="packet")
        return table, replace(self._options, epoch=epoch, time_column=_CLOCK_COLUMN, time_format=None)

    def _note(self, sentence: str, offset: int, count: int = 0, name: str = "") -> None:
        self._notes.add(
            self._file.name, sentence, place=f"{self._file.name}, offset {offset}", count=count, names=[name]
        )


def _signature(raw: bytes) -> bytes:
    """The header without its sequence count."""
    return raw[:2] + raw[4:_HEADER_BYTES]


def _packet_at(data: mmap.mmap, offset: int) -> bytes:
    """Empty where it would be cut short, or the header is of another version or all zeros."""
    header = data[offset : offset + _HEADER_BYTES]
    end = offset + _HEADER_BYTES + int.from_bytes(header[4:]) + 1
    return b"" if end > len(data) or header[0] >> 5 or not any(header) else data[offset:end]


def _series(values: tuple[Any, ...]) -> pl.Series:
    if isinstance(values[0], str):
        return pl.Series(list(map(str, values)), dtype=pl.String)
    if isinstance(values[0], bytes):
        return pl.Series(list(map(bytes, values)), dtype=pl.Binary)
    return pl.Series(list(map(float, values)), dtype=pl.Float64)
