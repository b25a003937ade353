"""What the graph adds where a failed unit has a single channel, and mostly shows in its neighbours.

python -m benchmarks diagnosis thin-roots [--faults N]

The project's simulator keeps one channel of each unit: its thermometer, if it has one. The battery, the bus, the
radiator and the attitude control keep all of theirs. The same faults are flown with the dependencies and without them.
"""

import argparse
from dataclasses import replace

import numpy as np

import satwarden
from benchmarks.diagnosis.accuracy import COMPONENT_FAULTS, END_S, ONSET_S, first_incident, fly, report
from satwarden import simulator

SHARED = ("battery", "power_bus", "radiator", "attitude_control")
FAULTS = [(kind, part) for kind, parts in COMPONENT_FAULTS for part in parts if part not in SHARED]
DROPPED = [
    channel
    for name, part in simulator.mission().components.items()
    for channel in part.channels
    if name not in SHARED and len(part.channels) > 1 and not channel.endswith("_temp")
]


def thinned(flight):
    return replace(flight, telemetry=replace(flight.telemetry, frame=flight.telemetry.frame.drop(DROPPED)))


def thinned_mission(linked):
    mission = simulator.mission()
    components = {
        name: part.model_copy(update={"channels": tuple(each for each in part.channels if each not in DROPPED)})
        for name, part in mission.components.items()
    }
    notes = {name: note for name, note in mission.channels.items() if name not in DROPPED}
    dependencies = mission.dependencies if linked else ()
    return mission.model_copy(update={"components": components, "channels": notes, "dependencies": dependencies})


def faulty_flights(count, seed):
    rng, fleet = np.random.default_rng(seed), simulator.Simulator(count, seed=seed)
    for satellite in range(count):
        kind, part = FAULTS[rng.integers(len(FAULTS))]
        start_s, size, ramp_s = ONSET_S + rng.uniform(0, 600), rng.uniform(0.2, 0.9), rng.choice([0, 0, 3000])
        fleet.inject(simulator.Fault(kind, part, start_s, size, ramp_s), satellite)
    return [thinned(flight) for flight in fleet.advance(END_S)]


def study(count):
    healthy, flights = thinned(simulator.simulate(48)), faulty_flights(count, seed=1)
    for name, linked in {"Declared edges": True, "No edges": False}.items():
        model = satwarden.fit(healthy.telemetry, thinned_mission(linked), healthy.commands)
        found = [(flight.labels[0], first_incident(flight.labels[0], fly(model, flight)[1])) for flight in flights]
        report(name, [(label, incident.diagnosis) for label, incident in found if incident], count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    study(parser.parse_args().faults)
