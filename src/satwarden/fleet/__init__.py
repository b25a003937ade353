"""Constellations: one model for a family of satellites, many machines, one record, and what incidents share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from satwarden.fleet.backtest import evaluate
    from satwarden.fleet.checking import replay, verify
    from satwarden.fleet.fitting import fit
    from satwarden.fleet.triaging import triage

# Some of these need JAX, and verifying a record does not, so they load on first use.
_MODULES = {"evaluate": "backtest", "fit": "fitting", "replay": "checking", "triage": "triaging", "verify": "checking"}

__all__ = ["evaluate", "fit", "replay", "triage", "verify"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
