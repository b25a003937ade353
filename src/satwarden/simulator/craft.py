"""One simulated satellite: it obeys its commands, and its sensors read the truth with their errors."""

import numpy as np

from satwarden.simulator.faults import Fault
from satwarden.simulator.operations import Switches, obey, schedule
from satwarden.simulator.physics import DISTURBANCES
from satwarden.simulator.spacecraft import SENSORS


class Craft:
    """What belongs to one satellite alone: its switches, its faults and its sensors' errors."""

    _noise, _resolution, _swing = np.array([(s.noise, s.resolution, s.swing) for s in SENSORS.values()]).T[:, :, None]

    def __init__(self, number: int, seed: int) -> None:
        self.number, self.seed = number, seed
        factory = np.random.default_rng(number)  # the hardware is the same under every seed
        self.build = factory.uniform(-1, 1)
        self.drift_a_second = self._swing * factory.normal(size=self._swing.shape) / (365.25 * 86_400)
        self.random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))
        self.switches = Switches()
        self.faults: list[Fault] = []
        self.uplinked: list[tuple[float, str]] = []
        self.lost: set[tuple[float, str]] = set()
        self.stuck_at: dict[Fault, float] = {}

    def steer(self, after_s: float, time_s: np.ndarray) -> tuple[np.ndarray, list[tuple[float, str]]]:
        due = schedule(self.seed, self.number, after_s, time_s[-1])
        due += [(at_s if at_s > after_s else time_s[0], name) for at_s, name in self.uplinked if at_s <= time_s[-1]]
        switches, executed = obey(self.switches, due, time_s, self.lost)
        self.switches = Switches(*switches[:, -1].tolist())
        self.uplinked = [(at_s, name) for at_s, name in self.uplinked if at_s > time_s[-1]]
        return switches, executed

    def draw_noise(self, frames: int) -> np.ndarray:
        """Drawn frame by frame, so that the numbers are the same however time is cut."""
        return self.random.standard_normal((frames, len(SENSORS) + DISTURBANCES)).T

    def read(self, truth: np.ndarray, noise: np.ndarray, time_s: np.ndarray, drift: float) -> np.ndarray:
        readings = truth + self._noise * noise + drift * self.drift_a_second * time_s
        for fault in self.faults:
            if fault.in_sensor and (active := fault.active(time_s)).any():
                row = list(SENSORS).index(fault.target)
                if fault.type == "stuck":
                    readings[row, active] = self.stuck_at.setdefault(fault, readings[row, active][0])
                else:
                    readings[row] = fault.misread(readings[row], noise[row], time_s)
        # Dividing by a whole number gives 0.3, where multiplying by 0.1 gives 0.30000000000000004. Adding 0 drops -0.
        return np.rint(readings / self._resolution) / np.rint(1 / self._resolution) + 0.0
