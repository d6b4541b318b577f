"""Let `clone`, `deepcopy` and `pickle` handle compound TensorFlow Probability objects."""

import copyreg
import functools
import sys
from typing import Any


def allow_copies() -> None:
    """Register the classes that can't copy themselves, if the program has loaded any.

    Those that wrap others, such as `TransformedDistribution`, pick their own class in a
    `__new__` that needs the constructor's arguments, and Python's default copy passes none.
    """
    if "tensorflow_probability.python.distributions" in sys.modules:
        _register()


@functools.cache
def _register() -> None:
    import tensorflow_probability as tfp

    for module in (tfp.distributions, tfp.bijectors):
        for kind in (getattr(module, name) for name in dir(module)):
            if isinstance(kind, type) and "__new__" in vars(kind) and hasattr(kind, "parameters"):
                copyreg.pickle(kind, _from_arguments)


def _from_arguments(part: Any) -> tuple[Any, tuple[()]]:
    kind: Any = type(part)
    return functools.partial(kind, **part.parameters), ()
