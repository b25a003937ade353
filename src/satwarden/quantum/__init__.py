"""Quantum kernels, exact or measured in shots, and amplitude estimation. Only circuits need the `quantum` extra."""

from satwarden.quantum.amplitude import Estimate, Readings, amplify
from satwarden.quantum.backends import Backend, open_backend
from satwarden.quantum.circuits import to_circuit
from satwarden.quantum.exact import kernel
from satwarden.quantum.jobs import Cost
from satwarden.quantum.maps import FeatureMap, fidelities
from satwarden.quantum.sampled import SampledKernel, repair, sampled_kernel

__all__ = [
    "Backend",
    "Cost",
    "Estimate",
    "FeatureMap",
    "Readings",
    "SampledKernel",
    "amplify",
    "fidelities",
    "kernel",
    "open_backend",
    "repair",
    "sampled_kernel",
    "to_circuit",
]
