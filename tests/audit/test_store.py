import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from satwarden import audit
from satwarden.audit import keys, merkle
from satwarden.audit import store as store_module
from satwarden.audit.log import Log
from satwarden.audit.scan import scan
from satwarden.errors import InputError, RunError, VerificationError


class Note(audit.Record):
    kind = "note"
    text: str


def add(store, text):
    store.keep("input", ".txt", text.encode())
    for number in range(3):
        store.append(Note(text=f"{text} {number}"), "alpha")
    store.publish({"page.html": text.encode()})
    store.commit()


def extend(folder, text):
    with audit.open_store(folder) as store:
        add(store, text)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Twelve records under three checkpoints."""
    monkeypatch.setenv("SATWARDEN_HOME", str(tmp_path / "home"))
    with audit.create_store(tmp_path / "run") as store:
        add(store, "first")
    extend(tmp_path / "run", "second")
    extend(tmp_path / "run", "third")
    return tmp_path / "run"


def edit(folder, script):
    with closing(sqlite3.connect(folder / "audit.db")) as connection:
        connection.executescript(script)


def public_key_file(path):
    path.write_bytes(keys.public_pem(keys.own_key()))
    return path


def test_records_come_back_typed_and_in_order(folder):
    assert audit.verify(folder).records == 12
    with audit.read_store(folder) as store:
        assert [entry.record.text for entry in store.entries(Note)][2:4] == ["first 2", "second 0"]
        assert list(store.entries(Note, satellite="beta")) == []


@pytest.mark.parametrize(
    ("script", "place"),
    [
        ("UPDATE records SET body = replace(body, 'second', 'other') WHERE position = 5", "record 5"),
        ("UPDATE records SET body = CAST(body AS BLOB) WHERE position = 5", "record 5"),
        ("UPDATE records SET body = CAST(x'ff' AS TEXT) WHERE position = 5", "record [45]"),
        ("UPDATE records SET kind = 'other' WHERE position = 2", "record 2"),
        ("UPDATE records SET satellite = NULL WHERE position = 2", "record 2"),
        ("UPDATE records SET peak = zeroblob(32) WHERE position = 6", "record 6"),
        ("UPDATE records SET position = 40 WHERE position = 11", "record 11"),
        ("DELETE FROM records WHERE position = 0", "record 0"),
        ("DELETE FROM records WHERE position = 11", "records 11 to 11"),
        ("INSERT INTO records SELECT 12, kind, satellite, body, peak FROM records WHERE position = 4", "record 12"),
        ("INSERT INTO records SELECT -1, kind, satellite, body, peak FROM records WHERE position = 0", "record -1"),
        ("UPDATE records SET position = -position - 1; UPDATE records SET position = position + 12", "record 0"),
        ("DELETE FROM checkpoints WHERE size = 4", "checkpoint at 4"),
        ("DELETE FROM checkpoints WHERE size = 12", "record 8"),
        ("DELETE FROM checkpoints; DELETE FROM records", "record 0"),
        ("UPDATE checkpoints SET body = body || ' ' WHERE size = 8", "checkpoint at 8"),
        ("UPDATE checkpoints SET body = replace(body, 'signed\":\"2', 'signed\":\"1')", "checkpoint at 4"),
        ("UPDATE checkpoints SET body = NULL WHERE size = 8", "checkpoint at 8"),
        ("INSERT INTO checkpoints SELECT 9, body FROM checkpoints WHERE size = 8", "checkpoint at 9"),
        ("CREATE TABLE extra (text)", "tables"),
        ("DROP TABLE checkpoints", "tables"),
    ],
)
def test_a_changed_row_is_located_and_never_signed_over(folder, script, place):
    edit(folder, script)
    with pytest.raises(VerificationError, match=place):
        audit.verify(folder)
    with pytest.raises(VerificationError):
        extend(folder, "fourth")


def test_an_edit_with_fresh_hashes_fails_at_its_checkpoint(folder):
    edit(folder, "UPDATE records SET body = replace(body, 'second 1', 'other')")
    with closing(sqlite3.connect(folder / "audit.db")) as connection, connection:
        frontier = merkle.Frontier()
        for position, body in connection.execute("SELECT position, body FROM records ORDER BY position").fetchall():
            peak = frontier.add(merkle.leaf_hash(body.encode()))
            connection.execute("UPDATE records SET peak = ? WHERE position = ?", (peak, position))
    with pytest.raises(VerificationError, match="records 4 to 7"):
        audit.verify(folder)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b"other" * 99),
        lambda path: path.rename(f"{path}.next"),
    ],
)
def test_every_file_is_covered(folder, damage):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    assert len(paths) == 5
    for path in paths:
        intact = path.read_bytes()
        damage(path)
        with pytest.raises(VerificationError, match=path.name):
            audit.verify(folder)
        path.write_bytes(intact)


@pytest.mark.parametrize(("unsigned", "cause"), [(0, "not trusted"), (12, "without a handover")])
def test_a_strangers_signature_fails(folder, unsigned, cause):
    edit(folder, f"DELETE FROM checkpoints WHERE size >= {unsigned}")
    with closing(Log.connect(folder / "audit.db", write=True)) as log:
        log.frontier = scan(log).frontier
        log.sign(Ed25519PrivateKey.generate())
        log.connection.commit()
    with pytest.raises(VerificationError, match=cause):
        audit.verify(folder)


def test_another_user_needs_the_public_key_and_cannot_add(folder, tmp_path, monkeypatch):
    key = public_key_file(tmp_path / "signer.pub")
    monkeypatch.setenv("SATWARDEN_HOME", str(tmp_path / "other"))
    with pytest.raises(VerificationError, match="--key"):
        audit.verify(folder)
    assert audit.verify(folder, key=key).files == 4
    with pytest.raises(RunError, match="not yours"):
        extend(folder, "fourth")
    assert not (tmp_path / "other").exists()


def test_since_catches_a_rollback_and_a_fork(folder, tmp_path):
    older = shutil.copytree(folder, tmp_path / "older")
    extend(folder, "fourth")
    seen = tmp_path / "seen.json"
    seen.write_text(audit.verify(folder, since=older).checkpoint.to_json())
    with pytest.raises(VerificationError, match="rolled back"):
        audit.verify(older, since=seen)
    extend(older, "another fourth")
    with pytest.raises(VerificationError, match="written anew"):
        audit.verify(older, since=seen)
    with pytest.raises(InputError, match="not a checkpoint"):
        audit.verify(folder, since=folder / "page.html")


def test_trust_follows_a_rotation_forwards_only(folder, tmp_path):
    old = public_key_file(tmp_path / "old.pub")
    keys.rotate()
    keys.rotate()
    new = public_key_file(tmp_path / "new.pub")
    audit.verify(folder)
    with pytest.raises(VerificationError, match="not trusted"):
        audit.verify(folder, key=new)
    extend(folder, "fourth")
    assert {audit.verify(folder, key=key).checkpoint.key for key in (None, old, new)} == {keys.read_public_key(new)}


def test_the_private_key_stays_private(folder, tmp_path, monkeypatch):
    private = keys.folder() / keys.PRIVATE_FILE
    assert private.stat().st_mode & 0o777 == 0o600
    private.chmod(0o644)
    with pytest.raises(RunError, match="chmod 600"):
        extend(folder, "fourth")
    monkeypatch.setenv("SATWARDEN_HOME", str(tmp_path / "new" / "home"))
    with pytest.raises(RunError, match="private key"):
        audit.require_vacant(tmp_path / "new")


def test_what_is_not_committed_is_undone(folder):
    before = sorted(folder.rglob("*"))
    with audit.open_store(folder) as store:
        store.keep("input", ".txt", b"lost")
        store.publish({"page.html": b"lost"})
    assert sorted(folder.rglob("*")) == before
    assert audit.verify(folder).records == 12


def test_a_crash_between_commit_and_renaming_verifies_and_is_finished_later(folder):
    (folder / "page.html").rename(folder / "page.html.next")
    (folder / "page.html").write_text("first")
    with pytest.raises(VerificationError, match=r"page\.html"):
        audit.verify(folder)
    (folder / "page.html").write_text("second")
    assert audit.verify(folder).behind == ["page.html"]
    with audit.open_store(folder):
        assert (folder / "page.html").read_text() == "third"


def test_an_older_log_in_a_newer_folder_costs_no_input(folder):
    older = (folder / "audit.db").read_bytes()
    extend(folder, "fourth")
    (folder / "audit.db").write_bytes(older)
    with pytest.raises(VerificationError, match=r"page\.html"):
        extend(folder, "fifth")
    assert b"fourth" in [path.read_bytes() for path in folder.glob("input/*")]


def test_a_writer_keeps_others_out_between_its_commits(folder, monkeypatch):
    monkeypatch.setattr(store_module, "LOCK_WAIT_S", 0)
    with audit.open_store(folder) as store:
        add(store, "fourth")
        for attempt in (lambda: extend(folder, "fifth"), lambda: audit.verify(folder)):
            with pytest.raises(RunError, match="another process"):
                attempt()
    assert audit.verify(folder).records == 16


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_store_appears_whole_or_not_at_all(tmp_path, exists):
    folder = tmp_path / "run"
    if exists:
        folder.mkdir()
    with pytest.raises(KeyboardInterrupt), audit.create_store(folder) as store:
        add(store, "first")
        raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == [folder] * exists
    with audit.create_store(folder) as store:
        with pytest.raises(RunError, match="another process"), audit.create_store(folder):
            pass
        add(store, "first")
    assert audit.verify(folder).records == 4
    with pytest.raises(RunError, match="--append"), audit.create_store(folder):
        pass


def test_an_excerpt_verifies_alone_and_admits_no_omission(folder, tmp_path):
    packet = tmp_path / "packet"
    with audit.open_store(folder) as store:
        audit.write_excerpt(store, packet, "notes", [1, 5], ["page.html"], {"account.txt": b"account"})
    shutil.rmtree(folder)
    assert audit.verify(packet).records == 3
    proofs = json.loads((packet / "proofs.json").read_text())
    for records, cause in [
        (proofs["records"][1:], "deleted"),
        ([proofs["records"][0] | {"body": "{}"}, *proofs["records"][1:]], "record 1"),
    ]:
        (packet / "proofs.json").write_text(json.dumps(proofs | {"records": records}, indent=1))
        with pytest.raises(VerificationError, match=cause):
            audit.verify(packet)
