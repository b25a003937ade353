"""The packages of the `quantum` extra, which only circuits need."""

from importlib import import_module
from typing import Any

from satwarden.errors import QuantumError


def need(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise QuantumError(
            f"This needs {module}, which cannot be imported ({error}). Install it: pip install 'satwarden[quantum]'"
        ) from error
