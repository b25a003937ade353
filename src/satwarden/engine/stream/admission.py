"""Checks frames before they are stored, so that bad input is refused before it can start a rewind."""

from collections.abc import Collection

import polars as pl

from satwarden.engine.stream.channel_notes import describe_channels
from satwarden.errors import InputError
from satwarden.ingest import Archive
from satwarden.ingest.choice import telling_apart
from satwarden.models.model import Model
from satwarden.telemetry import Telemetry, as_text


def as_read(model: Model, archive: Archive) -> tuple[Model, Archive]:
    """The model under the limits of the XTCE that came with this telemetry, and both without the ignored channels."""
    archive = telling_apart(archive, model.names)
    return model.with_packet_limits(archive.limits, archive.units).ignoring(archive.ignored, archive.channels), archive


def ignoring_exactly(model: Model, channels: Collection[str]) -> Model:
    """For a stream. Its channels are not known yet, so a name in another letter case could be another channel's."""
    ignoring = model.ignoring(channels)
    if unasked := [name for name in ignoring.ignored if name not in channels]:
        raise InputError(
            f"--ignore: the model has a channel {unasked[0]!r}, in another letter case. To ignore that one, write it "
            "so. A channel that the model lacks is not monitored anyway."
        )
    return ignoring


class Admission:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._types = {name: pl.String if name in model.states else pl.Float64 for name in model.sources}
        self._usual: tuple[list[str], list[pl.DataType]] | None = None
        self._channels: dict[str, None] = {}  # all that have come

    def notes(self) -> list[str]:
        """Names the channels that are new, renamed or not monitored, and what the model lacks."""
        return [*describe_channels(self._model, self._channels), *self._model.refit_advice]

    def admit(self, telemetry: Telemetry, source: str) -> Telemetry:
        """Gives each of the model's channels one type and unit, so that dumps merge without changing a value."""
        telemetry = self._model.conformed(telemetry)
        frame = telemetry.frame
        layout = frame.columns, frame.dtypes
        if layout == self._usual:
            return telemetry
        self._model.check(telemetry.channels, source)
        self._channels |= dict.fromkeys(telemetry.channels)
        odd = [frame[name] for name, kind in zip(*layout, strict=True) if self._types.get(name, kind) != kind]
        if not odd:
            self._usual = layout
        return Telemetry(frame.with_columns(_retyped(column, source) for column in odd), telemetry.units)


def _retyped(column: pl.Series, source: str) -> pl.Series:
    if column.dtype != pl.String:  # a dump that holds only the states that look like numbers
        return as_text(column)
    if column.cast(pl.Int128, strict=False).count() < column.count():  # the readers keep very long numbers as digits
        raise InputError(
            f"{source}: channel {column.name!r} holds text, such as {column.drop_nulls()[0]!r}, where the model "
            "learned numbers. Correct it, or fit a new model."
        )
    return column if column.count() else column.cast(pl.Float64)
