"""Some records of a log, with their files and their proofs of inclusion. It verifies without the rest of the log."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from satwarden.audit import disk, merkle
from satwarden.audit.checkpoint import Checkpoint
from satwarden.audit.creation import new_folder
from satwarden.audit.keys import Handover
from satwarden.audit.manifest import Manifest
from satwarden.audit.records import Entry, R, Record, disclose
from satwarden.audit.store import Store
from satwarden.errors import VerificationError
from satwarden.incident import Value

PROOFS_FILE = "proofs.json"


class Excerpted(Record):
    """What an excerpt holds, so that nothing can be left out of it afterwards."""

    kind = "excerpted"

    subject: str
    positions: tuple[int, ...]
    hashes: dict[str, str]  # of its files


class Proven(Value):
    position: int
    body: str
    proof: tuple[str, ...]


class Proofs(Value):
    format: Literal[1] = 1
    checkpoint: Checkpoint
    records: tuple[Proven, ...]  # the last is the `Excerpted`


@dataclass(frozen=True)
class Excerpt:
    folder: Path
    proofs: Proofs

    def entries(self, *kinds: type[R], satellite: str | None = None) -> Iterator[Entry[R]]:
        types = {kind.kind: kind for kind in kinds}
        for proven in self.proofs.records:
            envelope = json.loads(proven.body)
            if envelope["kind"] in types and satellite in (None, envelope["satellite"]):
                yield disclose(proven.position, envelope, types[envelope["kind"]])

    def read(self, name: str) -> bytes:
        return self.manifest.read(self.folder, name)

    def checkpoint(self) -> Checkpoint:
        return self.proofs.checkpoint

    @property
    def contents(self) -> Excerpted:
        last = self.proofs.records[-1]
        return Excerpted.model_validate(json.loads(last.body)["record"])

    @property
    def manifest(self) -> Manifest:
        manifest = Manifest()
        manifest.note({"files": self.contents.hashes})
        return manifest

    @property
    def handovers(self) -> list[Handover]:
        return [entry.record for entry in self.entries(Handover)]


def write_excerpt(
    store: Store, folder: Path, subject: str, positions: Iterable[int], files: Iterable[str], texts: Mapping[str, bytes]
) -> None:
    """Copies these records and stored files, adds `texts`, and signs the list of them all into the log."""
    with new_folder(folder, last=PROOFS_FILE) as draft:
        hashes = {name: _place(draft / name, store.read(name)) for name in files}
        hashes |= {name: _place(draft / name, text) for name, text in texts.items()}
        store.commit()  # brings any new key into the log, so that the excerpt can hold its handover
        chosen = sorted({*positions, *(entry.position for entry in store.entries(Handover))})
        chosen.append(store.append(Excerpted(subject=subject, positions=tuple(chosen), hashes=hashes)))
        store.commit()
        proofs = Proofs(checkpoint=store.checkpoint(), records=tuple(prove(store, position) for position in chosen))
        _place(draft / PROOFS_FILE, _text(proofs))


def prove(store: Store, position: int) -> Proven:
    path = store.log.tree.inclusion_proof(position, store.log.frontier.size)
    return Proven(position=position, body=store.log.body(position), proof=tuple(node.hex() for node in path))


def read_excerpt(folder: Path) -> Excerpt:
    """An excerpt whose records are all proven and signed, by whomever."""
    path = folder / PROOFS_FILE
    try:
        text = path.read_bytes()
        excerpt = Excerpt(folder, Proofs.model_validate_json(text))
        flaw = _flaw(excerpt) or (None if text == _text(excerpt.proofs) else "it was edited")
    except (ValueError, LookupError, TypeError):
        flaw = "it is damaged, or of a later format"
    if flaw:
        raise VerificationError(f"{path}: {flaw}. Use an intact copy.")
    return excerpt


def _flaw(excerpt: Excerpt) -> str | None:
    checkpoint, records = excerpt.proofs.checkpoint, excerpt.proofs.records
    if not checkpoint.is_genuine():
        return "the checkpoint does not match its signature"
    for proven in records:
        leaf, path = merkle.leaf_hash(proven.body.encode()), [bytes.fromhex(node) for node in proven.proof]
        if not merkle.is_included(leaf, proven.position, checkpoint.size, path, bytes.fromhex(checkpoint.root)):
            return f"record {proven.position} is not in the signed log; it or its proof was edited"
    if [proven.position for proven in records] != [*excerpt.contents.positions, checkpoint.size - 1]:
        return "records were deleted, added or moved"
    return None if excerpt.manifest.hashes else "it names no file"


def _text(proofs: Proofs) -> bytes:
    return proofs.model_dump_json(indent=1).encode()


def _place(path: Path, data: bytes) -> str:
    path.parent.mkdir(exist_ok=True)
    disk.write(path, data)
    return disk.sha256(data)
