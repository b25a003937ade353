"""Diagnosis on the project's simulator, none of whose data went into the shipped weights.

python -m benchmarks diagnosis accuracy [faults|parts|doubles|drift ...] [--faults N] [--days N] [--model FILE]
"""

import argparse
import time
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np

import satwarden
from satwarden import simulator
from satwarden.engine.state import Batch, start
from satwarden.engine.step import step
from satwarden.feedback import Verdict
from satwarden.models import diagnosis
from satwarden.models.diagnosis.probability_calibration import softmax
from satwarden.telemetry import microseconds

ONSET_S, END_S = 3000, 9000
COMPONENT_FAULTS = [
    (kind, [part for part in parts if part != "wheel_spare"])  # the spare is off, and cannot show a fault
    for kind, parts in simulator.COMPONENT_FAULTS.items()
]
THIN = {name for name, part in simulator.mission().components.items() if len(part.channels) == 1}


def draw_fault(rng, start_s):
    sensor = (rng.choice(simulator.SENSOR_FAULTS), list(simulator.SENSORS))
    kind, targets = sensor if rng.random() < 0.25 else COMPONENT_FAULTS[rng.integers(len(COMPONENT_FAULTS))]
    return simulator.Fault(
        str(kind), str(rng.choice(targets)), start_s, rng.uniform(0.2, 0.9), rng.choice([0, 0, 3000])
    )


def fly(model, flight, state=None):
    batch = Batch(flight.telemetry, flight.commands)
    state, output = step(model, state or start(model, "sat"), batch)
    return state, output


def campaign(model, count, seed, starts_s=(ONSET_S,)):
    """The labels and the engine's output for each of `count` faulty flights."""
    rng = np.random.default_rng(seed)
    for first in range(0, count, 100):
        fleet = simulator.Simulator(min(100, count - first), seed=seed + first)
        for satellite in range(min(100, count - first)):
            for start_s in starts_s:
                fleet.inject(draw_fault(rng, start_s + rng.uniform(0, 600)), satellite)
        for flight in fleet.advance(END_S):
            yield flight.labels, fly(model, flight)[1]


def first_incident(label, output, within=timedelta.max):
    """The last view of the first incident raised during the fault, up to so long after its alarm."""
    revisions = {
        each.id: each for each in output.changes if each.raised >= label.start and each.updated - each.raised <= within
    }
    return min(revisions.values(), key=lambda revision: revision.raised, default=None)


def top(found):
    return next(iter(found.components.items()))


def report(name, pairs, faults):
    """`pairs` holds the label and the diagnosis of each detected fault."""
    right = np.array([top(found)[0] == label.component for label, found in pairs])
    stated = np.array([top(found)[1] for _, found in pairs])
    thin = np.array([label.kind == "component" and label.component in THIN for label, _ in pairs])
    bins = np.array_split(np.argsort(stated), 10 if len(pairs) >= 500 else 5)
    figures = {
        "top1": right.sum() / faults,
        "top1 of detected": right.mean(),
        "sensor or real": np.mean([found.causes[0].kind == label.kind for label, found in pairs]),
        "ece": sum(abs((right - stated)[members].sum()) for members in bins) / len(pairs),
        "stated 90%": (stated >= 0.9).mean(),
        "of those wrong": 1 - right[stated >= 0.9].mean(),
        "conformal coverage": np.mean([label.component in found.conformal_set for label, found in pairs]),
        "unfamiliar": np.mean([found.unfamiliar for _, found in pairs]),
        "thin roots right": right[thin].mean() if thin.any() else np.nan,
        "thin roots": thin.sum(),
        "confidently wrong": (~right & (stated >= 0.9)).sum(),
        "second fault claimed": np.mean([bool(found.concurrent) for _, found in pairs]),
    }
    print(
        f"{name}: {len(pairs)} of {faults} detected;", ", ".join(f"{k} {v:.3f}" for k, v in figures.items()), flush=True
    )


@cache
def detected(path, count):
    """The label, the engine's output and the first incident of each fault that raised one."""
    flown = campaign(fitted(path), count, seed=1)
    return [(label, out, incident) for (label,), out in flown if (incident := first_incident(label, out))]


