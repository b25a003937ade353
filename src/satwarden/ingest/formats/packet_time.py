"""Which fields of a packet hold its time, and from when they count."""

import re
from collections.abc import Iterable, Sequence

from space_packet_parser.xtce.parameter_types import AbsoluteTimeParameterType

from satwarden.ingest.epochs import epoch_stated_in
from satwarden.ingest.formats.xtce import Field
from satwarden.ingest.names import words_of
from satwarden.units import conversion

_WHOLE = r"coarse|secs?$|seconds$|time$|timestamp$|sclk|^met$|^obt$|^scet$|^utc$"
_FRACTION = r"fine|sub_?sec|subs$|frac"
_TIME_UNITS = {"d": r"^(doy|days?)$", "ms": r"^(ms|msecs?|millis\w*)$", "us": r"^(us|usecs?|micros\w*)$"}
_XTCE_EPOCHS = {"tai": "tai", "gps": "gps", "j2000": "j2000", "unix": "unix", "posix": "unix"}
_SEARCHED_FIELDS = 8  # a secondary header is short; a duration further on is a measurement


def time_fields(fields: Sequence[Field], chosen: str | None) -> dict[str, float]:
    """The fields that add up to the packet's time, each with the seconds in one count."""
    fields = [field for field in fields if hasattr(field.type.encoding, "default_calibrator")]  # the numeric ones
    if chosen:
        names = [name.strip() for name in chosen.split(",")]
        return {field.name: _seconds(field) or 1.0 for field in fields if field.name in names}
    absolute = [at for at, field in enumerate(fields) if isinstance(field.type, AbsoluteTimeParameterType)]
    likely = [at for at, field in enumerate(fields[:_SEARCHED_FIELDS]) if _starts_clock(field)]
    if (start := min(absolute + likely, default=None)) is None:
        return {}
    parts = {fields[start].name: _seconds(fields[start]) or 1.0}
    for field in fields[start + 1 :]:
        size = _seconds(field)
        if not size or size >= min(parts.values()) or not _named_as_part(field):
            break
        parts[field.name] = size
    return parts


def _starts_clock(field: Field) -> bool:
    if _seconds(field) == 86_400:
        return True
    named = re.search(_WHOLE, "_".join(words_of(field.name))) or re.search(r"\btime\b", field.description.lower())
    return bool(named) and field.type.encoding.size_in_bits >= 24 and (not field.unit or bool(_seconds(field)))


def _named_as_part(field: Field) -> bool:
    return bool(re.search(rf"{_FRACTION}|time|sec|milli|micro|ms$|us$", f"{field.description} {field.name}".lower()))


def _seconds(field: Field) -> float | None:
    if field.unit and (size := conversion(field.unit, "s")):
        return size
    for unit, pattern in _TIME_UNITS.items():
        if any(re.match(pattern, word) for word in words_of(field.name)):
            return conversion(unit, "s")
    name = field.name.lower()
    if re.search(_FRACTION, name):
        return 1.0 / 2**field.type.encoding.size_in_bits  # the binary fraction of a CCSDS unsegmented time code
    return 1.0 if re.search(_WHOLE, name) else None


def stated_epoch(clock: Field, others: Iterable[Field]) -> str | None:
    """From the field's type, or from the words "since <date>" on it or on another count of days."""
    if epoch := (getattr(clock.type, "epoch", None) or "").strip():
        return _XTCE_EPOCHS.get(epoch.lower(), epoch)
    alike = [field for field in others if _seconds(clock) == 86_400 and field.unit == clock.unit]
    return next(filter(None, (epoch_stated_in(field.description) for field in (clock, *alike))), None)
