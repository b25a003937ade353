"""What makes diagnosis hard in flight: wear, few instruments, a wrong graph, passes, and brief or double faults."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from satwarden.mission import Mission
from tools.pretraining.plant import Plant


@dataclass(frozen=True)
class Hardships:
    """Of one system. The defaults are none."""

    thinned: float = 0.0  # the share of components that keep one instrument at most
    miswired: float = 0.0  # the share of dependencies that join the wrong components
    passes: bool = False
    passing: float = 0.0  # the share of faults that end by themselves
    doubles: float = 0.0  # the share of runs with two faults
    worn: float = 0.0  # the largest severity of the wear that every part has gained since the healthy runs

    @staticmethod
    def draw(rng: np.random.Generator) -> Hardships:
        thinned = rng.choice([0, 0.25, 0.5], p=[0.6, 0.25, 0.15])
        miswired = rng.choice([0, 0.3, 1], p=[0.74, 0.1, 0.16])
        worn = np.exp(rng.uniform(np.log(0.004), np.log(0.05))) * (rng.random() < 0.6)
        return Hardships(thinned, miswired, passes=rng.random() < 0.15, passing=0.15, doubles=0.12, worn=worn)

    def wear(self, plant: Plant, healthy: int) -> np.ndarray:
        """(possible faults, runs): severities that stand from the start, in all but the first `healthy` runs.

        A spacecraft has aged since its model was fitted, or is a sibling. What was so before is not to be blamed.
        """
        graded = np.array([fault.graded for fault in plant.faults])
        sizes = plant.rng.uniform(-self.worn, self.worn, len(graded)) * graded if self.worn else 0 * graded
        return np.outer(sizes, np.arange(plant.runs) >= healthy)

    def thin_out(self, plant: Plant) -> None:
        """Faults are also made likelier in components with few instruments, where only the graph can tell."""
        if not self.thinned:
            return
        allowed = {name: int(plant.chance(0.85)) for name in plant.components if plant.chance(self.thinned)}
        fitted, kept = Counter[str | None](), []
        for place in plant.rng.permutation(len(plant.instruments)):
            owner = plant.instruments[place].component
            if owner not in allowed or fitted[owner] < allowed[owner]:
                fitted[owner] += 1
                kept.append(plant.instruments[place])
        plant.instruments = kept
        plant.faults = [replace(f, weight=f.weight * (2 if fitted[f.component] == 1 else 1)) for f in plant.faults]

    def miswire(self, rng: np.random.Generator, mission: Mission) -> Mission:
        if not self.miswired:
            return mission
        other = dict(zip(mission.components, rng.permutation(list(mission.components)).tolist(), strict=True))
        edges = [
            edge.model_copy(update={"source": other[edge.source], "target": other[edge.target]})
            if rng.random() < self.miswired
            else edge
            for edge in mission.dependencies
        ]
        return mission.model_copy(update={"dependencies": tuple(edges)})

    def lasting(self, rng: np.random.Generator, frames: int) -> int:
        """For how many of these frames a fault is present."""
        passing = self.passing and rng.random() < self.passing
        return min(int(np.exp(rng.uniform(np.log(8), np.log(200)))), frames) if passing else frames

    def heard(self, rng: np.random.Generator, frames: int) -> list[slice]:
        """The stretches that reach the ground. The first starts at once."""
        if not self.passes:
            return [slice(0, frames)]
        stretches, first = [], 0
        while first < frames:
            stretches.append(slice(first, min(first + int(rng.uniform(20, 70)), frames)))
            first = stretches[-1].stop + int(rng.uniform(60, 250))
        return stretches
