"""Autonomy on the simulator: the risk-coverage curve, and the default gates on flights that did not choose them.

    python -m benchmarks response autonomy curve --faults 500       # seeds from 10,000
    python -m benchmarks response autonomy faults --faults 1000     # seeds from 20,000
    python -m benchmarks response autonomy healthy --days 300       # seeds from 30,000
    python -m benchmarks response autonomy loop --faults 40         # seeds from 40,000, in closed loop
    python -m benchmarks response autonomy sensors --faults 200     # seeds from 50,000

Until a flight's first order, an open loop is the same as a closed one, so all but `loop` use the engine alone.
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
from scipy.stats import beta

import satwarden
from satwarden import audit, simulator
from satwarden.autonomy import recheck, rehearsal
from satwarden.engine.planner import Situation
from satwarden.engine.planner.gates import doubts
from satwarden.engine.planner.history import would_send
from satwarden.engine.state import Batch, start
from satwarden.engine.step import step
from satwarden.incident import Incident
from satwarden.policy import Gates
from satwarden.simulator.flight import START

SEVERE = 0.7  # a fault's size
WATCHED_S = 3 * 3600  # after a fault begins
OPEN = {"confidence": 0, "entropy": 99, "epistemic": 99, "explained": 0, "dwell_s": 0}
MISSION = rehearsal.autonomous_mission()
COVERED = {cause for procedure in MISSION.policy.procedures for cause in procedure.unattended}


@dataclass(frozen=True)
class Trial:
    fault: simulator.Fault
    revisions: list[Incident]

    @property
    def began(self):
        return START + timedelta(seconds=self.fault.start_s)


def draw_fault(seed):
    """Three in four strike a component and the rest a sensor, whether or not the policy covers them."""
    random = np.random.default_rng(seed)
    if random.random() < 0.75:
        pairs = [(kind, target) for kind, targets in simulator.COMPONENT_FAULTS.items() for target in targets]
        kind, target = pairs[random.integers(len(pairs))]
    else:
        kind, target = str(random.choice(simulator.SENSOR_FAULTS)), str(random.choice(list(simulator.SENSORS)))
    start_s, ramp_s = 3600 + random.uniform(0, simulator.ORBIT_S), float(random.choice([0, 1800]))
    return simulator.Fault(kind, target, start_s, size=random.uniform(0.1, 1), ramp_s=ramp_s)


def revisions_of(model, flight):
    batch = Batch(flight.telemetry, flight.commands)
    return step(model, start(model, "sat"), batch)[1].changes


def draw_misreading(seed):
    """The sensor faults that most resemble real ones, on the components that the policy covers."""
    random = np.random.default_rng(seed)
    channels = [name for name, sensor in simulator.SENSORS.items() if sensor.component in COVERED]
    kind, target = str(random.choice(["bias", "drift", "gain"])), str(random.choice(channels))
    return replace(draw_fault(seed), type=kind, target=target)


def trials(model, seeds, draw=draw_fault):
    for seed in seeds:
        fault = draw(seed)
        yield Trial(fault, revisions_of(model, simulator.simulate((fault.start_s + WATCHED_S) / 3600, seed, [fault])))


def with_gates(mission, **gates):
    return mission.model_copy(update={"policy": mission.policy.model_copy(update={"gates": Gates(**gates)})})


def first_order(revisions, mission):
    """The first view that would act. Gates stricter than those under which the views were made are applied here."""
    for revision, procedure in would_send(mission.policy, revisions):
        lasted = (revision.updated - revision.raised).total_seconds() >= mission.policy.gates.dwell_s
        if lasted and not doubts(mission, Situation(revision, regime_confidence_before=1)):
            return revision.updated, procedure
    return None


def is_right(trial, when, procedure):
    return when >= trial.began and not trial.fault.in_sensor and trial.fault.target in procedure.unattended


def is_severe(fault):
    return fault.size >= SEVERE and not fault.in_sensor and fault.target in COVERED


def score(flown, orders):
    """`orders` holds each trial's first (time, procedure), or None."""
    acted = [(trial, *order) for trial, order in zip(flown, orders, strict=True) if order]
    right = [(trial, when) for trial, when, procedure in acted if is_right(trial, when, procedure)]
    wrong, severe = len(acted) - len(right), sum(is_severe(trial.fault) for trial in flown)
    handled = sum(is_severe(trial.fault) for trial, _ in right)
    bound = beta.ppf(0.95, wrong + 1, len(right)) if right else 1
    delay_min = np.median([(when - trial.began).total_seconds() / 60 for trial, when in right] or [np.nan])
    return (
        f"{len(acted):4} actions, {wrong:3} wrong ({wrong / max(len(acted), 1):5.1%}; 95% bound {bound:5.1%}), "
        f"severe handled {handled:3}/{severe} ({handled / max(severe, 1):4.0%}), median delay {delay_min:3.0f} min"
    )


