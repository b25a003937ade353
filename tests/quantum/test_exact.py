import numpy as np
import pytest
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector

import satwarden


def by_qiskit(x, y):
    qubits = x.shape[1]
    circuit = zz_feature_map(qubits, reps=1, entanglement="linear") if qubits > 1 else z_feature_map(1, reps=1)
    left, right = ([Statevector(circuit.assign_parameters(row)) for row in rows] for rows in (x, y))
    return np.array([[abs(a.inner(b)) ** 2 for b in right] for a in left])


@pytest.mark.parametrize("qubits", [1, 2, 5, 8, 11, 13])
def test_kernel_matches_qiskit(qubits):
    rng = np.random.default_rng(qubits)
    x = rng.uniform(-4, 4, (4, qubits))
    y = np.vstack([x[:2] + rng.normal(0, 0.05, (2, qubits)), rng.uniform(-4, 4, (1, qubits))])
    np.testing.assert_allclose(satwarden.quantum.kernel(x, y), by_qiskit(x, y), rtol=0, atol=1e-10)


def test_64_qubits_factor_where_a_qubit_at_pi_cuts_the_chain():
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 3, (3, 64))
    y = x + rng.normal(0, 0.03, x.shape)
    x[:, 7::8] = y[:, 7::8] = np.pi
    pieces = [by_qiskit(x[:, first : first + 8], y[:, first : first + 8]) for first in range(0, 64, 8)]
    np.testing.assert_allclose(satwarden.quantum.kernel(x, y), np.prod(pieces, 0), rtol=0, atol=1e-10)


@pytest.mark.parametrize("x", [[1.0, 2.0], [[1.0]], [[np.nan, 0.0]], [["a", "b"]]])
def test_bad_angles_are_refused(x):
    with pytest.raises(satwarden.SatwardenError):
        satwarden.quantum.kernel(x, [[0.0, 0.0]])
