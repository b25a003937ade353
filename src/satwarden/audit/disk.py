"""Writes that survive a power cut."""

import hashlib
import os
from pathlib import Path


def write(path: Path, data: bytes, mode: int = 0o666) -> None:
    """The file's name is durable only once its folder is synced too."""
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        write(draft, data, mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def link(twin: Path, path: Path) -> bool:
    """False where the file system has no hard links, or allows this file no more."""
    try:
        os.link(twin, path)
    except OSError:
        return False
    return True


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # elsewhere a folder cannot be opened
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: Path) -> str | None:
    """None where there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