def faults(path, count):
    found = detected(path, count)
    pairs = [(label, incident.diagnosis) for label, _, incident in found]
    report("End to end", pairs, count)
    early = [(label, first_incident(label, out, timedelta(minutes=30)).diagnosis) for label, out, _ in found]
    report("30 minutes after the alarm", early, count)
    listed = [(len(i.channels), label.channel in i.channels) for label, _, i in found if label.kind == "sensor"]
    channels, named = np.mean(listed, axis=0)
    print(f"{len(listed)} failed sensors: {channels:.2f} channels listed on average, and the right one in {named:.2f}")
    errors_s = np.array([(incident.onset - label.start).total_seconds() for label, _, incident in found])
    near, too_early = np.mean(abs(errors_s) <= 120), np.mean(errors_s < -600)
    print(f"Onsets within 2 min {near:.2f}, and over 10 min early {too_early:.2f}")
    for kind in sorted({label.fault for label, _ in pairs}):
        own = [(label, found) for label, found in pairs if label.fault == kind]
        component = sum(top(found)[0] == label.component for label, found in own)
        told = sum(found.causes[0].kind == label.kind for label, found in own)
        print(f"  {kind}: of {len(own)}, right component {component}, sensor or real {told}")


def rediagnose(diagnoser, incident, trace, sample=False):
    onset = int(np.searchsorted(trace.time_us, microseconds(incident.onset)))
    symptoms = diagnoser.extend(diagnoser.open(trace[max(onset - 128, 0) : onset]), trace[onset:])
    # The incident's own list of channels rests on its diagnosis, and would give that away.
    implicated = (trace.scores[onset:] > 1).any(0)
    case = diagnoser.examine(symptoms, implicated, implicated & False)
    return symptoms, diagnoser.diagnose(case, diagnoser.start(), 1, sample)


def parts(path, count):
    """The worth of the graph, the faithfulness of the evidence, and the fast path, all on the same incidents."""
    model, rng = fitted(path), np.random.default_rng(0)
    cases = [(label, incident, out.trace) for label, out, incident in detected(path, count)]
    healthy, edges = [fly(model, simulator.simulate(48, seed=99))[1].trace], model.mission.dependencies
    names = list(model.mission.components)
    renamings = [dict(zip(names, rng.permutation(names).tolist(), strict=True)) for _ in range(2)]
    graphs = {
        "Declared edges": edges,
        "No edges": (),
        "Untyped edges": tuple(edge.model_copy(update={"type": "generic"}) for edge in edges),
        **{
            f"Shuffled edges {n}": tuple(
                e.model_copy(update={"source": to[e.source], "target": to[e.target]}) for e in edges
            )
            for n, to in enumerate(renamings, 1)
        },
    }
    for name, dependencies in graphs.items():
        mission = model.mission.model_copy(update={"dependencies": dependencies})
        diagnoser = diagnosis.fit(mission, model.channels, healthy, [], seed=0)
        report(name, [(label, rediagnose(diagnoser, incident, trace)[1]) for label, incident, trace in cases], count)
    faithfulness(model.diagnoser, cases, rng)
    fast_path(model.diagnoser, cases)


def faithfulness(diagnoser, cases, rng):
    falls, channels = [], np.array(diagnoser.graph.channels)
    for _, incident, trace in cases:
        symptoms, found = rediagnose(diagnoser, incident, trace, sample=True)
        cited = sorted((pair for path in found.paths for pair in path.channels), key=lambda pair: -pair[1])[:2]
        disturbed = list(dict.fromkeys([*incident.channels, *(name for name, _ in cited)]))
        chances = (rng.choice(pool, len(cited), replace=False) for pool in (channels, disturbed))
        heeded = [~np.isin(channels, gone) for gone in ([], [name for name, _ in cited], *chances)]
        evidence = diagnoser.describer.describe([symptoms] * 4, np.array(heeded))
        logits = diagnoser.logits(
            diagnoser.network.once(diagnoser.describer.layout, evidence), evidence, diagnoser.start()
        )
        posteriors = softmax(logits)
        leading = posteriors[posteriors[:, 0].argmax()]
        falls.append(leading[0] - leading[1:])
    cited, anywhere, among = np.mean(falls, axis=0)
    print(
        f"Fall of the leading cause without its two main channels {cited:.3f}; two at random {anywhere:.3f};", end=" "
    )
    print(f"two at random among the incident's {among:.3f}")


