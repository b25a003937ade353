"""The append-only log in SQLite. Appending needs no key; signing is a step of its own."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from satwarden._version import FORMAT
from satwarden.audit import merkle
from satwarden.audit.checkpoint import Checkpoint
from satwarden.audit.records import Entry, R, Record, disclose, enclose
from satwarden.errors import RunError, VerificationError

SCHEMA = (
    "CREATE TABLE records (position INTEGER PRIMARY KEY, kind TEXT, satellite TEXT, body TEXT, peak BLOB)",
    "CREATE INDEX records_by_kind ON records (kind, satellite)",
    "CREATE TABLE checkpoints (size INTEGER PRIMARY KEY, body TEXT)",
)


class Log:
    """One connection, which holds SQLite's own lock until it closes: shared for a reader, sole for a writer."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.connection, self.path = connection, path
        # A writer's parts each go through the same records, which it holds anyway. A reader may only stream them.
        self._is_writer, self._read = False, dict[tuple[int, type], Entry[Any]]()
        self.frontier = merkle.Frontier()  # of a log that has records, `scan` gives it
        self.tree = merkle.Tree(lambda index: merkle.leaf_hash(self.body(index).encode()), self._peak)

    @staticmethod
    def connect(path: Path, *, write: bool, create: bool = False, wait_s: float = 0.0) -> Log:
        # A reader asks to write too, so that SQLite can undo a commit that a crash cut short.
        address = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        log = Log(sqlite3.connect(address, uri=True, timeout=0.1, isolation_level=None, check_same_thread=False), path)
        try:
            log._lock(write, time.monotonic() + wait_s)
        except BaseException:
            log.close()
            raise
        return log

    def close(self) -> None:
        self.connection.close()

    def lay_out(self) -> None:
        for statement in SCHEMA:
            self._write(statement)

    def stamp(self, format: int = FORMAT) -> None:
        """It takes effect with the commit, as a record does."""
        self._write(f"PRAGMA user_version = {format}")

    def copy_from(self, other: Log, size: int, format: int) -> None:
        """Fills an empty log with another's first records and their checkpoints."""
        self.lay_out()
        self.stamp(format)
        for row in other.connection.execute("SELECT * FROM records WHERE position < ?", [size]):
            self._write("INSERT INTO records VALUES (?, ?, ?, ?, ?)", row)
        for row in other.connection.execute("SELECT * FROM checkpoints WHERE size <= ?", [size]):
            self._write("INSERT INTO checkpoints VALUES (?, ?)", row)
        self.connection.commit()

    def append(self, record: Record, satellite: str | None = None, **particulars: Any) -> int:
        position, body = self.frontier.size, enclose(record, satellite, datetime.now(UTC), particulars)
        row = (position, record.kind, satellite, body.decode(), self.frontier.add(merkle.leaf_hash(body)))
        self._write("INSERT INTO records VALUES (?, ?, ?, ?, ?)", row)
        return position

    def sign(self, key: Ed25519PrivateKey) -> Checkpoint:
        last, size = self.checkpoint(), self.frontier.size
        if last and last.size == size:
            return last
        root, previous_size = self.frontier.root.hex(), last.size if last else 0
        checkpoint = Checkpoint.sign(key, size=size, root=root, previous_size=previous_size, signed=datetime.now(UTC))
        self._write("INSERT INTO checkpoints VALUES (?, ?)", (size, checkpoint.to_json()))
        return checkpoint

    def checkpoint(self) -> Checkpoint | None:
        row = self.connection.execute("SELECT body FROM checkpoints ORDER BY size DESC LIMIT 1").fetchone()
        return Checkpoint.model_validate_json(row[0]) if row else None

    def entries(
        self, *kinds: type[R], satellite: str | None = None, start: int = 0, naming: str | None = None
    ) -> Iterator[Entry[R]]:
        """The records of these kinds from position `start` on, oldest first. `naming` must be one of their values."""
        types = {kind.kind: kind for kind in kinds}
        names = [] if satellite is None else [satellite]
        # The index alone finds and orders the positions, so that no body is ever sorted.
        chosen = f"kind IN ({', '.join('?' * len(types))}) {'AND satellite = ?' * len(names)} AND position >= ?"
        positions = f"SELECT position FROM records INDEXED BY records_by_kind WHERE {chosen}"
        query = f"SELECT position, kind, body FROM records WHERE position IN ({positions})"
        texts = [] if naming is None else [json.dumps(naming, ensure_ascii=False)]
        query += f" {'AND instr(body, ?)' * len(texts)} ORDER BY position"
        for position, kind, body in self.connection.execute(query, (*types, *names, start, *texts)):
            if (entry := self._read.get((position, types[kind]))) is None:
                entry = disclose(position, json.loads(body), types[kind])
                if self._is_writer:
                    self._read[position, types[kind]] = entry
            yield entry

    def latest(
        self, before: int, limit: int, kind: str | None = None, by: str | None = None, keys: Sequence[str] = ()
    ) -> list[tuple[int, str]]:
        """Positions and bodies, the newest first: of this kind, and by this person, where those are given.

        A signed statement is theirs if one of these `keys` signed it, or the record before says that they entered it.
        """
        key, name = (f"json_extract(body, '$.record.{field}')" for field in ("key", "by"))
        submitter = f"SELECT {name} FROM records WHERE position = own.position - 1 AND kind = 'submitted'"
        theirs = f"{name} = ?3 OR {key} IN (SELECT value FROM json_each(?5)) OR ({key} NOT NULL AND ({submitter}) = ?3)"
        chosen = f"position < ?1 AND (?2 IS NULL OR kind = ?2) AND (?3 IS NULL OR {theirs})"
        query = f"SELECT position, body FROM records AS own WHERE {chosen} ORDER BY position DESC LIMIT ?4"
        return self.connection.execute(query, (before, kind, by, limit, json.dumps([*keys]))).fetchall()

    def mentioning(self, text: str) -> dict[int, str]:
        """The position and kind of each record in which some value is this text."""
        query = "SELECT position, kind FROM records WHERE instr(body, ?) ORDER BY position"
        return dict(self.connection.execute(query, [json.dumps(text, ensure_ascii=False)]))

    def body(self, position: int) -> str:
        return self.connection.execute("SELECT body FROM records WHERE position = ?", [position]).fetchone()[0]

    def _peak(self, position: int) -> bytes:
        return self.connection.execute("SELECT peak FROM records WHERE position = ?", [position]).fetchone()[0]

    def _write(self, statement: str, values: tuple = ()) -> None:
        if not self.connection.in_transaction:
            self.connection.execute("BEGIN")
        self.connection.execute(statement, values)

    def _lock(self, write: bool, deadline: float) -> None:
        while True:  # short waits, because a wait inside SQLite does not hear Ctrl-C
            try:
                self.connection.execute("PRAGMA synchronous = FULL")
                self.connection.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
                version = self.connection.execute("PRAGMA user_version").fetchone()[0]
                break
            except sqlite3.OperationalError as error:
                self.connection.rollback()
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                if time.monotonic() >= deadline:
                    raise RunError(f"{self.path}: another process is using it. Try again when that ends.") from error
        if version > FORMAT:
            raise VerificationError(
                f"{self.path}: it states format {version}, so either a later release wrote it or the number was "
                "edited. Upgrade satwarden, or use an intact copy."
            )
        if write:  # only now, or two waiting writers would each keep a shared lock against the other
            self.connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._is_writer = True
