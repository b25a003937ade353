"""The diagnosis network's systems, with their faults run through the true dynamics."""

import numpy as np

from tools.pretraining.plant import Fault, Instrument, Plant, Term
from tools.pretraining.prior import sensors, waveforms
from tools.pretraining.prior.dice import Dice, rounded
from tools.pretraining.prior.draft import Draft, Episode, Order
from tools.pretraining.prior.faults import Troubles, course, schedule, spoil
from tools.pretraining.prior.spacecraft import RUN_ROWS
from tools.pretraining.systems import build_network, build_switchboard, build_vehicle

_MISREADINGS = {"step": 5, "ramp": 4, "gain": 4, "noise": 3, "flat": 3, "dropouts": 1.5, "spikes": 1, "sluggish": 0.7}
TROUBLES = Troubles(
    _MISREADINGS, brief=0.05, lengths=(180, 1100), widespread=0, sizes=(0.02, 1), endless=0.2, local=0.15, apart=750
)
SENSOR_SHARE = 0.3
_WARM_UP = 350  # frames


def physical(dice: Dice, order: Order) -> Draft:
    """Stretches are simulated side by side: those of the training, the runs in health, and the runs with faults."""
    pieces = -(-order.training // RUN_ROWS)
    stretches = pieces + order.runs
    plant = _plant(dice, order, stretches)
    spans = [range(order.training)]
    spans += [range(start, start + RUN_ROWS) for start in order.training + RUN_ROWS * np.arange(order.runs)]
    episodes, misreadings, (healthy, faulty) = _fly(dice, plant, spans, pieces)

    # The pieces of the training are of equal length, and hours lie between any two stretches.
    breaks = [order.training * piece // pieces for piece in range(1, pieces)]
    rows, cadence_s = spans[-1].stop, dice.pick({1: 1, 2: 1, 5: 2, 10: 4, 20: 1, 30: 1})
    steps = np.ones(rows)
    steps[[*breaks, *(run.start for run in spans[1:])]] = dice.integers(300, 6000, stretches - 1)
    quality, ageing = dice.between(0.4, 2.5), dice.pick({0: 4, 0.01: 3, 0.04: 2})
    for place, instrument in enumerate(plant.instruments[: order.channels]):
        if not instrument.discrete:
            healthy[place], faulty[place] = _read(
                dice, instrument, healthy[place], faulty[place], spans, quality, ageing
            )
    unrelated = waveforms.flags(dice, order.channels + order.context - len(healthy), rows)
    context = np.concatenate([healthy[order.channels :], unrelated])
    draft = Draft(cadence_s * steps.cumsum(), healthy[: order.channels], context, spans, episodes, breaks, lawful=True)
    draft.faulty = faulty[: order.channels]
    for start, stop in misreadings:
        spoil(dice, draft, TROUBLES, start, stop)
    return draft


def _plant(dice: Dice, order: Order, stretches: int) -> Plant:
    """With just the instruments ordered, and a second copy of each run's surroundings."""
    while True:
        networks = 0.12 if order.context else 0.3
        build = dice.pick({build_vehicle: 1, build_network: networks, build_switchboard: 0.05})
        plant = Plant(dice, _WARM_UP + RUN_ROWS, stretches, 1.0 if dice.chance(0.4) else dice.between(0.3, 1.2))
        build(plant)
        fitted = [instrument for instrument in plant.instruments if instrument.component]
        if len(fitted) >= order.channels:
            break
    # Whole components are kept, and with them the channels that explain each other.
    rank = {component: dice.random() for component in plant.components}
    fitted = sorted(fitted, key=lambda instrument: rank[str(instrument.component)])[: order.channels]
    context = [instrument for instrument in plant.instruments if not instrument.component]
    if len(context) > order.context:
        del context[1 : 1 + min(2, len(context) - order.context)]  # a vehicle's most telling are its first and last
    plant.instruments = fitted + context[: order.context]
    for signal, values in plant.inputs.items():
        if (values[0] == values[-1]).all() and (values == values[0]).all():  # one set-up serves training and runs
            values[:] = values[0].max()
        plant.inputs[signal] = np.concatenate([values, values[:, -order.runs :]], axis=1)
    plant.runs += order.runs
    return plant


def _fly(
    dice: Dice, plant: Plant, spans: list[range], pieces: int
) -> tuple[list[Episode], list[tuple[int, int]], list[np.ndarray]]:
    """The faults of components, the times kept for faults of sensors, and the true values without and with faults."""
    watched, runs = {instrument.component for instrument in plant.instruments}, len(spans) - 1
    odds = {n: fault.weight * (1 if fault.component in watched else 0.1) for n, fault in enumerate(plant.faults)}
    faults: list[Fault | None] = [None] * (3 * plant.runs)
    severity = np.zeros((plant.frames, len(faults)), np.float32)
    episodes, misreadings = [], []
    for number, run in enumerate(spans[1:]):
        fault: Fault | None = None
        altered: set[Term] = set()
        for turn, (start, stop) in enumerate(schedule(dice, run, TROUBLES)):
            if stop - start < 30 or dice.chance(SENSOR_SHARE):
                misreadings.append((start, stop))
                continue
            column = (turn + 1) * plant.runs - runs + number
            fault = fault if fault and dice.chance(0.25) else plant.faults[dice.pick(odds)]
            terms = {*fault.scaled, *(term for term, _ in fault.added)}
            # A term follows one course of severity in a run, so a repeat joins the course of the first.
            earlier = [n for n in range(column % plant.runs, column, plant.runs) if faults[n] is fault]
            if terms & altered and not earlier:
                continue
            column, altered = [*earlier, column][0], altered | terms
            strength = dice.between(0.1, 1) ** 0.8 * course(dice, stop - start) if fault.graded else 1
            severity[_WARM_UP + start - run.start : _WARM_UP + stop - run.start, column] = strength
            faults[column] = fault
            episodes.append(Episode(start, stop, f"{fault.component.rpartition('_')[0]} {fault.kind}"))
    no_wear = np.zeros((len(plant.faults), plant.runs), np.float32)
    true = plant.simulate(faults, severity, no_wear)[_WARM_UP:].transpose(1, 2, 0).astype(float)
    lengths = np.diff(len(spans[0]) * np.arange(pieces + 1) // pieces)
    training = [true[piece, :, -length:] for piece, length in enumerate(lengths)]
    return episodes, misreadings, [np.concatenate([*training, *each], 1) for each in (true[pieces:-runs], true[-runs:])]


def _read(
    dice: Dice,
    instrument: Instrument,
    healthy: np.ndarray,
    faulty: np.ndarray,
    spans: list[range],
    quality: float,
    ageing: float,
) -> np.ndarray:
    """Both get the same errors, so that they differ by the fault alone."""
    swing, is_temperature = max(healthy.std(), 0.02 * abs(healthy.mean()), 1e-4), instrument.unit == "degC"
    spread = swing * quality * (dice.between(0.01, 0.15) if is_temperature else dice.between(0.003, 0.06))
    error = spread * dice.standard_normal(len(healthy)) + is_temperature * swing * dice.normal(2, 4)
    if ageing:
        error += sensors.aged(dice, healthy, spans, ageing) - healthy
    readings = np.array([healthy, faulty]) + error
    return rounded(readings, spread * dice.between(0.3, 4)) if dice.chance(0.6) else readings
