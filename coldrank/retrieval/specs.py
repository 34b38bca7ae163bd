"""A model as one line of text: `name:key=value,key=value`.

A list is joined by `+`. A model inside another stands in brackets if it holds a `,` or a `+`.
"""

from collections.abc import Mapping
from typing import Any

from coldrank.errors import SettingError


def parsed(spec: str) -> tuple[str, dict[str, str]]:
    """The name, and the settings as they were written."""
    bare = spec.strip()
    if bare.startswith("[") and bare.endswith("]"):
        bare = bare[1:-1]
    name, _, listed = bare.partition(":")
    pairs = [pair.partition("=") for pair in parts(listed, ",")]
    if not all(equals for _, equals, _ in pairs) or bare.count("[") != bare.count("]"):
        raise SettingError(f"cannot read {spec!r}: write name:key=value,key=value")
    return name.strip(), {key.strip().replace("-", "_"): value.strip() for key, _, value in pairs}


def parts(text: str, separator: str) -> list[str]:
    """The pieces between the separators that stand outside brackets, less the empty ones."""
    pieces: list[str] = []
    for piece in text.split(separator):
        if pieces and pieces[-1].count("[") > pieces[-1].count("]"):
            pieces[-1] += separator + piece
        elif piece.strip():
            pieces.append(piece)
    return pieces


def spelled_settings(settings: Mapping[str, Any]) -> str:
    return ",".join(f"{name}={spelled(value)}" for name, value in settings.items())


def spelled(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "+".join(map(spelled, value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, bool | None):
        return str(value).lower()
    text = str(value)
    _, _, settings = text.partition(":")
    return f"[{text}]" if "," in settings or "+" in settings else text
