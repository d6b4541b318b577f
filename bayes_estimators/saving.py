"""The schema of a saved model: which kinds of object it holds, and the keys of each.

A saved object is a dictionary with its kind under `KIND`, so a file names no class. The keys are
declared apart from the fields: changing them makes a new format, and adding a field doesn't.
"""

from collections.abc import Callable
from typing import Any

KIND = "__kind__"
SCHEMAS: dict[type, tuple[str, tuple[str, ...]]] = {}
RESTORERS: dict[str, Callable[..., Any]] = {}


def saved_as[Class: type](kind: str, *keys: str) -> Callable[[Class], Class]:
    """Save these attributes of a class's instances, and restore them as keyword arguments."""

    def register(cls: Class) -> Class:
        SCHEMAS[cls], RESTORERS[kind] = (kind, keys), cls
        return cls

    return register


def to_plain(value: Any) -> Any:
    """Replace each object that has a schema, however deep it lies, by its dictionary."""
    if type(value) in SCHEMAS:
        kind, keys = SCHEMAS[type(value)]
        return {KIND: kind} | {key: to_plain(getattr(value, key)) for key in keys}
    return _map(to_plain, value)


def from_plain(value: Any) -> Any:
    """Undo `to_plain`."""
    value = _map(from_plain, value)
    if isinstance(value, dict) and KIND in value:
        return RESTORERS[value.pop(KIND)](**value)
    return value


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    return type(value)(map(function, value)) if type(value) in (list, tuple) else value
