"""Everything that was assumed, changed or left out, said once however many files it concerns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from satwarden.errors import InputError
from satwarden.ingest.table import QUALIFIER


class NotTelemetry(InputError):
    """The file or sheet holds no telemetry at all. Beside others that do, it is only noted."""


@dataclass
class _Note:
    places: dict[str, str] = field(default_factory=dict)  # file -> the first place in it
    names: dict[str, None] = field(default_factory=dict)
    count: int = 0


class Notes:
    def __init__(self) -> None:
        self._notes: dict[str, _Note] = {}

    def add(self, file: str, sentence: str, *, place: str = "", count: int = 0, names: Iterable[str] = ()) -> None:
        """`{count}` and `{names}` in the sentence stand for the totals over every call that gives it."""
        note = self._notes.setdefault(sentence, _Note())
        note.places.setdefault(file, place or file)
        note.names.update(dict.fromkeys(name.partition(QUALIFIER)[0] for name in names))
        note.count += count

    def sentences(self) -> tuple[str, ...]:
        return tuple(_written(sentence, note) for sentence, note in self._notes.items())


def _written(sentence: str, note: _Note) -> str:
    first, *others = note.places.values()
    where = f"{first} and {len(others):,} more" if others else first
    return f"{where}: " + sentence.replace("{count}", f"{note.count:,}").replace("{names}", listed(note.names))


def listed(names: Iterable[str], most: int = 20) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:60] + "...")
