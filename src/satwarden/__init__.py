"""Finds spacecraft faults in unlabelled telemetry, names their cause, and keeps a signed record."""

from importlib import import_module
from typing import Any

from satwarden.errors import SatwardenError

# Names load on first use: JAX takes seconds to import, and `--help` or `audit verify` never need it.
_HOMES = {
    "fit": "training",
    "load": "model",
    "Model": "model",
    "triage": "runs",
    "Monitor": "monitor",
    "evaluate": "evaluation",
    "regimes": "census",
    "effects": "lookahead",
    "what_if": "lookahead",
    "refit": "refitting",
    "validate": "validation",
    "estimate_tail": "tails",
    "Incident": "incident",
    "Mission": "mission",
}
_SUBPACKAGES = ("federation", "fleet", "quantum", "simulator")

__all__ = ["SatwardenError", *_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"satwarden.{name}")
    if name in _HOMES:
        return getattr(import_module(f"satwarden.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'satwarden' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
