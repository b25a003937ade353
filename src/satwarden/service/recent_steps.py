"""The traces of the steps whose scores were last asked for. A dashboard asks for the same ones again and again."""

from __future__ import annotations

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from satwarden import runs
from satwarden.audit import Store
from satwarden.engine.state import Output
from satwarden.runs import records
from satwarden.runs.current import current_entries
from satwarden.runs.player import Played

MOST_BYTES = 128_000_000
_BYTES_OF_A_STEP = 3000  # its objects, which outweigh the numbers of a few frames

Key = tuple[Path, int, datetime]  # a record never changes: its run, its position and when it was logged


class RecentSteps:
    def __init__(self) -> None:
        self._kept: OrderedDict[Key, Played] = OrderedDict()  # the least lately used first
        self._bytes, self._lock = 0, threading.Lock()
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def turn(self, satellite: str) -> threading.Lock:
        """A dashboard's panels ask together. Under this lock, the first does the work for all."""
        with self._lock:
            return self._turns[satellite]

    def retrace(self, store: Store, first: datetime, last: datetime) -> Iterator[Played]:
        """As `runs.retrace`, but each step is whole, and has only its trace."""
        steps = [e for e in current_entries(store, records.Step) if e.record.clock >= first and e.record.first <= last]
        keys = [(store.folder, entry.position, entry.logged) for entry in steps]
        found = [self._recall(key) for key in keys]
        missing = [place for place, played in enumerate(found) if played is None]
        span = range(missing[0], missing[-1] + 1) if missing else range(0)
        fresh = runs.retrace(store, steps[span[0]].record.first, steps[span[-1]].record.clock) if span else iter(())
        return (
            played if played and place not in span else self._keep(key, next(fresh))
            for place, (key, played) in enumerate(zip(keys, found, strict=True))
        )

    def _recall(self, key: Key) -> Played | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def _keep(self, key: Key, played: Played) -> Played:
        played = replace(played, batch=None, output=Output(deepcopy(played.output.trace)))  # a view would hold more
        with self._lock:
            self._bytes += _size(played) * (key not in self._kept)
            self._kept[key] = played
            while self._bytes > MOST_BYTES:
                self._bytes -= _size(self._kept.popitem(last=False)[1])
        return played


def _size(played: Played) -> int:
    return _BYTES_OF_A_STEP + sum(array.nbytes for array in vars(played.output.trace).values())
