"""The true value of every channel over a piece of time, as arrays of (satellite, time).

Causes flow one way, from attitude to loads to heat to the battery, and all memory lies in first-order lags and running
sums. So whole arrays are computed at once, with no loop over time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.signal import lfilter

from satwarden.simulator.operations import DOWNLINK, IMAGING, SAFE, SUNLIT_SHARE, Switches
from satwarden.simulator.spacecraft import WHEELS

DISTURBANCES = 4  # a random torque on each axis, and the Earth's albedo
_BUS_V = 28.0
_BATTERY_AH = 6.0
_YEAR_S = 365.25 * 86_400


@dataclass
class Piece:
    """What drives the spacecraft over a piece of time, and the values worked out so far."""

    step_s: float
    orbits: np.ndarray
    switches: Switches
    disturbances: np.ndarray  # (DISTURBANCES, satellite, time), white with unit variance
    build: np.ndarray  # (satellite, 1): how far each differs from the design, from -1 to 1
    age_s: np.ndarray
    fault: Callable[[str, str], np.ndarray | float]  # the strength of a fault type in a component
    memory: dict[str, np.ndarray]  # each state at the end of the piece before; updated in place
    values: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def sunlit(self) -> np.ndarray:
        return self.orbits % 1 < SUNLIT_SHARE

    def wear(self, a_year: float) -> np.ndarray:
        return a_year * self.age_s / _YEAR_S

    def lag(self, name: str, target: np.ndarray, time_constant_s: float) -> np.ndarray:
        kept = np.exp(-self.step_s / time_constant_s)
        before = self.memory.get(name, target.mean(axis=1, keepdims=True))
        return self._remember(name, lfilter([1 - kept], [1, -kept], target, zi=kept * before)[0])

    def wander(self, source: int, time_constant_s: float) -> np.ndarray:
        """A slow random signal whose variance is 1 at any cadence."""
        kept = np.exp(-self.step_s / time_constant_s)
        kicks = self.disturbances[source] * np.sqrt((1 + kept) / (1 - kept))
        return self.lag(f"wander_{source}", kicks, time_constant_s)

    def latch(self, name: str, on: np.ndarray, off: np.ndarray) -> np.ndarray:
        """A switch that keeps its position until told otherwise."""
        last_told = np.maximum.accumulate(np.where(on | off, np.arange(on.shape[1]), -1), axis=1)
        told = np.take_along_axis(on, last_told, axis=1)
        return self._remember(name, np.where(last_told < 0, self.memory.get(name, False), told))

    def fill(self, name: str, gains: np.ndarray) -> np.ndarray:
        """A running sum that starts at 1, and spills whatever would take it higher."""
        total = self.memory.get(name, 1.0) + np.cumsum(gains, axis=1)
        return self._remember(name, total - np.maximum.accumulate(np.maximum(total - 1, 0), axis=1))

    def _remember(self, name: str, series: np.ndarray) -> np.ndarray:
        self.memory[name] = series[:, -1:].copy()
        return series


def true_values(piece: Piece) -> dict[str, np.ndarray]:
    for subsystem in (_attitude, _loads, _heat, _power):
        subsystem(piece)
    return piece.values


def _attitude(piece: Piece) -> None:
    rate = piece.lag("rate", 0.5 * piece.switches.turn, 15)
    axes = np.array([_axis_speed_rpm(piece, axis, rate) for axis in range(3)])
    replaced = piece.switches.replaced_wheel
    taken_over = np.choose(replaced, [0, *axes])
    demands = [*(axes[axis] * (replaced != axis + 1) for axis in range(3)), taken_over]
    shaking = np.sum([_wheel(piece, wheel, demand) for wheel, demand in zip(WHEELS, demands, strict=True)], axis=0)
    # In safe mode the Sun sensors steer, and the star tracker is out of the loop.
    fogging = piece.fault("optics_fogging", "star_tracker")
    blindness = 170 * fogging * (piece.switches.mode != SAFE)
    piece.values["tracker_stars"] = (24 - 3 * piece.sunlit - 16 * abs(rate)) * (1 - 0.85 * fogging)
    piece.values["body_rate"] = abs(rate)
    piece.values["pointing_error"] = piece.lag("pointing", 14 + 110 * abs(rate) + shaking + blindness, 25)


def _axis_speed_rpm(piece: Piece, axis: int, rate: np.ndarray) -> np.ndarray:
    """A wheel holds a bias, soaks up the torque that cycles with the orbit, and turns the body."""
    cycle = 300 * np.sin(2 * np.pi * (piece.orbits + axis / 3))
    bias = (2200, -1900, 1700)[axis] * (1 - 0.4 * piece.lag(f"unloading_{axis}", piece.switches.mode == SAFE, 300))
    return bias + cycle + (1100, 700, -900)[axis] * rate + 25 * piece.wander(axis, 400)


def _wheel(piece: Piece, wheel: str, demand_rpm: np.ndarray) -> np.ndarray:
    """Sets a wheel's speed and power, and returns the pointing error that it adds."""
    friction, weakness = piece.fault("bearing_friction", wheel), piece.fault("motor_weakness", wheel)
    imbalance, powered = piece.fault("rotor_imbalance", wheel), demand_rpm != 0
    speed_rpm = piece.lag(f"{wheel}_speed", demand_rpm * (1 - 0.4 * weakness), 10)
    spin = abs(speed_rpm) / 2000
    drag_w = 1.3 * spin * (1 + 0.03 * piece.build + piece.wear(0.05) + 5 * friction + 0.5 * imbalance)
    piece.values[f"{wheel}_speed"] = speed_rpm
    piece.values[f"{wheel}_power"] = powered * (1.1 + drag_w + 1.5 * abs(piece.switches.turn) + 1.5 * weakness)
    return powered * (spin * (1.5 + 70 * friction) + 150 * imbalance * spin**2 + 120 * weakness)


