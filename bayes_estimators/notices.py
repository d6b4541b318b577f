"""Warnings that point at the user's own line, however deep the call is."""

import os
import warnings

import sklearn

_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (__file__, sklearn.__file__))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the nearest caller outside this package and scikit-learn."""
    warnings.warn(message, category, skip_file_prefixes=_LIBRARIES)
