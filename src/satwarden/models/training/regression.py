"""Fits the heads on the encoder's features: a ridge regression for each fold left out, then the networks."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import jax
import numpy as np

from satwarden._packing import Array
from satwarden._ridge import solve_ridge
from satwarden.models.detection.heads import CHANNELS_SECOND, FOLDS, SHARED, Head, questions
from satwarden.models.detection.history import Features
from satwarden.models.detection.perception import READY_AT
from satwarden.models.training import corrections

MOST_LESSONS, FEWEST_LESSONS = 16_384, 1024  # frames
LESSON_VALUES = 1_200_000  # frames times channels, between those
REGRESSED = 4096  # frames, at most
GROUP = 4  # channels fitted at once. So few stay in the processor's cache, and one program serves any spacecraft
_PENALTIES = (1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 100)


class Problem(NamedTuple):
    """One head's task for a few channels. The frames are equally many from each fold, one fold after the other."""

    own: Array  # (channels, inputs, frames)
    target: Array  # (channels, frames)
    counts: Array  # (channels, frames): whether the frame teaches anything of the channel


def lesson_rows(fold: np.ndarray, channels: int, rng: np.random.Generator) -> np.ndarray:
    """(FOLDS, rows): the frames to learn from, in random order. Their number is one of a few, to spare compiling."""
    wanted = np.clip(min(len(fold), LESSON_VALUES // channels // 2), FEWEST_LESSONS, MOST_LESSONS)
    each = 2 ** int(np.ceil(np.log2(wanted))) // FOLDS
    return np.array([np.resize(rng.permutation(np.flatnonzero(fold == number)), each) for number in range(FOLDS)])


def fit_heads(
    lessons: Features,
    frames: int,
    present: np.ndarray,
    neighbours: np.ndarray,
    finest: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Head, ...]:
    """`lessons` are the `lesson_rows` of so many `frames`. `present` marks the setting that needs no history."""
    channels = len(neighbours)
    size, steps = min(GROUP, channels), corrections.steps(frames, channels)
    # The snapshot head's other inputs are zero throughout, which leaves them out of it for good.
    settings = [corrections.Setting.of(lessons.setting)] * (len(READY_AT) - 1)
    settings.append(corrections.Setting.of(lessons.setting * present[:, None]))
    fitted = []
    for group in np.resize(np.arange(channels), (-(-channels // size), size)):
        least = finest[group, None, None]
        fitted.append(
            [
                _fit_head(problem, setting, least, steps, rng)
                for problem, setting in zip(_problems(lessons, neighbours, group), settings, strict=True)
            ]
        )
    return tuple(_joined(parts, channels) for parts in zip(*fitted, strict=True))


def reliance(heads: tuple[Head, ...], neighbours: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """How much of the peers, drift and snapshot heads' regressions comes from each neighbour."""
    shared, parts = shared[..., :: max(shared.shape[-1] // 512, 1)], []
    moments = np.einsum("cit,cjt->cij", shared, shared)[neighbours] / shared.shape[-1]
    for head, heard in zip((*heads[:2], heads[-1]), (shared.shape[1], shared.shape[1] - 1, 1), strict=True):
        slopes = (head.linear.mean(1) * head.gain[..., 0])[:, : neighbours.shape[1] * heard]
        slopes = slopes.reshape(*neighbours.shape, heard)
        squares = np.einsum("cni,cnij,cnj->cn", slopes, moments[..., :heard, :heard], slopes)
        parts.append(2 * np.sqrt(np.maximum(squares, 0)))
    return np.array(parts, "f4")


def _problems(lessons: Features, neighbours: np.ndarray, group: np.ndarray) -> list[Problem]:
    return [
        Problem(inputs, lessons.level[group] - anchor, lessons.fresh[group] & (lessons.age[group] >= ready))
        for (inputs, anchor), ready in zip(questions(lessons, neighbours, group), READY_AT, strict=True)
    ]


def _fit_head(
    problem: Problem, setting: corrections.Setting, finest: np.ndarray, steps: int, rng: np.random.Generator
) -> Head:
    own, target, counts = problem
    least, most, centre = (reduce(own, 2, keepdims=True) for reduce in (np.min, np.max, np.mean))
    own = own - centre
    deviation = np.sqrt(np.vecdot(own, own) / own.shape[2])[..., None]
    gain = np.where(deviation > 1e-5, 1 / np.maximum(deviation, 0.02), 0).astype("f4")
    own *= gain

    common, inputs = _regressed(np.vstack([setting.standard, np.ones_like(target[:1])])), own.shape[1]
    fits = [_ridge(common, *map(_regressed, each)) for each in zip(own, target, counts, strict=True)]
    slopes, errors = (np.array(part, "f4") for part in zip(*fits, strict=True))
    linear = slopes[..., :inputs], slopes[..., inputs:-1], slopes[..., -1:]
    unit = np.maximum(errors[:, None, None], finest / 2)
    missed = (target[:, None] - linear[0] @ own - linear[1] @ setting.standard - linear[2]) / unit

    layers, trust, spread = corrections.fit(own, setting, missed, counts, finest / unit, steps, rng)
    bounds = np.stack([least - (most - least) / 4, most + (most - least) / 4])
    return Head(bounds, centre, gain, setting.centre, setting.gain, *linear, layers, unit, trust, unit * spread)


def _regressed(array: np.ndarray) -> np.ndarray:
    """(FOLDS, ..., frames): the first frames of each fold."""
    by_fold = array.reshape(*array.shape[:-1], FOLDS, array.shape[-1] // FOLDS)
    return np.moveaxis(by_fold[..., : REGRESSED // FOLDS], -2, 0)


def _ridge(common: np.ndarray, own: np.ndarray, target: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Slopes (FOLDS, inputs) under the penalty that predicts the left-out folds best, and their mean error there."""
    if (count := counts.sum()) < FOLDS:
        return np.zeros((FOLDS, own.shape[1] + common.shape[1])), 1.0
    joint = np.concatenate([own, common, target[:, None]], 1)
    joint *= counts[:, None]
    grams = (joint @ joint.swapaxes(1, 2)).astype(float)
    varying = np.flatnonzero(grams.sum(0).diagonal()[:-1])
    grams = (grams.sum(0) - grams)[:, varying] / count
    shrunk = np.append(np.ones(len(varying) - 1), 1e-5)  # the last is the intercept
    normal, moments = grams[..., varying], grams[..., -1:]

    @cache
    def solved(place: int) -> tuple[float, np.ndarray]:
        weights = np.zeros((FOLDS, 1, joint.shape[1]), "f4")
        weights[:, 0, varying], weights[..., -1] = solve_ridge(normal, moments, _PENALTIES[place] * shrunk)[..., 0], -1
        return float(np.abs(weights @ joint).sum() / count), weights[:, 0, :-1]

    best = _PENALTIES.index(1e-3)
    for way in (-1, 1):  # downhill, which spares most of the penalties
        while best + way in range(len(_PENALTIES)) and solved(best + way)[0] < solved(best)[0]:
            best += way
    return solved(best)[::-1]


def _joined(groups: tuple[Head, ...], channels: int) -> Head:
    """Without the channels that filled the last group up."""

    def join(name: str) -> Array:
        axis = int(name in CHANNELS_SECOND)
        parts = (getattr(group, name) for group in groups)
        return jax.tree.map(lambda *arrays: np.concatenate(arrays, axis).take(range(channels), axis), *parts)

    return replace(groups[0], **{name: join(name) for name in vars(groups[0]) if name not in SHARED})