def curve(model, options):
    flown = list(trials(model.with_mission(with_gates(model.mission, **OPEN)), range(10_000, 10_000 + options.faults)))
    settings = {"open": OPEN}
    settings |= {f"confidence {p}": {"confidence": p} for p in (0.5, 0.8, 0.9, 0.93, 0.95, 0.96, 0.97, 0.98, 0.99)}
    settings |= {f"dwell_s {s}": {"dwell_s": s} for s in (0, 300, 600, 1200, 2400)}
    settings |= {f"without {name}": {name: OPEN[name]} for name in ("entropy", "epistemic", "explained")}
    for name, gates in settings.items():
        mission = with_gates(model.mission, **gates)
        print(f"{name:22}", score(flown, [first_order(trial.revisions, mission) for trial in flown]))


def faults(model, options):
    flown = list(trials(model, range(20_000, 20_000 + options.faults)))
    orders = [first_order(trial.revisions, model.mission) for trial in flown]
    print(score(flown, orders))
    severe, handled = Counter(), Counter()
    for trial, order in zip(flown, orders, strict=True):
        if order and not is_right(trial, *order):
            print(f"wrong: {order[1]} for {trial.fault.type} of {trial.fault.target}, size {trial.fault.size:.2f}")
        if is_severe(trial.fault):
            severe[trial.fault.type] += 1
            handled[trial.fault.type] += bool(order and is_right(trial, *order))
    print("severe handled:", ", ".join(f"{kind} {handled[kind]}/{count}" for kind, count in severe.items()))


def sensors(model, options):
    flown = trials(model, range(50_000, 50_000 + options.faults), draw_misreading)
    acted = [trial.fault for trial in flown if first_order(trial.revisions, model.mission)]
    print(f"{len(acted)} of {options.faults} failed sensors led to an action", *acted, sep="\n")


def healthy(model, options):
    """Counts what the planner would send, before any gate on the ground. Flights last ten days each."""
    incidents = actions = 0
    for day in range(0, options.days, 10):
        revisions = revisions_of(model, simulator.simulate(24 * min(10, options.days - day), 30_000 + day))
        incidents += len({each.id for each in revisions})
        actions += len({each.id for each in revisions if any(action.status == "unattended" for action in each.actions)})
        print(
            f"{min(day + 10, options.days)} healthy days: {incidents} incidents, {actions} unattended actions",
            flush=True,
        )


def loop(model, options):
    """Severe faults that the policy covers, flown on for five hours, long enough for a second order to show."""
    seeds = [seed for seed in range(40_000, 50_000) if is_severe(draw_fault(seed))][: options.faults]
    flown, firsts, results = [], [], Counter()
    for seed in seeds:
        spacecraft, fault = simulator.Simulator(seed=seed), draw_fault(seed)
        spacecraft.inject(fault)
        with tempfile.TemporaryDirectory() as folder:
            logged = rehearsal.rehearse(Path(folder, "run"), model, spacecraft, fault.start_s / 3600 + 5)
            with audit.read_store(Path(folder, "run")) as store:
                results["further orders"] += max(recheck(store) - 1, 0)
        flown.append(Trial(fault, []))
        firsts.append(next(((each.decided, each.procedure) for each in logged if each.kind == "intent"), None))
        results.update(each.result for each in logged if each.kind == "outcome")
    print(score(flown, firsts), dict(results), sep="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (curve, faults, sensors, healthy, loop)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--model", type=Path, help="kept here between parts; fitted if the file is absent")
    options = parser.parse_args()
    if options.model and options.model.exists():
        model = satwarden.load(options.model).with_mission(MISSION)
    else:
        model = rehearsal.learn()
        if options.model:
            model.save(options.model)
    began_s = time.process_time()
    parts[options.part](model, options)
    print(f"{time.process_time() - began_s:.0f} CPU s")
