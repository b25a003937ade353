"""From an incident's symptoms to its cause."""

from satwarden.diagnosis.diagnoser import Beliefs, Diagnoser, Symptoms, fit

__all__ = ["Beliefs", "Diagnoser", "Symptoms", "fit"]
