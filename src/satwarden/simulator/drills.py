"""Commands beyond the routine, from which a model can learn what its procedures do."""

import numpy as np

from satwarden.simulator.flight import Simulator
from satwarden.simulator.operations import ORBIT_S, SUNLIT_SHARE, orbits_flown
from satwarden.simulator.spacecraft import AXIS_WHEELS, LOADS

UNDONE_BY = {
    **{f"SPARE_FOR_{wheel.upper()}": "STOW_SPARE_WHEEL" for wheel in AXIS_WHEELS},
    **{f"ISOLATE_{load.upper()}": f"RESTORE_{load.upper()}" for load in LOADS},
    "ENTER_SAFE_MODE": "EXIT_SAFE_MODE",
}
DRILL_EVERY_S = 5 * 3600


def plan_drills(simulator: Simulator, hours: float, commands: tuple[str, ...] = tuple(UNDONE_BY)) -> None:
    """About every five hours the first satellite practises one of these in turn, for a little over an orbit."""
    random = np.random.default_rng([simulator.seed, 1])
    for number in range(int(hours * 3600 / DRILL_EVERY_S)):
        command = commands[number % len(commands)]
        start_s = simulator.elapsed_s + number * DRILL_EVERY_S + round(ORBIT_S * random.uniform(1, 2))
        simulator.send(command, at_s=start_s)
        simulator.send(UNDONE_BY[command], at_s=start_s + round(ORBIT_S * random.uniform(1, 1.15)))


def plan_eclipse_commands(
    simulator: Simulator, hours: float, command: str, share: float = 1.0, at_sunrise: bool = False
) -> None:
    """The first satellite gets the command within 20 s of sunset, or of sunrise, in this share of its orbits."""
    random = np.random.default_rng([simulator.seed, 2, at_sunrise])
    first, last = orbits_flown(simulator.elapsed_s + np.array([0, hours * 3600]), 0)
    for orbit in np.arange(int(first), last) + (1 if at_sunrise else SUNLIT_SHARE):
        if random.random() < share and first < orbit < last:
            simulator.send(command, at_s=round(orbit * ORBIT_S + random.uniform(-20, 20)))
