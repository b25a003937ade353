"""The orbit, the routine schedule, and what each command does to the spacecraft's switches."""

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from satwarden.simulator.spacecraft import AXIS_WHEELS, LOADS

ORBIT_S = 5700.0
SUNLIT_SHARE = 0.64  # an orbit begins at sunrise
MODES = ("SUN_POINTING", "SLEW", "IMAGING", "DOWNLINK", "SAFE")
SUN_POINTING, SLEW, IMAGING, DOWNLINK, SAFE = range(len(MODES))
_SLEW_S = 120.0


class Switches(NamedTuple):
    """Each is a whole number, or an array of them over satellites and time."""

    mode: Any = SUN_POINTING
    turn: Any = 0  # +1 while slewing away from the Sun, -1 while slewing back
    replaced_wheel: Any = 0  # the number of the wheel that the spare stands in for
    payload: Any = 1  # 0 once isolated
    radio: Any = 1
    heater: Any = 1
    preheat: Any = 0  # 1 while the heater is on whatever the thermostat says


_ROUTINE: dict[str, dict[str, int]] = {
    "SLEW_TO_TARGET": {"mode": SLEW, "turn": 1},
    "START_IMAGING": {"mode": IMAGING, "turn": 0},
    "START_DOWNLINK": {"mode": DOWNLINK, "turn": 0},
    "SLEW_TO_SUN": {"mode": SLEW, "turn": -1},
    "HOLD_SUN": {"mode": SUN_POINTING, "turn": 0},
}
COMMANDS: dict[str, dict[str, int]] = {
    **_ROUTINE,
    "ENTER_SAFE_MODE": {"mode": SAFE, "turn": 0},
    "EXIT_SAFE_MODE": {"mode": SUN_POINTING, "turn": 0},
    **{f"SPARE_FOR_{wheel.upper()}": {"replaced_wheel": n} for n, wheel in enumerate(AXIS_WHEELS, 1)},
    "STOW_SPARE_WHEEL": {"replaced_wheel": 0},
    **{f"ISOLATE_{load.upper()}": {load: 0} for load in LOADS},
    **{f"RESTORE_{load.upper()}": {load: 1} for load in LOADS},
    "PREHEAT_ON": {"preheat": 1},
    "PREHEAT_OFF": {"preheat": 0},
    "NO_OP": {},
}


def orbits_flown(time_s: np.ndarray, satellite: np.ndarray | int) -> np.ndarray:
    """Satellites are spread round the orbit by the golden ratio, which spaces any number of them well."""
    return time_s / ORBIT_S + satellite * 0.618034 % 1


def schedule(seed: int, satellite: int, after_s: float, until_s: float) -> list[tuple[float, str]]:
    """The routine commands due in an interval. Each orbit has its own seed, so any piece of time can be asked for."""
    first, last = orbits_flown(np.array([after_s, until_s]), satellite)
    planned = [
        (round(after_s + (orbit - first) * ORBIT_S + offset_s), command)
        for orbit in range(int(np.floor(first)), int(np.floor(last)) + 1)
        for offset_s, command in _orbit_plan(np.random.default_rng([seed, satellite, orbit % 2**32]))
    ]
    return [(time_s, command) for time_s, command in planned if after_s < time_s <= until_s]


def _orbit_plan(random: np.random.Generator) -> list[tuple[float, str]]:
    """Most orbits take a picture in daylight; some have a ground pass later, in daylight or in eclipse."""
    plan = []
    for activity, chance, window_s in (("START_IMAGING", 0.75, (300, 1700)), ("START_DOWNLINK", 0.6, (2700, 4700))):
        happens, start_s, length_s = random.random() < chance, random.uniform(*window_s), random.uniform(300, 600)
        if happens:
            times_s = start_s + np.cumsum([0, _SLEW_S, length_s, _SLEW_S])
            plan += list(zip(times_s.tolist(), ("SLEW_TO_TARGET", activity, "SLEW_TO_SUN", "HOLD_SUN"), strict=True))
    return plan


def obey(
    switches: Switches, due: list[tuple[float, str]], time_s: np.ndarray, lost: Container[tuple[float, str]] = ()
) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """The switches at each time, as (switch, time), and the commands to log: safe mode suspends the routine."""
    history, executed = [switches], []
    for when_s, command in sorted(due, key=lambda entry: entry[0]):
        if history[-1].mode != SAFE or command not in _ROUTINE:
            history.append(history[-1] if (when_s, command) in lost else history[-1]._replace(**COMMANDS[command]))
            executed.append((when_s, command))
    latest = np.searchsorted([when_s for when_s, _ in executed], time_s, side="right")
    return np.array(history).T[:, latest], executed
