import numpy as np
import pytest
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector

from satwarden import SatwardenError
from satwarden.quantum import FeatureMap, kernel, to_circuit
from satwarden.quantum.circuits import overlap_circuit, overlap_values


def by_circuit(circuit, x, y):
    left, right = ([Statevector(circuit.assign_parameters(row)) for row in rows] for rows in (x, y))
    return np.array([[abs(a.inner(b)) ** 2 for b in right] for a in left])


def trained(qubits, layers, rng):
    """Weights as far from the ZZ map's as training could take them."""
    return FeatureMap(*(rng.normal(each, 0.7).astype("f4") for each in FeatureMap.zz(qubits, layers)))


@pytest.mark.parametrize(("qubits", "layers"), [(2, 1), (3, 2), (5, 3), (8, 2)])
def test_reuploading_matches_qiskits_own_map(qubits, layers):
    x, y = np.random.default_rng(qubits).uniform(-4, 4, (2, 3, qubits))
    expected = by_circuit(zz_feature_map(qubits, reps=layers, entanglement="linear"), x, y)
    np.testing.assert_allclose(FeatureMap.zz(qubits, layers).kernel(x, y), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("qubits", "layers"), [(1, 2), (6, 1), (4, 3)])
def test_any_map_exports_to_circuits_with_the_same_values(qubits, layers):
    rng = np.random.default_rng(layers)
    feature_map, (x, y) = trained(qubits, layers, rng), rng.uniform(2, 3, (2, 3, qubits))
    exact = feature_map.kernel(x, y)
    np.testing.assert_allclose(by_circuit(to_circuit(feature_map), x, y), exact, rtol=0, atol=1e-10)
    overlap = overlap_circuit(feature_map).remove_final_measurements(inplace=False)
    zeros = [
        Statevector(overlap.assign_parameters(row)).probabilities()[0] for row in overlap_values(feature_map, x, y)
    ]
    np.testing.assert_allclose(zeros, np.diag(exact), rtol=0, atol=1e-10)


@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (130, 257)])
def test_the_chain_and_the_statevectors_agree_at_any_size(rows, columns):
    x, y = np.split(np.random.default_rng(0).uniform(2, 3, (rows + columns, 9)), [rows])
    np.testing.assert_allclose(kernel(x, y), FeatureMap.zz(9).kernel(x, y), rtol=0, atol=1e-10)


@pytest.mark.parametrize(("qubits", "layers", "angles"), [(40, 2, 40), (3, 0, 3), (3, 1, 4)])
def test_what_cannot_be_computed_is_refused(qubits, layers, angles):
    with pytest.raises(SatwardenError):
        FeatureMap.zz(qubits, layers).kernel(np.zeros((2, angles)), np.zeros((2, angles)))
