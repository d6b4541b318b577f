"""Import the packages that only some functions need."""

import importlib
from typing import Any


def import_extra(module: str, user: str, requirement: str) -> Any:
    """Import `module`, or say that `user` needs it and what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{user} needs {module}. Install it with: pip install '{requirement}'"
        ) from error