def fast_path(diagnoser, cases):
    agree, gaps, spent_s, nowhere = [], [], np.zeros(4), np.zeros(len(diagnoser.graph.channels), bool)

    def from_symptoms(symptoms, sample):
        return diagnoser.diagnose(diagnoser.examine(symptoms, ~nowhere, nowhere), diagnoser.start(), 1, sample)

    for _, incident, trace in cases:
        symptoms = rediagnose(diagnoser, incident, trace)[0]
        evidence, layout, marks = (
            diagnoser.describer.describe([symptoms]),
            diagnoser.describer.layout,
            [time.process_time()],
        )
        results = []
        for work, arguments in [
            (from_symptoms, (symptoms, False)),
            (from_symptoms, (symptoms, True)),
            (diagnoser.network.once, (layout, evidence)),
            (diagnoser.network.sample, (layout, evidence, 1)),
        ]:
            results.append(work(*arguments))
            marks.append(time.process_time())
        spent_s += np.diff(marks)
        name, probability = top(results[1])
        agree.append(top(results[0])[0] == name)
        gaps.append(abs(results[0].components.get(name, 0) - probability))
    fast, full, once, sampled = 1e3 * spent_s / len(cases)
    print(f"Fast path: same component {np.mean(agree):.3f}, mean gap in probability {np.mean(gaps):.3f};", end=" ")
    print(f"CPU ms, whole diagnosis {fast:.1f} against {full:.1f}, network alone {once:.2f} against {sampled:.2f}")


def doubles(path, count):
    model, count = fitted(path), count // 10
    for name, starts_s in {"together": (ONSET_S, ONSET_S), "an hour apart": (ONSET_S - 1200, ONSET_S + 2400)}.items():
        named = []
        for labels, output in campaign(model, count, seed=3, starts_s=starts_s):
            latest = {change.id: change.diagnosis for change in output.changes}.values()
            answers = {cause.component for found in latest for cause in (found.causes[0], *found.concurrent)}
            if len(truth := {label.component for label in labels}) == 2:
                named.append(len(truth & answers))
        print(f"Two faults {name}: of {len(named)}, neither, one and both named", np.bincount(named, minlength=3))


def drift(days, cadence_s=60, swings_a_year=0.1, probes_a_day=2):
    """One ageing satellite. Faults strike copies of it, and the verdict on each goes back to the original."""
    healthy = simulator.simulate(24 * 14, cadence_s=cadence_s)
    model = satwarden.fit(healthy.telemetry, simulator.mission(), healthy.commands)
    craft = simulator.Simulator(seed=5, cadence_s=cadence_s, sensor_drift=swings_a_year)
    rng, state, pairs = np.random.default_rng(4), None, []
    for probe in range(days * probes_a_day):
        state = fly(model, craft.advance(86_400 / probes_a_day)[0], state)[0]
        copy = craft.branch()
        copy.inject(draw_fault(rng, craft.elapsed_s + 600))
        (flight,) = copy.advance(4 * 3600)
        if incident := first_incident(label := flight.labels[0], fly(model, flight, state)[1]):
            pairs.append((probe, label, incident.diagnosis))
            verdict = Verdict(incident=str(probe), component=label.component)
            diagnosis_state = model.diagnoser.hear(state.tracking.diagnosis_state, incident.diagnosis, verdict)
            state = replace(state, tracking=replace(state.tracking, diagnosis_state=diagnosis_state))
    third = days * probes_a_day / 3
    for n in range(3):
        report(f"Drift, third {n + 1}", [p[1:] for p in pairs if p[0] // third == n], round(third))
    report("Drift, all", [pair[1:] for pair in pairs], days * probes_a_day)
    before, after = model.diagnoser.start(), state.tracking.diagnosis_state
    print(f"Temperature went from {before.temperature:.2f} to {after.temperature:.2f}")


@cache
def fitted(path):
    if path and path.exists():
        return satwarden.load(path)
    healthy = simulator.simulate(48)
    model = satwarden.fit(healthy.telemetry, simulator.mission(), healthy.commands)
    if path:
        model.save(path)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="*", default=["faults", "parts", "doubles", "drift"])
    parser.add_argument("--faults", type=int, default=200, help="doubles takes a tenth as many pairs")
    parser.add_argument("--days", type=int, default=182, help="of drift")
    parser.add_argument("--model", type=Path, help="kept here between runs")
    options = parser.parse_args()
    for study in (faults, parts, doubles):
        if study.__name__ in options.studies:
            study(options.model, options.faults)
    if "drift" in options.studies:
        drift(options.days)
