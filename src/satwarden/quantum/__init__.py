"""The quantum kernel: fidelities between states of a ZZ feature map."""

from satwarden.quantum.exact import fidelities, kernel, statevectors

__all__ = ["fidelities", "kernel", "statevectors"]
