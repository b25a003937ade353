"""Operating regimes: clusters of window embeddings under the quantum kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from satwarden.packing import Array
from satwarden.quantum import fidelities, statevectors

QUBITS = 6
MEDOIDS = 64
# Angles stay within a quarter turn of each other, so that a far outlier cannot wrap round onto a medoid.
REACH = np.pi / 4
# At pi the qubits' coupling vanishes to first order.
MIDDLE = np.pi - 0.5


class Placement(NamedTuple):
    novelty: Array  # 1 less the fidelity with the nearest medoid
    regime: Array
    confidence: Array  # the share of the window's state that the medoids' states span


class Regimes(eqx.Module):
    centre: Array  # (embedding,)
    axes: Array  # (embedding, QUBITS), scaled by the bandwidth
    medoids: Array  # (MEDOIDS, QUBITS), as angles
    labels: Array  # (MEDOIDS,): each one's regime, the commonest 0
    inverse: Array  # of the medoids' regularised kernel matrix

    def angles(self, embedding: Any) -> Any:
        return MIDDLE + REACH * embedding.__array_namespace__().tanh((embedding - self.centre) @ self.axes)

    def kernel(self, angles: Any, others: Any) -> Any:
        return fidelities(statevectors(angles), statevectors(others))

    def place(self, embedding: Any) -> Placement:
        alike = self.kernel(self.angles(embedding), self.medoids)
        confidence = ((alike @ self.inverse) * alike).sum(1)
        return Placement((1 - alike.max(1)).clip(0, 1), self.labels[alike.argmax(1)], confidence.clip(0, 1))
