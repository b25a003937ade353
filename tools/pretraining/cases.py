"""Labelled cases from one synthetic system: faults run through its true dynamics, then seen as an incident would be."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from satwarden.models.diagnosis.features import CaseFeatures, Describer, Layout
from satwarden.models.diagnosis.frames import Frames, Scales
from satwarden.models.diagnosis.graph import Graph, quantity
from satwarden.models.diagnosis.reference import BLOCK, Reference, block_means, fit_reference
from satwarden.models.diagnosis.sensor_faults import MISREADINGS, draw_misreading, misread
from satwarden.models.diagnosis.symptoms import AFTERMATH
from satwarden.models.diagnosis.windows import first_alarm, incident_window
from tools.pretraining.hardships import Hardships
from tools.pretraining.plant import Fault, Plant
from tools.pretraining.stand_in import encode
from tools.pretraining.systems import build_network, build_switchboard, build_vehicle, mission_file

FAMILIES = {build_vehicle: 0.71, build_switchboard: 0.18, build_network: 0.11}
FAILURES = (
    "leak",
    "overdraw",
    "weak output",
    "dead unit",
    "stuck on",
    "stuck off",
    "offset",
    "insulation",
    "capacity",
    "resistance",
    "friction",
    "misguiding",
    "vibration",
    "intermittent",
    "oscillation",
)
KINDS = (*FAILURES, *MISREADINGS)
FOREIGN = -1  # the kind of a case that no single fault of the graph explains
HEALTHY_RUNS, FAULTY_RUNS = 8, 36
SENSOR_SHARE, FOREIGN_SHARE = 0.28, 0.04
LARGEST = (64, 32, 144)  # channels, components and links
_LEAD = 128  # frames before each onset


class Cases(NamedTuple):
    layout: Layout
    evidence: CaseFeatures
    truth: np.ndarray  # (hypotheses - 1, cases): those that are right; there are two faults in some cases
    kinds: np.ndarray  # (cases,): places in KINDS, or FOREIGN
    faults: np.ndarray  # (cases,): how many struck
    sites: np.ndarray | None = None  # (cases,): the kind of part or of sensor that failed; a batch has none

    def pick(self, chosen: np.ndarray) -> Cases:
        evidence = CaseFeatures(*(part[:, chosen] for part in self.evidence))
        sites = None if self.sites is None else self.sites[chosen]
        return Cases(self.layout, evidence, self.truth[:, chosen], self.kinds[chosen], self.faults[chosen], sites)


@dataclass
class _Run:
    onset: int
    lasting: int  # frames
    truth: np.ndarray
    kind: int = FOREIGN
    faults: int = 0
    site: str = ""


def generate(seed: int) -> Cases:
    rng = np.random.default_rng(seed)
    while not (cases := _attempt(rng, Hardships.draw(rng))):
        pass
    return cases


def _attempt(rng: np.random.Generator, hardships: Hardships) -> Cases | None:
    build = rng.choice(np.array(list(FAMILIES)), p=list(FAMILIES.values()))
    pace = 1.0 if rng.random() < 0.4 else float(np.exp(rng.uniform(np.log(0.3), np.log(1.3))))
    warm_up, lasting = int(300 * pace), int(1100 * pace if build is build_vehicle else rng.uniform(100, 700))
    plant = Plant(rng, warm_up + _LEAD + lasting, HEALTHY_RUNS + FAULTY_RUNS, pace)
    build(plant)
    hardships.thin_out(plant)
    plant.instruments.sort(key=lambda instrument: instrument.component is None)
    names = [f"channel_{n}" for n, instrument in enumerate(plant.instruments) if instrument.component]
    graph = Graph.of(hardships.miswire(rng, mission_file(plant, names)), names)
    if not names or np.greater((len(names), len(graph.components), len(graph.links)), LARGEST).any():
        return None

    runs = [
        _Run(
            _LEAD + int(rng.integers(lasting // 6)),
            hardships.lasting(rng, lasting),
            np.zeros(graph.hypotheses - 1, bool),
        )
        for _ in range(FAULTY_RUNS)
    ]
    shares = [SENSOR_SHARE, FOREIGN_SHARE, hardships.doubles]
    roles = rng.choice(4, FAULTY_RUNS, p=[*shares, 1 - sum(shares)])
    twice = (roles == 2) & (rng.random(FAULTY_RUNS) < 0.6)
    true = _fly(plant, graph, runs, [roles >= 2, twice], warm_up, hardships.wear(plant, HEALTHY_RUNS))
    signals, zeros = _instrument(plant, true, len(names))
    for n, run in enumerate(runs):
        readings = signals[run.onset : run.onset + run.lasting, HEALTHY_RUNS + n, : len(names)]
        if roles[n] == 1:
            _disturb(rng, readings)
        elif roles[n] == 0 or (roles[n] == 2 and not twice[n]):
            _break_sensor(plant, graph, run, readings, zeros)
    brief = plant.chance(0.75 if build is build_switchboard else 0.15)  # some missions have little healthy data
    learned = slice(int(rng.uniform(60, 400)) if brief else None)
    return _observe(rng, graph, encode(rng, graph, signals, HEALTHY_RUNS), runs, learned, hardships)


def _fly(
    plant: Plant, graph: Graph, runs: list[_Run], struck: list[np.ndarray], warm_up: int, wear: np.ndarray
) -> np.ndarray:
    rng, odds = plant.rng, np.array([fault.weight for fault in plant.faults])
    faults: list[Fault | None] = [None] * (2 * plant.runs)
    severity = np.zeros((plant.frames, len(faults)), np.float32)
    for turn, n in np.argwhere(struck):
        fault, run = plant.faults[rng.choice(len(odds), p=odds / odds.sum())], runs[n]
        own = [c for c, instrument in enumerate(plant.instruments) if instrument.component == fault.component]
        # With no mission file, any of the component's channels stands for it.
        blamed = [graph.components.index(fault.component)] if fault.component in graph.components else graph.owner[own]
        if not len(blamed) or run.truth[blamed].any():
            continue
        column, onset = turn * plant.runs + HEALTHY_RUNS + n, warm_up + run.onset
        severity[onset:, column], kind = _course(plant, fault, plant.frames - onset)
        severity[onset + run.lasting :, column] = 0
        faults[column], run.kind, run.faults = fault, KINDS.index(kind), run.faults + 1
        run.truth[blamed], run.site = True, fault.component.rpartition("_")[0]
    return plant.simulate(faults, severity, wear)[warm_up:]


def _course(plant: Plant, fault: Fault, frames: int) -> tuple[np.ndarray, str]:
    """The severity at each frame, and the kind of fault that results."""
    age, size = np.arange(frames), plant.between(0.08, 1) ** 0.8 if fault.graded else 1
    if plant.chance(0.04):
        return size * (plant.rng.random(frames) < 0.5)[age // int(plant.between(5, 80))], "intermittent"
    if fault.graded and plant.chance(0.03):
        return size * np.sin(np.pi * age / plant.between(4, 80)) ** 2, "oscillation"
    ramp = plant.between(0.1, 1.2) * frames if fault.graded and plant.chance(0.3) else 1
    return size * np.minimum((age + 1) / ramp, 1), fault.kind


def _instrument(plant: Plant, true: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised readings with noise and quantisation, and the level at which each reads zero."""
    rng, healthy = plant.rng, true[::4, :HEALTHY_RUNS].reshape(-1, true.shape[-1])
    quality = plant.between(0.4, 2.5)
    for channel, instrument in enumerate(plant.instruments[:count]):
        if instrument.discrete:
            continue
        swing = max(healthy[:, channel].std(), 0.02 * abs(healthy[:, channel].mean()), 1e-4)
        noise = (
            swing * quality * (plant.between(0.01, 0.15) if instrument.unit == "degC" else plant.between(0.003, 0.06))
        )
        values = true[..., channel] + noise * rng.standard_normal(true.shape[:2], np.float32)
        if instrument.unit == "degC":
            values += swing * rng.normal(2, 4)
        if plant.chance(0.6):
            step = noise * plant.between(0.3, 4)
            values = np.round(values / step) * step
        if plant.chance(0.02):
            values = values[np.arange(len(values)) // 4 * 4]  # a slow channel, its last value held
        true[..., channel] = values
    healthy = true[::4, :HEALTHY_RUNS].reshape(-1, true.shape[-1])
    scales = Scales.of(healthy[:, :count], healthy[:, count:])
    return scales.signals(true[..., :count], true[..., count:]), -scales.mean / scales.deviation


def _break_sensor(plant: Plant, graph: Graph, run: _Run, readings: np.ndarray, zeros: np.ndarray) -> None:
    odds = np.array([0.3 if instrument.discrete else 1 for instrument in plant.instruments[: len(graph.channels)]])
    channel = plant.rng.choice(len(odds), p=odds / odds.sum())
    if run.truth[graph.owners[channel]]:
        return
    discrete = plant.instruments[channel].discrete
    kind = "stuck" if discrete else draw_misreading(plant.rng)
    true = readings[:, channel]
    share: float | np.ndarray = 1.0
    if kind in ("bias", "gain", "noise") and plant.chance(0.2):
        share = np.minimum(np.arange(len(true)) / (plant.between(0.1, 1) * len(true)), 1)
    if kind in ("bias", "drift", "noise") and plant.chance(0.08):
        share *= plant.between(3, 100)  # sizes go by the healthy swing, and an idle channel has next to none
    readings[:, channel] = share * misread(plant.rng, kind, true, zeros[channel], discrete) + (1 - share) * true
    run.truth[len(graph.components) + channel], run.site = True, str(quantity(plant.instruments[channel].unit))
    run.kind, run.faults = KINDS.index(kind), run.faults + 1


def _disturb(rng: np.random.Generator, readings: np.ndarray) -> None:
    """Trouble that belongs to no one component: channels swapped, late, or moved together for no physical reason."""
    frames, count = readings.shape
    channels = rng.permutation(count)[: rng.integers(3, 9)]
    match rng.integers(3) if count >= 4 else None:
        case 0:
            readings[:, channels] = readings[:, np.roll(channels, 1)]
        case 1:
            readings[:, channels] = np.roll(readings[:, channels], rng.integers(10, 60), axis=0)
        case 2:
            wave = np.sin(np.arange(frames) / np.exp(rng.uniform(0, 6)) + 1)
            readings[:, channels] += np.outer(wave, rng.normal(0, 1.5, len(channels)))


def _used_to_wear(reference: Reference, frames: Frames) -> Reference:
    """Like the real detector, it raises no alarm at what it saw before any fault began."""
    leads = (reference.observe(frames[:_LEAD, run])[0] for run in range(HEALTHY_RUNS, HEALTHY_RUNS + FAULTY_RUNS))
    usual = np.abs(np.concatenate([block_means(series[_LEAD // 2 :]) for series in leads])).max(0)
    return replace(reference, peaks=np.maximum(reference.peaks, usual))


def _observe(
    rng: np.random.Generator, graph: Graph, frames: Frames, runs: list[_Run], learned: slice, hardships: Hardships
) -> Cases | None:
    reference = fit_reference(graph, [frames[learned, run] for run in range(HEALTHY_RUNS)])
    margin = rng.uniform(0.8, 1.3)
    watching = _used_to_wear(reference, frames) if hardships.worn else reference
    windows, chosen = [], []
    for n, run in enumerate(runs):
        seen = frames[run.onset - _LEAD :, HEALTHY_RUNS + n]
        stretches = hardships.heard(rng, len(seen.signals))
        heard = np.r_[tuple(stretches)]
        series = np.concatenate([reference.observe(seen[stretch])[0] for stretch in stretches])
        onset, end = np.searchsorted(heard, [_LEAD, _LEAD + run.lasting]).tolist()
        # As in the engine, little is kept of the quiet after a fault has passed.
        series = series[: end + max(end - onset, AFTERMATH)]
        raised = first_alarm(watching, series, onset, margin) if end - onset > 2 else None
        for stage in range(3) if raised is not None and raised < end + BLOCK else ():
            context = seen.signals[heard[: len(series)], len(graph.channels) :]
            windows.append(incident_window(rng, series, context, onset, int(raised or 0), stage))
            chosen.append(run)
    if len(windows) < 12:
        return None
    describer = Describer(graph, reference)
    evidence = CaseFeatures(*(part.astype(np.float16) for part in describer.describe(windows)))
    truth = np.stack([run.truth for run in chosen], axis=1)
    kinds, faults, sites = map(np.array, zip(*((run.kind, run.faults, run.site) for run in chosen), strict=True))
    return Cases(describer.layout, evidence, truth, kinds, faults, sites)
