"""Learns the frozen part of detection from a healthy sample, and reads that sample back out of fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from satwarden._accelerator import quick_jit
from satwarden.models.detection import history
from satwarden.models.detection.detector import Detector, Memory, Observation
from satwarden.models.detection.encoder import WINDOW
from satwarden.models.detection.heads import FOLDS
from satwarden.models.detection.history import Features, History, Scaling
from satwarden.models.detection.inputs import Frames
from satwarden.models.detection.perception import Perception, Signals
from satwarden.models.detection.programs import compiled
from satwarden.models.training import clustering, contrastive, prototypes, regression, survey
from satwarden.models.training.sweeps import picked, put, sweep, sweep_some
from satwarden.models.training.trunk import Trunk, shipped
from satwarden.telemetry import Commands, Telemetry
from satwarden.trace import Trace

ROUGH_EVERY = 4  # of the frames that the heads learn from
ROUGH_STRETCHES = 16  # that are roughened for them, of BREAK_EVERY frames at most
BLANK_SHARE = 0.1  # in every other stretch
BREAK_EVERY = 512


@quick_jit
def _advance(*arguments: Any) -> tuple[History, Features]:
    state, features = history.advance(*arguments)
    return state, features._replace(move=None, scaled=None, repeats=None)


@dataclass(frozen=True)
class Learned:
    perception: Perception
    without: list[Perception]  # for each fold, the perception that has not seen it

    def out_of_fold(self, frames: Frames) -> Any:
        """The `Signals`, without their shapes."""
        fold = folds(len(frames.scaled))
        state, whole = History.empty(frames.absent.shape[1], frames.scaled.shape[1]), None
        for number, perception in enumerate(self.without):
            perceive, rows = partial(_without_shapes, compiled(Perception.__call__, perception)), fold == number
            state, signals = sweep(perceive, (), state, picked(frames, rows))
            whole = put(whole, len(fold), rows.argmax(), signals)
        return whole


def _without_shapes(perceive: Callable, history: History, frames: Frames) -> tuple[History, Signals]:
    """They are half of the signals, and only a baseline reads them."""
    history, signals = perceive(history, frames)
    return history, signals._replace(shapes=None)


class Levels(NamedTuple):
    """What the encoder trains on."""

    level: np.ndarray  # (frames, channels), NaN where not sampled
    scaling: Scaling
    neighbours: np.ndarray
    finest: np.ndarray


def levels(frames: Frames, cadence_s: float) -> Levels:
    scaled, flags = np.hsplit(frames.scaled, [frames.absent.shape[1]])
    scaling, finest = survey.fit_scaling(scaled, cadence_s)
    level = level_of(scaled, scaling)
    held = pl.DataFrame(level, nan_to_null=True).fill_null(strategy="forward").fill_null(0).to_numpy()
    return Levels(level, scaling, survey.choose_neighbours(held, flags), finest)


def level_of(scaled: np.ndarray, scaling: Scaling) -> np.ndarray:
    """`Scaling.level`, without a program to compile for each length."""
    return np.arcsinh((scaled - scaling.centre) / scaling.knee) * scaling.gain


def learn(
    frames: Frames,
    cadence_s: float,
    feature_map: str,
    rng: np.random.Generator,
    say: Callable[[str], None],
    trunk: Trunk | None = None,
    sporadic: np.ndarray | bool = False,
) -> Learned:
    """The shipped encoder is used as it is, and another `trunk` is trained further.

    `sporadic` marks the counts of rare events, whose range is what chance allows and not what was seen.
    """
    scaled, fold = frames.scaled[:, : frames.absent.shape[1]], folds(len(frames.scaled))
    level, scaling, neighbours, finest = levels(frames, cadence_s)

    say("Learning what each channel should read")
    if trunk:
        encoder = contrastive.train_encoder(level, scaling, neighbours, rng, trunk)
    else:
        encoder = shipped().under(contrastive.new_encoder(len(neighbours), rng))

    def features(of: Frames, wanted: np.ndarray) -> Features:
        start = History.empty(frames.absent.shape[1], frames.scaled.shape[1])
        return sweep_some(_advance, (encoder, scaling), start, of, wanted.ravel())

    rows = regression.lesson_rows(fold, len(neighbours), rng)
    lessons, lesson_fold = features(frames, rows), fold[rows.ravel()]
    settled = _settled_rows(lessons, rng)
    projection, embeddings = clustering.principal_embedding(lessons.pooled[..., settled], rng)
    encoder = replace(encoder, projection=projection)
    of_all, of_others = prototypes.choose(lessons)
    lessons = lessons._replace(pooled=None, shapes=None)
    _roughen_some(lessons, frames, fold, features, rng)
    present = history.present_setting(frames.scaled.shape[1] - scaled.shape[1], len(lessons.setting))
    heads = regression.fit_heads(lessons, len(fold), present, neighbours, finest, rng)

    say("Finding regimes")
    perception = Perception(
        scaling,
        encoder,
        neighbours,
        reliance=regression.reliance(heads, neighbours, lessons.shared),
        heads=heads,
        votes=np.full(FOLDS, 1 / FOLDS, "f4"),
        finest=finest,
        bounds=_bounds(scaled, sporadic),
        prototypes=of_all,
        regimes=clustering.fit_regimes(embeddings, rng, feature_map),
    )
    without = [
        replace(
            perception,
            votes=np.eye(FOLDS, dtype="f4")[number],
            bounds=_bounds(scaled[fold != number], sporadic),
            prototypes=of_others[number],
            regimes=clustering.with_medoids(perception.regimes, embeddings[lesson_fold[settled] != number], rng),
        )
        for number in range(FOLDS)
    ]
    return Learned(perception, without)


def retrace(detector: Detector, telemetry: Telemetry, commands: Commands | None) -> Trace:
    """The trace of any telemetry against the frozen reference."""
    reading, (memory, baseline) = (
        detector.schema.read(detector.schema.start(), telemetry, commands)[1],
        detector.start(),
    )

    def observe(memory: Memory, frames: Frames) -> tuple[Memory, Observation]:
        history, signals = detector.perceive(memory.history, frames)
        no_slow = np.zeros((*frames.absent.shape, 3), "f4")  # a labelled fault is too short for the slow view
        means, statistics, evidence = detector.score(baseline, memory.means, signals, no_slow)
        return Memory(history, means, memory.slow), Observation(signals, statistics, evidence)

    observed = sweep(observe, (), memory, reading.frames)[1]
    return detector.trace(reading, observed.signals, observed.scores.overall)


def folds(frames: int) -> np.ndarray:
    """Contiguous, since neighbouring frames are too alike to test each other."""
    return (np.arange(frames) * FOLDS // frames).astype(np.int32)


def roughened(frames: Frames, rng: np.random.Generator) -> Frames:
    """The frames as a poor link would deliver them: with blanks, with breaks, and at times without the command log."""
    count, channels = frames.absent.shape
    stretch = np.cumsum(rng.random(count) < 1 / BREAK_EVERY)
    restart = frames.restart | (np.diff(stretch, prepend=0) > 0)[:, None]
    blank = (rng.random(restart.shape) < BLANK_SHARE * (stretch % 2)[:, None]) & ~restart
    scaled = frames.scaled.copy()
    scaled[:, :channels][blank[:, :channels]] = np.nan
    scaled[:, channels:] = np.where(blank, np.roll(frames.scaled, 1, 0), frames.scaled)[:, channels:]
    skipped = frames.skipped + np.log(2, dtype="f4") * np.roll(blank[:, :channels], 1, 0)
    orders = frames.orders * (rng.random(stretch[-1] + 1) < 0.5)[stretch, None]
    return frames._replace(scaled=scaled, restart=restart, skipped=skipped, orders=orders)


def _roughen_some(
    lessons: Features, frames: Frames, fold: np.ndarray, features: Callable, rng: np.random.Generator
) -> None:
    """Replaces a share of each fold's lessons by roughened frames of that fold."""
    parts = [part[:BREAK_EVERY] for part in np.array_split(np.arange(len(fold)), ROUGH_STRETCHES)]
    rows, each = np.concatenate(parts), lessons.level.shape[-1] // FOLDS // ROUGH_EVERY
    some = picked(frames, rows)
    some.restart[np.diff(rows, prepend=0) > 1] = True
    wanted = np.array([rng.choice(np.flatnonzero(fold[rows] == number), each) for number in range(FOLDS)])
    for ours, rough in zip(lessons, features(roughened(some, rng), wanted), strict=True):
        if ours is not None:
            ours[..., ::ROUGH_EVERY] = rough


def _settled_rows(features: Features, rng: np.random.Generator) -> np.ndarray:
    """Frames for the regimes to be found among: those with full windows, where every fold has some."""
    settled = (features.age >= WINDOW).mean(0) > 0.9
    eligible = settled if settled.mean() > 0.5 else np.ones_like(settled)
    return rng.choice(np.flatnonzero(eligible), 2048)


def _bounds(scaled: np.ndarray, sporadic: np.ndarray | bool) -> np.ndarray:
    low, high = np.nan_to_num([np.fmin.reduce(scaled), np.fmax.reduce(scaled)])
    return np.where(sporadic, [np.minimum(low, 0), np.maximum(high, 1)], [low, high])
