"""Importing the library that an adapter is for."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def require(package: str, extra: str) -> None:
    """Raise an `ImportError` that says what to install, unless the package is there."""
    if find_spec(package) is None:
        raise ModuleNotFoundError(
            f"this integration needs {package}: pip install 'coldrank[{extra}]'", name=package
        )


def host(module: str, extra: str) -> Any:
    require(module.partition(".")[0], extra)
    return import_module(module)
