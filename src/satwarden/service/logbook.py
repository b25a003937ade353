"""The service's own signed log, for what concerns no single satellite: access, shifts and model versions."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from satwarden import audit
from satwarden.service.records import Founded

R = TypeVar("R", bound=audit.Record)


class Logbook:
    """It is opened for each use, so that `audit verify` and a backup can read it while the service runs."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.RLock()
        self.size = 0  # of the log, when it was last open
        if not folder.exists():
            with audit.create_store(folder) as store:
                store.append(Founded())
                store.commit()

    @contextmanager
    def opened(self) -> Iterator[audit.Store]:
        with self._lock, audit.open_store(self.folder) as store:
            yield store
            self.size = store.log.frontier.size

    def write(self, record: R) -> audit.Entry[R]:
        """Durable and signed when it returns."""
        with self.opened() as store:
            position = store.append(record)
            store.commit()
            return next(store.entries(type(record), start=position))

    def entries(self, *kinds: type[R]) -> list[audit.Entry[R]]:
        with self.opened() as store:
            return list(store.entries(*kinds))
