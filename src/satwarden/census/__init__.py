"""Lists a model's operating regimes in some telemetry: when each occurs, for how long, and what sets it apart."""

from satwarden.census.listing import Census, Regime, regimes
from satwarden.census.spells import Spell

__all__ = ["Census", "Regime", "Spell", "regimes"]