def _loads(piece: Piece) -> None:
    mode, values = piece.switches.mode, piece.values
    payload_on = piece.switches.payload * (mode != SAFE)
    imaging, sending = payload_on * (mode == IMAGING), piece.switches.radio * (mode == DOWNLINK)
    wear = piece.fault("amplifier_wear", "radio")
    radio_idle_a = piece.switches.radio * (0.1 + 1.6 * piece.fault("short_circuit", "radio"))
    values["payload_current"] = payload_on * (0.08 + 1.8 * piece.fault("short_circuit", "payload")) + 0.7 * imaging
    values["radio_current"] = radio_idle_a + 0.8 * sending * (1 + 0.4 * wear)
    values["radio_output"] = 6 * sending * (1 + 0.02 * piece.build - 0.7 * wear)
    values["computer_current"] = 0.3 + 0.08 * imaging + 0.05 * sending + 0.5 * piece.fault("latch_up", "computer")


def _heat(piece: Piece) -> None:
    values = piece.values
    heat_w = {unit: _BUS_V * values[f"{unit}_current"] for unit in ("radio", "payload", "computer")}
    heat_w["radio"] = heat_w["radio"] - values["radio_output"]
    inside_w = sum(heat_w.values())
    coating = 1 + piece.wear(0.03) + 1.2 * piece.fault("coating_degradation", "radiator")
    sunshine = piece.sunlit * (1 + 0.03 * piece.wander(3, 900))
    radiator = piece.lag("radiator", -32 + coating * (24 * sunshine + 0.4 * inside_w) + piece.build, 700)
    structure = piece.lag("structure", 20 + 0.75 * radiator + 0.1 * inside_w, 600)
    values |= {"radiator_temp": radiator, "structure_temp": structure}
    values["array_temp"] = piece.lag("array", -55 + 120 * sunshine, 350)

    cooling = 1 + 3 * piece.fault("cooling_loss", "payload")
    units = {"radio": (1.1, 300), "payload": (0.7 * cooling, 450), "computer": (1.5, 400)}  # K/W, seconds
    for unit, (resistance, time_constant_s) in units.items():
        values[f"{unit}_temp"] = piece.lag(unit, structure + resistance * heat_w[unit], time_constant_s)
    for wheel in WHEELS:
        values[f"{wheel}_temp"] = piece.lag(wheel, structure + 4 * values[f"{wheel}_power"], 800)

    thermostat = piece.latch("thermostat", on=structure < 12, off=structure > 13.5)
    thermostat = np.maximum(thermostat, piece.switches.preheat)
    duty = np.maximum(thermostat, piece.fault("heater_stuck_on", "heater")) * (1 - piece.fault("heater_open", "heater"))
    values["heater_current"] = 0.3 * duty * piece.switches.heater


def _power(piece: Piece) -> None:
    values, mode = piece.values, piece.switches.mode
    loads_a = sum(values[f"{unit}_current"] for unit in ("radio", "payload", "computer", "heater"))
    bus_a = 0.25 + loads_a + np.sum([values[f"{wheel}_power"] for wheel in WHEELS], axis=0) / _BUS_V
    sag = piece.fault("regulator_sag", "power_bus")
    values["bus_voltage"] = _BUS_V + 0.2 - 0.15 * bus_a - sag * (1.2 + 0.4 * bus_a)
    values["bus_current"] = bus_a * _BUS_V / values["bus_voltage"]

    facing = piece.lag("facing", 1 - 0.3 * (mode == IMAGING) - 0.2 * (mode == DOWNLINK), 40)
    health = (1 + 0.02 * piece.build - piece.wear(0.025)) * (1 - 0.6 * piece.fault("string_loss", "solar_array"))
    efficiency = 1 - 0.001 * (values["array_temp"] - 25) - 1e-4 * values["pointing_error"]
    values["array_current"] = 3.4 * piece.sunlit * facing * health * efficiency
    _battery(piece, values["array_current"] - values["bus_current"] * (1.05 + 0.3 * sag))


def _battery(piece: Piece, surplus_a: np.ndarray) -> None:
    values = piece.values
    capacity_as = 3600 * _BATTERY_AH * (1 - piece.wear(0.03)) * (1 - 0.7 * piece.fault("capacity_loss", "battery"))
    charge = np.maximum(piece.fill("charge", surplus_a * piece.step_s / capacity_as), 0)
    current_a = np.where(charge < 1 - 1e-9, surplus_a, 0)  # the regulator sheds what a full battery cannot take
    resistance = 0.15 * (1 + piece.wear(0.05) + 8 * piece.fault("cell_resistance", "battery"))
    heat_w = _BUS_V * values["heater_current"] + resistance * current_a**2
    values["battery_charge"] = 100 * charge
    values["battery_current"] = current_a
    values["battery_voltage"] = 26.4 + 6.6 * charge + resistance * current_a
    values["battery_temp"] = piece.lag("battery", values["structure_temp"] - 3 + 1.2 * heat_w, 1200)
