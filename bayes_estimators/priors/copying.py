"""Copy and save TensorFlow Probability objects by their constructors' arguments.

Those that wrap others, such as `TransformedDistribution`, pick their own class in a `__new__` that
needs those arguments, and Python's default copy passes none.
"""

import functools
import operator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class _Call:
    """Turns into the function's result when it is copied or unpickled."""

    function: functools.partial

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.call, (self.function,)


def copyable(part: Any) -> Any:
    """Return something whose deep copy, or loaded pickle, is a new object like `part`."""
    if type(part) in (list, tuple):
        return type(part)(map(copyable, part))
    if isinstance(part, dict):
        return {key: copyable(value) for key, value in part.items()}
    if not hasattr(part, "parameters"):
        return part
    arguments = {name: copyable(value) for name, value in part.parameters.items()}
    kind: Any = type(part)
    return _Call(functools.partial(kind, **arguments))
