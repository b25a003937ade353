"""The one-layer linear ZZ feature map, computed exactly.

After its Hadamards the circuit is diagonal: basis state s in {-1, 1}^q gains the phase
sum(x_i s_i) + sum((pi - x_i)(pi - x_i+1) s_i s_i+1), up to a global phase and the sign, which no fidelity sees.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from satwarden.errors import InputError

_MOST_QUBITS_BY_STATEVECTOR = 10


def kernel(x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Fidelities (n, m) between the states of angles (n, q) and (m, q)."""
    left, right = _angles(x), _angles(y)
    if left.shape[1] != right.shape[1]:
        raise InputError(f"x has {left.shape[1]} angles a row and y has {right.shape[1]}. Give both one a qubit.")
    if left.shape[1] <= _MOST_QUBITS_BY_STATEVECTOR:
        return fidelities(statevectors(left), statevectors(right))
    return _along_the_chain(left, right)


def statevectors(angles: Any) -> Any:
    """Amplitudes (n, 2^q), in the array library of `angles`, so that the engine can compile it."""
    xp, qubits = angles.__array_namespace__(), angles.shape[1]
    phases = xp.concat([angles, _couplings(angles)], axis=1) @ _signs(qubits)
    return xp.exp(1j * phases) / 2 ** (qubits / 2)


def fidelities(states: Any, others: Any) -> Any:
    overlaps = states @ others.conj().T
    return overlaps.real**2 + overlaps.imag**2


def _along_the_chain(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Only neighbours interact, so the sum over 2^q basis states factors into one 2 x 2 product a qubit."""

    def turns(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.outer(np.exp(1j * left), np.exp(-1j * right))

    turn = turns(x[:, 0], y[:, 0]) / 2
    up, down = turn, turn.conj()
    for own_x, own_y, joint_x, joint_y in zip(x.T[1:], y.T[1:], _couplings(x).T, _couplings(y).T, strict=True):
        turn, alike = turns(own_x, own_y) / 2, turns(joint_x, joint_y)
        unlike = alike.conj()
        up, down = turn * (up * alike + down * unlike), turn.conj() * (up * unlike + down * alike)
    return np.abs(up + down) ** 2


def _couplings(angles: Any) -> Any:
    return (np.pi - angles[:, :-1]) * (np.pi - angles[:, 1:])


@cache
def _signs(qubits: int) -> np.ndarray:
    spins = 2.0 * (np.arange(2**qubits) >> np.arange(qubits)[:, None] & 1) - 1
    return np.concatenate([spins, spins[:-1] * spins[1:]])


def _angles(values: ArrayLike) -> np.ndarray:
    try:
        angles = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Angles must be numbers in rows of equal length: {error}") from error
    if angles.ndim != 2 or not angles.shape[1] or not np.isfinite(angles).all():
        raise InputError(f"Angles must be finite and of shape (rows, qubits); these have shape {angles.shape}.")
    return angles
