"""A mission's channels, components and dependencies as arrays."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from satwarden.mission import Mission
from satwarden.units import plain

# The shipped weights know these by name. Any other type becomes a mixture of relations, estimated from its couplings.
KNOWN_TYPES = ("electrical", "thermal", "control", "mechanical", "data")
QUANTITIES = {
    "temperature": ("degc", "°c", "c", "k", "degf", "°f", "celsius", "kelvin"),
    "load": ("a", "ma", "ua", "μa", "w", "mw", "kw"),
    "voltage": ("v", "mv", "kv"),
}
FAR = 3  # dependencies. So many join nearly any two parts of a spacecraft, and a longer chain says no more than none


def quantity(unit: str | None) -> str | None:
    """The physical quantity that a unit measures, as far as diagnosis tells them apart."""
    if not unit:
        return None
    return next((name for name, units in QUANTITIES.items() if plain(unit).lower() in units), "other")


@dataclass(frozen=True)
class Graph:
    """Hypotheses are numbered: a fault of each component, then of each channel's sensor, then "unknown"."""

    channels: tuple[str, ...]
    quantities: tuple[str | None, ...]
    owners: tuple[int, ...]
    components: tuple[str, ...]
    subsystems: tuple[str | None, ...]
    dependencies: tuple[tuple[int, int, str], ...]  # source, target, type

    @staticmethod
    def of(mission: Mission, channels: Sequence[str], units: Mapping[str, str] | None = None) -> Graph:
        """`units` are the telemetry's own, which hold where the mission states none."""
        units = dict(units or {}) | {name: notes.unit for name, notes in mission.channels.items() if notes.unit}
        mission = mission.covering(channels)
        owners = mission.owners
        linked = {name for edge in mission.dependencies for name in (edge.source, edge.target)}
        watched = linked | {owners[channel] for channel in channels}
        # A component with no channel and no dependency can show no symptom.
        number = {name: n for n, name in enumerate(name for name in mission.components if name in watched)}
        edges = {(number[edge.source], number[edge.target], edge.type) for edge in mission.dependencies}
        return Graph(
            channels=tuple(channels),
            quantities=tuple(quantity(units.get(channel)) for channel in channels),
            owners=tuple(number[owners[channel]] for channel in channels),
            components=tuple(number),
            subsystems=tuple(mission.components[name].subsystem for name in number),
            dependencies=tuple(sorted(edge for edge in edges if edge[0] != edge[1])),
        )

    @property
    def hypotheses(self) -> int:
        return len(self.components) + len(self.channels) + 1

    @cached_property
    def owner(self) -> np.ndarray:
        return np.array(self.owners, int)

    @cached_property
    def blamed(self) -> np.ndarray:
        """The component that each hypothesis but "unknown" points at."""
        return np.concatenate([np.arange(len(self.components)), self.owner])

    @cached_property
    def members(self) -> list[list[int]]:
        members: list[list[int]] = [[] for _ in self.components]
        for channel, owner in enumerate(self.owners):
            members[owner].append(channel)
        return members

    @cached_property
    def parents(self) -> list[dict[int, str]]:
        return self._adjacent([(target, source, kind) for source, target, kind in self.dependencies])

    @cached_property
    def children(self) -> list[dict[int, str]]:
        return self._adjacent(self.dependencies)

    @cached_property
    def links(self) -> np.ndarray:
        """(links, 2) senders and receivers: one link each way between any two components that a dependency joins."""
        pairs = {pair for source, target, _ in self.dependencies for pair in ((source, target), (target, source))}
        return np.array(sorted(pairs), int).reshape(-1, 2)

    def channels_of(self, components: Sequence[int] | dict[int, str]) -> list[int]:
        return [channel for component in components for channel in self.members[component]]

    def upstream(self, component: int) -> list[int]:
        """The channels of a component's parents. A parent with none stands for its own parents."""
        parents = list(self.parents[component])
        hidden = [further for parent in parents if not self.members[parent] for further in self.parents[parent]]
        return self.channels_of([parent for parent in dict.fromkeys(parents + hidden) if parent != component])

    def routes(self, source: int) -> dict[int, tuple[int, ...]]:
        """A shortest chain of dependencies from `source` to each component that it can disturb."""
        found: dict[int, tuple[int, ...]] = {source: (source,)}
        frontier = deque([source])
        while frontier:
            here = frontier.popleft()
            for child in self.children[here].keys() - found.keys():
                found[child] = (*found[here], child)
                frontier.append(child)
        return found

    def tally(self, marked: np.ndarray) -> np.ndarray:
        """How many of the marked channels each component owns."""
        return np.bincount(self.owner[marked], minlength=len(self.components))

    def distance(self, alarmed: np.ndarray) -> np.ndarray:
        """For each known hypothesis, the fewest dependencies that lead from it to one of these channels.

        Each is at most `FAR`. A sensor disturbs nothing, but a wrong reading can make its neighbours look wrong.
        """
        steps = np.where(self.tally(alarmed) > 0, 0, FAR)
        for step in range(1, FAR):
            parents = [parent for child in np.flatnonzero(steps == step - 1) for parent in self.parents[child]]
            steps[parents] = np.minimum(steps[parents], step)
        return np.concatenate([steps, np.where(alarmed, 0, np.minimum(steps[self.owner] + 1, FAR))])

    def hypothesis(self, component: str | None, kind: str | None, channel: str | None) -> np.ndarray:
        """Which hypotheses agree with a label or verdict. What it leaves unsaid may be anything."""
        agrees = np.zeros(self.hypotheses, bool)
        if component not in self.components:
            agrees[-1] = True
            return agrees
        count, number = len(self.components), self.components.index(component)
        named = [c for c in self.members[number] if self.channels[c] == channel]
        if kind != "component":
            agrees[[count + c for c in named or self.members[number]]] = True
        agrees[number] = kind != "sensor" or not agrees.any()
        return agrees

    def _adjacent(self, edges: Sequence[tuple[int, int, str]]) -> list[dict[int, str]]:
        adjacent: list[dict[int, str]] = [{} for _ in self.components]
        for here, there, kind in edges:
            adjacent[here].setdefault(there, kind)
        return adjacent
