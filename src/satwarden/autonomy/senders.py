"""The one way out to a spacecraft."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path

from satwarden.audit import disk
from satwarden.errors import InputError


@dataclass(frozen=True)
class Dispatch:
    id: str  # unique across runs
    satellite: str
    commands: tuple[str, ...]  # to be run in this order
    expires: datetime  # it must not be uplinked later than this


# Called at most once for each dispatch. If it raises, the commands are in doubt and go to a person.
Sender = Callable[[Dispatch], None]


class Outbox:
    """Leaves each dispatch, whole, as a JSON file in a folder that the ground system watches."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        if not self.folder.is_dir():
            raise InputError(f"{folder}: there is no such folder. Give the one that your ground system watches.")

    def __call__(self, dispatch: Dispatch) -> None:
        content = {"format": 1, **asdict(dispatch), "expires": dispatch.expires.isoformat()}
        disk.replace(self.folder / f"{dispatch.id}.json", json.dumps(content, indent=1).encode())
