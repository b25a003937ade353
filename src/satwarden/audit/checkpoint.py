"""A signed statement of a log's size and root. Kept elsewhere, it shows later that the log only grew."""

from __future__ import annotations

from collections.abc import Iterable, Set
from datetime import datetime
from pathlib import Path

import rfc8785
from pydantic import NonNegativeInt, PositiveInt, ValidationError

from satwarden.audit.keys import Handover, Signed, vouched_for
from satwarden.errors import InputError, VerificationError


class Checkpoint(Signed):
    kind = "checkpoint"

    size: PositiveInt
    root: str
    previous_size: NonNegativeInt  # chains the checkpoints, so that none can be deleted unseen
    signed: datetime

    def to_json(self) -> str:
        return rfc8785.dumps(self.model_dump(mode="json")).decode()

    @staticmethod
    def read(path: Path) -> Checkpoint:
        remedy = "Give a file that `satwarden audit checkpoint` printed."
        try:
            with path.open("rb") as file:
                checkpoint = Checkpoint.model_validate_json(file.read(4096))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. {remedy}") from error
        except ValidationError as error:
            raise InputError(f"{path}: this is not a checkpoint. {remedy}") from error
        if not checkpoint.is_genuine():
            raise VerificationError(f"{path}: the checkpoint does not match its signature; it was edited.")
        return checkpoint

    def require_trust(self, trusted: Set[str], handovers: Iterable[Handover], place: Path) -> None:
        if self.key not in vouched_for(trusted, handovers):
            expected = " or ".join(sorted(key[:16] for key in trusted)) or "none, as you have no key of your own"
            raise VerificationError(
                f"{place}: signed by key {self.key[:16]}, which is not trusted here (trusted: {expected}). "
                "Either a stranger signed it, or you need the signer's public key: give it to `audit verify --key`."
            )
