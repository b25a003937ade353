import numpy as np
import pytest
from qiskit.quantum_info import Statevector

from satwarden.errors import QuantumError
from satwarden.quantum import Readings, amplify, open_backend
from satwarden.quantum.amplitude import grover_circuit

POWERS = np.array([0, 1, 2, 4, 8])


@pytest.mark.parametrize("outcomes", [2, 4, 16])
def test_each_grover_step_turns_the_state_by_twice_its_angle(outcomes):
    rng = np.random.default_rng(outcomes)
    probabilities, marks = rng.dirichlet(np.ones(outcomes)), rng.permutation(outcomes) <= outcomes // 4
    angle = np.arcsin(np.sqrt(probabilities[marks].sum()))
    for steps in (0, 1, 3):
        circuit = grover_circuit(np.sqrt(probabilities), marks, steps).remove_final_measurements(inplace=False)
        assert Statevector(circuit).probabilities()[marks].sum() == pytest.approx(np.sin((2 * steps + 1) * angle) ** 2)


def test_ideal_circuits_beat_monte_carlo_at_equal_queries():
    readings = amplify([0.8, 0.13, 0.04, 0.02, 0.01], [0, 0, 1, 1, 1], open_backend("ideal", seed=0), shots=3000)
    estimates = [part.estimate() for part in readings.split(30, np.random.default_rng(0))]
    error = np.sqrt(np.mean([(each.mass - 0.07) ** 2 for each in estimates]))
    assert error < 0.75 * np.sqrt(0.07 * 0.93 / estimates[0].queries)
    assert sum(each.low <= 0.07 <= each.high for each in estimates) >= 26


@pytest.mark.parametrize("decay", [0, 0.1])
def test_intervals_hold_the_truth_under_decay(decay):
    rng, held = np.random.default_rng(1), 0
    for mass in rng.uniform(0, 0.3, 60):
        ideal = np.sin((2 * POWERS + 1) * np.arcsin(np.sqrt(mass))) ** 2
        hits = rng.binomial(100, 0.5 + (ideal - 0.5) * np.exp(-decay * (2 * POWERS + 1)))
        estimate = Readings(powers=POWERS.tolist(), hits=hits.tolist(), shots=100, chance=0.5).estimate()
        held += estimate.low <= mass <= estimate.high < estimate.low + 0.2
    assert held >= 53


def test_pure_noise_gives_no_false_certainty():
    estimate = Readings(powers=POWERS.tolist(), hits=[2000] * 5, shots=4000, chance=0.5).estimate()
    assert estimate.low < 0.3 and estimate.high > 0.7


@pytest.mark.parametrize(("probabilities", "marked"), [([0.5, 0.6], [0, 1]), ([0.5, 0.5], [0, 0]), ([1], [0, 1])])
def test_what_is_no_distribution_is_refused(probabilities, marked):
    with pytest.raises(QuantumError):
        amplify(probabilities, marked)
