"""Importing the library that an adapter is for."""

from importlib import import_module
from typing import Any


def host(module: str, extra: str) -> Any:
    """The module, or an `ImportError` that says what to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this integration needs {error.name}: install coldrank with its '{extra}' extra, "
            f"as in pip install '.[{extra}]'",
            name=error.name,
        ) from error
