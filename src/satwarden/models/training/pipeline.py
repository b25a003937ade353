"""`fit`, from an archive to a model."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from satwarden._accelerator import on_one_blas_thread
from satwarden.channels.inference import Inferred
from satwarden.errors import MissionError
from satwarden.ingest import Archive, ReadOptions, open_telemetry, read_commands, read_labels
from satwarden.mission import Mission, MissionInput, hint, read_mission
from satwarden.models import diagnosis
from satwarden.models.basis import Basis
from satwarden.models.detection import threshold_network
from satwarden.models.detection.detector import Detector
from satwarden.models.detection.inputs import Schema
from satwarden.models.detection.perception import Perception, Signals
from satwarden.models.model import Model
from satwarden.models.training import fault_screen, forecast_history, predictors, survey
from satwarden.models.training.budget import certified_per_day
from satwarden.models.training.first_look import screen
from satwarden.models.training.sample import find_packets, healthy_sample, without
from satwarden.models.training.thresholds import calibrate
from satwarden.models.training.trunk import Trunk, TrunkInput, read_trunk
from satwarden.telemetry import Commands, Label, Telemetry, microseconds, moment
from satwarden.trace import Trace

_LEAD_IN = 512  # frames before a labelled fault, for the networks to settle
_MOST_OF_A_FAULT = 4096


@on_one_blas_thread
def fit(
    telemetry: Any,
    mission: MissionInput = None,
    commands: Any = None,
    labels: Any = None,
    seed: int = 0,
    *,
    first_look: bool = False,
    encoder: TrunkInput = None,
    options: ReadOptions | None = None,
    progress: Callable[[str], None] | None = None,
) -> Model:
    """Learns what is normal from telemetry. No fault labels are needed.

    Args:
        telemetry: A file, a folder, a list of those, or a Polars or pandas DataFrame.
        mission: A mission file, or a `Mission`.
        commands: The command log, as a file or a DataFrame. `None` means that the commands are unknown, and an empty
            table that none were sent.
        labels: Known faults, as a file or a DataFrame with `start` and `end`. Their times are not learned as normal.
            Those that name a `component` also teach the diagnosis.
        seed: Seeds the random choices. The same seed gives the same result.
        first_look: Takes the telemetry as a whole history that may hold any faults, and learns only what is usual in
            it.
        encoder: A federation's encoder to start from, or the path of one.
        options: How to read the files, and which part of them.
        progress: Called with the name of each stage.

    Returns:
        The model.

    Example:
        ```python
        model = satwarden.fit("january/", mission="mission.yaml", commands="commands.csv")
        model.save("mine.model")
        ```
    """
    say, rng = progress or (lambda _: None), np.random.default_rng(seed)
    trunk = read_trunk(encoder)
    say("Reading the training data")
    known, archive = read_mission(mission), open_telemetry(telemetry, options)
    log, faults = archive.beside(read_commands(commands, options)), read_labels(labels, options)
    check_names(known, archive, "The mission" if isinstance(mission, Mission) else str(mission))
    sample = healthy_sample(archive, faults, find_packets(archive))
    surveyed = survey.survey(sample, known, log, archive.name)
    unusual, edges = screen(surveyed.schema, surveyed.reading) if first_look else ([], None)
    if unusual:
        surveyed = survey.survey(sample, known, log, archive.name, unusual)

    def survey_without(suspects: Sequence[Label]) -> survey.Survey:
        return survey.survey(without(sample, suspects), known, log, archive.name, unusual)

    surveyed, perception, signals, suspects = learn_normal(surveyed, survey_without, known, rng, say, trunk)
    schema, reading, inferred = surveyed
    channels = [source.name for source in schema.monitored]
    known = known.with_limits(archive.limits).covering(channels)

    say("Setting the thresholds")
    detector, scores = calibrate(threshold_network.shipped(), surveyed, perception, signals, known, edges)

    say("Learning to diagnose")
    whole = detector.trace(reading, signals, scores)
    breaks = [0, *np.flatnonzero(np.diff(whole.time_us) > schema.gap_s * 1e6) + 1, len(whole)]
    healthy = [whole[first:last] for first, last in pairwise(breaks)]
    labelled = _labelled_traces(detector, archive, log, [fault for fault in faults if fault.component])
    return Model(
        known,
        detector,
        diagnosis.fit(known, channels, healthy, labelled, seed, archive.units),
        unmonitored=_unmonitored(inferred, schema)
        | dict.fromkeys(archive.ignored, "ignored when the model was fitted"),
        low=np.fmin.reduce(reading.measured),
        high=np.fmax.reduce(reading.measured),
        certified_per_day=certified_per_day(scores, surveyed.days),
        left_out=tuple(sorted((*unusual, *suspects), key=lambda stretch: stretch.start)),
        seed=seed,
        packet_limits=dict(archive.limits),
        forecaster=forecast_history.learn(schema, reading, whole.regime, log, known, archive, faults),
        basis=Basis(
            first=moment(reading.time_us[0]),
            last=moment(reading.time_us[-1]),
            frames=len(reading.time_us),
            of_frames=round(archive.rows / schema.rows_per_frame),
            first_look=first_look,
            repeated_frames=inferred.repeated_frames,
            garbage_frames=inferred.garbage_frames,
            blunt=fault_screen.stretched(schema, reading),
        ),
    )


def learn_normal(
    surveyed: survey.Survey,
    survey_without: Callable[[Sequence[Label]], survey.Survey],
    mission: Mission,
    rng: np.random.Generator,
    say: Callable,
    trunk: Trunk | None = None,
) -> tuple[survey.Survey, Perception, Signals, list[Label]]:
    """Learns once, and again without any stretches that then look faulty. Gives those too."""
    perception, signals = _learn(surveyed, mission, rng, say, trunk)
    if suspects := fault_screen.suspects(signals, surveyed.reading, surveyed.schema):
        say("Learning again, without stretches that look faulty")
        surveyed = survey_without(suspects)
        perception, signals = _learn(surveyed, mission, rng, say, trunk)
    return surveyed, perception, signals, suspects


def _learn(
    surveyed: survey.Survey, mission: Mission, rng: np.random.Generator, say: Callable, trunk: Trunk | None
) -> tuple[Perception, Signals]:
    """The networks, and their signals out of fold."""
    schema, frames = surveyed.schema, surveyed.reading.frames
    mission.check_modes(schema.states)
    learned = predictors.learn(
        frames, schema.cadence_s, mission.detection.feature_map, rng, say, trunk, survey.sporadic(schema)
    )
    return learned.perception, learned.out_of_fold(frames)


def check_names(mission: Mission, archive: Archive, source: str) -> None:
    """A mission may list channels that this telemetry lacks, but not a misspelling of one that it has."""
    modes = [name for notes in mission.channels.values() for name in notes.mode_channels]
    named = [*mission.owners, *mission.context, *mission.channels, *modes]
    unnamed = set(archive.channels) - set(named)
    missing = [name for name in dict.fromkeys(named) if name not in (*archive.channels, *archive.ignored)]
    if missing and len(missing) == len(set(named)):
        raise MissionError(
            f"{source}: none of its channels, such as {missing[0]!r}, is in {archive.name}"
            f"{hint(missing[0], unnamed) or '.'} Use the names that `satwarden inspect` shows."
        )
    for name in missing[:100]:
        if guess := hint(name, unnamed):
            raise MissionError(f"{source}: {archive.name} has no channel {name!r}{guess} Correct or remove the name.")


def _unmonitored(inferred: Inferred, schema: Schema) -> dict[str, str]:
    others = (found for name, found in inferred.profiles.items() if name not in schema.names)
    return {found.name: found.treatment.removeprefix("not monitored: ") for found in others}


def _labelled_traces(
    detector: Detector, archive: Archive, commands: Commands | None, labels: Sequence[Label]
) -> list[tuple[Label, Trace]]:
    lead_us = int(_LEAD_IN * detector.schema.cadence_s * 1e6)
    parts: list[list[pl.DataFrame]] = [[] for _ in labels]
    for chunk in archive.chunks() if labels else ():
        for label, found in zip(labels, parts, strict=True):
            first, last = np.searchsorted(
                chunk.time_us, [microseconds(label.start) - lead_us, microseconds(label.end) + 1]
            )
            if last > first and sum(map(len, found)) < _MOST_OF_A_FAULT:
                found.append(chunk.frame[int(first) : int(last)].head(_MOST_OF_A_FAULT))
    return [
        (label, predictors.retrace(detector, Telemetry(pl.concat(found)), commands))
        for label, found in zip(labels, parts, strict=True)
        if found
    ]
