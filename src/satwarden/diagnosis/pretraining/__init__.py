"""Builds the shipped weights from random synthetic systems: `python -m satwarden.diagnosis.pretraining --help`."""
