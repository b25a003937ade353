"""Input that has been acknowledged and is not yet in its satellite's run. One sync commits that of many satellites."""

import json
import threading
from array import array
from collections.abc import Iterator, Sequence
from itertools import groupby

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from satwarden.service.database import Database
from satwarden.service.rows import Layout, Rows

# An index by satellite, or deleting a satellite's rows, would rewrite a page for each row. So the table only grows at
# its end and shrinks at its start, and `sealed` says how far each satellite's rows have served.
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS journal (id INTEGER PRIMARY KEY AUTOINCREMENT, satellite TEXT, layout INT, rows BLOB)",
    "CREATE TABLE IF NOT EXISTS layouts (id INTEGER PRIMARY KEY, body BLOB)",
    "CREATE TABLE IF NOT EXISTS sealed (satellite TEXT PRIMARY KEY, through INT)",
)
_layout = TypeAdapter(Layout)


class Journal:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        for statement in _SCHEMA:
            database.change(statement)
        self._layouts = {
            number: _layout.validate_json(body) for number, body in database.query("SELECT * FROM layouts")
        }
        self._numbers = {layout: number for number, layout in self._layouts.items()}
        self._tails: dict[str, array[int]] = {}  # the ids of each satellite's unsealed entries
        unsealed = "SELECT id, satellite FROM journal LEFT JOIN sealed USING (satellite) WHERE id > ifnull(through, 0)"
        with database.transaction() as connection:
            for number, satellite in connection.execute(f"{unsealed} ORDER BY id"):
                self._tails.setdefault(satellite, array("q")).append(number)

    @property
    def satellites(self) -> list[str]:
        return list(self._tails)

    def holds(self, satellite: str) -> bool:
        return satellite in self._tails

    def append(self, entries: Sequence[tuple[str, Rows]]) -> None:
        """Durable when it returns."""
        values = [(satellite, self._number(rows.layout), to_json(rows.rows)) for satellite, rows in entries]
        with self._lock:
            with self._database.transaction() as connection:
                connection.executemany("INSERT INTO journal VALUES (NULL, ?, ?, ?)", values)
                (last,) = connection.execute("SELECT last_insert_rowid()").fetchone()
            for number, (satellite, _) in enumerate(entries, last - len(entries) + 1):
                self._tails.setdefault(satellite, array("q")).append(number)

    def tail(self, satellite: str) -> Iterator[Rows]:
        """Its unsealed input in the order in which it came, with neighbours of one layout joined."""
        query = "SELECT layout, rows FROM journal WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        entries = self._database.query(query, [json.dumps(list(self._tails.get(satellite, ())))])
        for number, group in groupby(entries, key=lambda entry: entry[0]):
            yield Rows(self._layouts[number], [row for _, rows in group for row in from_json(rows)])

    def seal(self, satellite: str) -> None:
        """Its run now holds its tail. After a crash just before this, the run gets it again and counts it once."""
        with self._lock:
            self._database.change("REPLACE INTO sealed VALUES (?, ?)", (satellite, self._tails[satellite][-1]))
            del self._tails[satellite]

    def trim(self) -> None:
        """Deletes a bounded number of the entries that no tail reaches back to."""
        with self._lock:
            needed = min((tail[0] for tail in self._tails.values()), default=2**62)
            self._database.change(
                "DELETE FROM journal WHERE id < min(?, 20000 + (SELECT min(id) FROM journal))", [needed]
            )

    def _number(self, layout: Layout) -> int:
        if layout not in self._numbers:
            number = len(self._layouts)
            self._database.change("INSERT INTO layouts VALUES (?, ?)", (number, _layout.dump_json(layout)))
            self._layouts[number], self._numbers[layout] = layout, number
        return self._numbers[layout]
